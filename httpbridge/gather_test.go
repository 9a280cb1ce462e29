package httpbridge

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
)

func TestGatheredAnswersArriveWholeAtEverySize(t *testing.T) {
	text := bytes.Repeat([]byte("0123456789abcdefghijklmnopqrstuvwxyz"), 20_000)
	server := httptest.NewUnstartedServer(nil)
	server.Listener = Listen(server.Listener)
	server.Config = NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.RawQuery)
		w.Header().Set("Content-Length", r.URL.RawQuery)
		c := &call{w: w, r: r, conn: r.Context().Value(connKey{}).(*gatheringConn)}
		c.sendPrepared(text[:size])
	}))
	server.Start()
	defer server.Close()

	sizes := []int{0, 1, writeStep, writeStep + 1, len(text)}
	for offset := range 200 { // so that headers and body fill net/http's buffer exactly, once and twice
		sizes = append(sizes, serverBuffer-offset, 2*serverBuffer-offset)
	}
	for _, size := range sizes {
		response, err := server.Client().Get(server.URL + "?" + strconv.Itoa(size))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil || !bytes.Equal(body, text[:size]) {
			t.Fatalf("of %d bytes, got %d: %v", size, len(body), err)
		}
	}
}
