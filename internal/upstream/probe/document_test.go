package probe

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
)

// registry serves pages of as many rows as are asked for, each of about the given size.
func registry(t *testing.T, rows, size int, before func(w http.ResponseWriter, from int) bool) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v0.1/servers" {
			http.NotFound(w, r)
			return
		}
		if r.FormValue("version") != "latest" || r.FormValue("limit") != "100" {
			t.Errorf("asked for %s", r.URL)
		}
		from, _ := strconv.Atoi(r.FormValue("cursor"))
		if before != nil && before(w, from) {
			return
		}
		var items []string
		for i := from; i < min(from+100, rows); i++ {
			items = append(items, fmt.Sprintf(`{"server":{"name":"com.example/s%d","description":"%s"}}`, i, strings.Repeat("a", size)))
		}
		cursor := ""
		if from+100 < rows {
			cursor = strconv.Itoa(from + 100)
		}
		fmt.Fprintf(w, `{"servers":[%s],"metadata":{"nextCursor":%q}}`, strings.Join(items, ","), cursor)
	})
}

func TestRegistryLargerThanAnyFile(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	var shown int
	pages := mustRead(t, registry(t, 70_000, 1000, nil), func(pages int) { shown = pages })
	if len(pages) != 700 || shown != 699 {
		t.Errorf("read %d pages, and showed %d", len(pages), shown)
	}
}

func TestRegistryThatIsBusyOrStumbles(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	var requests atomic.Int32
	began := time.Now()
	url := registry(t, 250, 1, func(w http.ResponseWriter, _ int) bool {
		switch requests.Add(1) {
		case 1:
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			if waited := time.Since(began); waited < 2*time.Second {
				t.Errorf("asked again after %v", waited)
			}
			return false
		case 3:
			w.WriteHeader(http.StatusBadGateway)
		default:
			return false
		}
		return true
	})
	if pages := mustRead(t, url+"/v0.1/servers", nil); len(pages) != 3 {
		t.Errorf("read %d pages", len(pages))
	}
}

func TestLongRetryAfterIsLeftToTheCaller(t *testing.T) {
	url := registry(t, 250, 1, func(w http.ResponseWriter, from int) bool {
		if from > 0 {
			w.Header().Set("Retry-After", time.Now().Add(40*time.Minute).UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return from > 0
	})
	if failed := wantFailure(t, upstream.Target{URL: url}, "page 2", "503"); !failed.Down || failed.RetryAfter < 30*time.Minute {
		t.Errorf("got %+v", failed)
	}
}

const card = `{"name":"Planner","url":"https://example.com/a2a","skills":[{"id":"plan"}]}`

func TestCardOfAnAgentThatWantsCredentials(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/.well-known/agent-card.json" {
			fmt.Fprint(w, card)
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	if !mustRead(t, url+"/a2a", nil)[0].IsCard() {
		t.Error("it is no card")
	}
	wantFailure(t, upstream.Target{URL: url + "/another"}, "401")
}

func TestSlowDocument(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		time.Sleep(2 * glance)
		fmt.Fprint(w, card)
	})
	if !mustRead(t, url+"/card", nil)[0].IsCard() {
		t.Error("it is no card")
	}
}

func TestACardIsAskedForAsItsServerSays(t *testing.T) {
	for control, want := range map[string][]int32{"max-age=600": {1, 0}, "no-cache, max-age=600": {1, 2}} {
		var whole, unchanged atomic.Int32
		r := Reader{Target: upstream.Target{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", control)
			w.Header().Set("ETag", `"1"`)
			switch {
			case r.URL.Path != "/.well-known/agent-card.json" || r.Header.Get("A2A-Version") != "1.0":
				w.WriteHeader(http.StatusBadRequest)
			case r.Header.Get("If-None-Match") == `"1"`:
				unchanged.Add(1)
				w.WriteHeader(http.StatusNotModified)
			default:
				whole.Add(1)
				fmt.Fprint(w, card)
			}
		})}}
		for _, want := range []error{nil, ErrUnchanged, ErrUnchanged} {
			if _, err := r.Read(t.Context()); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", control, err, want)
			}
		}
		r.Close()
		testkit.WantEqual(t, control, []int32{whole.Load(), unchanged.Load()}, want)
	}
}
