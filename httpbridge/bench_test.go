package httpbridge

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/skillnode/skillnode/node"
)

// discard is a ResponseWriter that costs nothing.
type discard struct{ header http.Header }

func newDiscard() *discard                        { return &discard{http.Header{}} }
func (d *discard) Header() http.Header            { return d.header }
func (*discard) Write(p []byte) (int, error)      { return len(p), nil }
func (*discard) WriteHeader(int)                  {}
func (*discard) SetWriteDeadline(time.Time) error { return nil }

func BenchmarkHandler(b *testing.B) {
	for _, size := range []struct {
		name  string
		count int
	}{{"prepared", 100}, {"streamed", 20_000}} {
		b.Run(size.name, func(b *testing.B) {
			s := newSite(b, node.Config{}, Options{})
			s.publish(b, many(size.count, 0)...)
			w, r := newDiscard(), newRequest(http.MethodGet, "/skills?type=api", "")
			s.handler.ServeHTTP(w, r)
			b.ReportAllocs()
			for b.Loop() {
				clear(w.header)
				s.handler.ServeHTTP(w, r)
			}
		})
	}
}

// BenchmarkAgainstBare asks the bridge, and bare net/http writing the same bytes, in turn
// over loopback, so that whatever else the machine is doing weighs on both alike.
func BenchmarkAgainstBare(b *testing.B) {
	s := newSite(b, node.Config{}, Options{})
	s.publish(b, many(100, 0)...)
	for name, target := range map[string]string{"index": wellKnown, "registry": "/skills?type=api"} {
		b.Run(name, func(b *testing.B) {
			body := []byte(s.get(target).body)
			length := strconv.Itoa(len(body))
			bare := newLoad(b, target, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Content-Length", length)
				_, _ = w.Write(body)
			})})
			bridge := newLoad(b, target, NewServer(s.handler))
			for b.Loop() {
				bare.run(b)
				bridge.run(b)
			}
			b.ReportMetric(bare.rate(), "bare-req/s")
			b.ReportMetric(bridge.rate(), "bridge-req/s")
			b.ReportMetric(bridge.rate()/bare.rate(), "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// load is a client that reads answers without parsing them, so that the server's work is what shows.
type load struct {
	conn          net.Conn
	request, room []byte
	rates         []float64 // of each batch, in requests a second
}

func newLoad(b *testing.B, target string, config *http.Server) *load {
	server := httptest.NewUnstartedServer(nil)
	server.Config = config
	server.Start()
	b.Cleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	must(b, err)
	b.Cleanup(func() { conn.Close() })
	l := &load{conn: conn, request: fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: 127.0.0.1:7470\r\n\r\n", target)}
	_, err = conn.Write(l.request)
	must(b, err)
	var size countingWriter
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(conn, &size)), nil)
	must(b, err)
	defer response.Body.Close()
	replyOf(b, response).want(b, 200)
	l.room = make([]byte, size)
	return l
}

func (l *load) run(b *testing.B) {
	const batch = 20
	started := time.Now()
	for range batch {
		if _, err := l.conn.Write(l.request); err != nil {
			b.Fatal(err)
		}
		if _, err := io.ReadFull(l.conn, l.room); err != nil {
			b.Fatal(err)
		}
	}
	l.rates = append(l.rates, batch/time.Since(started).Seconds())
}

// rate is the upper decile: on a shared machine, most batches lose the processor at some point.
func (l *load) rate() float64 {
	slices.Sort(l.rates)
	return l.rates[len(l.rates)*9/10]
}

type countingWriter int

func (c *countingWriter) Write(p []byte) (int, error) {
	*c += countingWriter(len(p))
	return len(p), nil
}
