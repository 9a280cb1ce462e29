package httpbridge

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/test/testembed"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
)

func TestOversizedAndNestedBodies(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	with := func(extra string) string { return `{"extra":` + extra + "," + string(public("a").JSON())[1:] }
	put := func(body string) reply { return s.do(http.MethodPut, "/skills/a", body, s.asOwner()) }
	put(with(`"`+strings.Repeat("x", 1<<20)+`"`)).want(t, 413, "1 MiB")
	put(with(strings.Repeat("[", 65)+strings.Repeat("]", 65))).want(t, 400, "64")
	put(strings.Repeat("[", 1<<20)).want(t, 400, "64")
	put(with(strings.Repeat(" ", 2<<20)+"1")).want(t, 201)
	s.do(http.MethodPost, "/mcp", strings.Repeat(" ", 65<<10)).want(t, 413, "64 KiB")
	equal(t, "all uploads ended", s.bridge().credentialed.uploads.room.TryAcquire(maxUploads), true)
}

func TestRefusalsDoNotWaitForTheBody(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		started := time.Now()
		w.ask(t, "PUT /skills/a", "Content-Length: 1000").reply().want(t, 401)
		w.ask(t, "PUT /skills/a", s.asOwner(), "Content-Length: 1000000000").reply().want(t, 413, "1 MiB")
		endless := w.ask(t, "PUT /skills/a", s.asOwner(), "Transfer-Encoding: chunked")
		go func() {
			for err := error(nil); err == nil; {
				_, err = fmt.Fprintf(endless, "8000\r\n%s\r\n", strings.Repeat(" ", 0x8000))
			}
		}()
		endless.reply().want(t, 413)
		equal(t, "the wait", time.Since(started), 0)
		time.Sleep(time.Minute) // net/http lingers on such a connection
	})
}

func TestSlowRequestsAreCutOff(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		send := func(p peer, text string, step int) {
			for err := error(nil); err == nil && text != ""; text = text[min(step, len(text)):] {
				_, err = io.WriteString(p, text[:min(step, len(text))])
				time.Sleep(time.Second)
			}
		}
		body := string(public("a").JSON())
		started, trickle := time.Now(), w.ask(t, "PUT /skills/a", s.asOwner(), fmt.Sprint("Content-Length: ", len(body)))
		go send(trickle, body, 1)
		trickle.reply().want(t, 408)
		equal(t, "the time for a body", time.Since(started).Round(time.Second), bodyGrace)

		started, headless := time.Now(), w.dial(t)
		go send(headless, "GET /skills HTTP/1.1\r\n"+strings.Repeat("A: b\r\n", 100), 6)
		_, _ = io.Copy(io.Discard, headless)
		equal(t, "the time for headers", time.Since(started), headerTime)

		body += strings.Repeat(" ", 2<<20)
		steady := w.ask(t, "PUT /skills/a", s.asOwner(), fmt.Sprint("Content-Length: ", len(body)))
		go send(steady, body, 2*bodyRate)
		steady.reply().want(t, 201)
		time.Sleep(time.Second)
	})
}

func TestBodiesShareABudget(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		const size = 2 << 20
		for range 100 { // these announce much, and hold nothing
			w.ask(t, "PUT /skills/a", s.asOwner(), fmt.Sprint("Content-Length: ", size))
		}
		for range maxUploads {
			_, err := w.ask(t, "PUT /skills/a", s.asOwner(), fmt.Sprint("Content-Length: ", size)).Write(make([]byte, size-1))
			must(t, err)
		}
		synctest.Wait()
		small := string(public("a").JSON())
		large := small + strings.Repeat(" ", size/2)
		equal(t, "Retry-After", s.do(http.MethodPut, "/skills/a", large, s.asOwner()).want(t, 429).header.Get("Retry-After"), "1")
		s.do(http.MethodPut, "/skills/a", small, s.asOwner()).want(t, 201)
		time.Sleep(3 * time.Minute)
		s.do(http.MethodPut, "/skills/a", large, s.asOwner()).want(t, 200)
	})
}

func TestStalledReadersHoldUpOnlyLargeAnswersOfTheirClass(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		s.publish(t, tooManyToKeep()...)
		const page = "/skills?limit=100"
		for range maxDownloads {
			w.ask(t, "GET /skills")
		}
		for range answerBudget / len(s.get("http://localhost"+page).body) {
			w.ask(t, "GET "+page)
		}
		synctest.Wait()

		started := time.Now()
		s.get("/skills?limit=1").want(t, 200)
		s.get("/skills", s.asOwner()).want(t, 200)
		s.get(page, s.asOwner()).want(t, 200)
		equal(t, "the wait", time.Since(started), 0)
		s.get("/skills").want(t, 429)
		s.get(page).want(t, 429)
		equal(t, "the wait", time.Since(started), 2*clientWait)

		time.Sleep(writeWindow)
		s.get("/skills").want(t, 200)
		s.get(page).want(t, 200)
		room := s.bridge().anonymous
		equal(t, "all room is free", room.answers.room.TryAcquire(answerBudget) && room.downloads.room.TryAcquire(maxDownloads), true)
	})
}

func TestSlowButSteadyDownloadsFinish(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		s.publish(t, tooManyToKeep()...)
		for _, target := range []string{"/skills", "/skills?limit=100"} {
			_, body := w.ask(t, "GET "+target).open()
			var got strings.Builder
			var err error
			for ; err == nil; time.Sleep(time.Second) {
				_, err = io.CopyN(&got, body, 16<<10)
			}
			equal(t, "the end", err, io.EOF)
			equal(t, "the length", got.Len(), len(s.get("http://localhost"+target).body))
		}
	})
}

func TestASearchThatWaitsForItsMeaningHoldsUpNoOtherQuery(t *testing.T) {
	api := &testembed.API{}
	s := newSite(t, node.Config{Embeddings: node.Embeddings{URL: api.Serve(t), Model: "m"}}, Options{})
	var allFree atomic.Bool
	api.Behave(func(w http.ResponseWriter, r *http.Request, texts []string) {
		if room := s.bridge().anonymous.queries.room; slices.Contains(texts, "umbrella") && room.TryAcquire(maxQueries) {
			allFree.Store(true)
			room.Release(maxQueries)
		}
		testembed.Model(0)(w, r, texts)
	})
	testkit.Eventually(t, func() error {
		s.get("/skills?q=umbrella").want(t, 200)
		if len(api.Sent("umbrella")) == 0 {
			return errors.New("the API has not been asked")
		}
		return nil
	})
	equal(t, "the places for queries were free", allFree.Load(), true)
	s.get("/status").want(t, 200, `"embeddings":{"model":"m"`)
}
