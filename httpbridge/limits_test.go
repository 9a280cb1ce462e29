package httpbridge

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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
	equal(t, "the room for bodies", s.bridge().credentialed.bodies.free, bodyBudget)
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
		for range bodyBudget / size {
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

func TestStalledReadersGiveWayToOthers(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		s.publish(t, tooManyToKeep()...)
		room := s.bridge().anonymous
		room.answers.free = 6_200_000 // two pages of about 100 entries
		for range maxDownloads + 4 {
			w.ask(t, "GET /skills")
		}
		for _, limit := range []string{"100", "100", "101"} {
			w.ask(t, "GET /skills?limit="+limit)
		}
		synctest.Wait()
		equal(t, "the lists being streamed", len(room.downloads), maxDownloads)

		started := time.Now()
		s.get("http://localhost/skills?limit=100").want(t, 200) // it is in memory already
		s.get("/skills?limit=1").want(t, 200)
		s.get("/skills", s.asOwner()).want(t, 200)
		equal(t, "the wait", time.Since(started), 0)
		s.get("/skills?limit=102").want(t, 429)

		s.get("/skills").want(t, 200)
		time.Sleep(stallTime)
		s.get("/skills?limit=102").want(t, 200)
		time.Sleep(2 * writeWindow)
		equal(t, "the lists being streamed", len(room.downloads), 0)
		s.get("/skills?limit=103").want(t, 200)
		equal(t, "the room for answers", room.answers.free, 6_200_000)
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
