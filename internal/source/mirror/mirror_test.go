package mirror

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/base/fetch"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

const (
	ttl      = 20 * time.Second
	interval = ttl / pollsPerTTL
)

// index lists the given ids. One that starts with "secret" is private.
func index(ids ...string) string {
	var entries []string
	for _, id := range ids {
		access := skill.Public
		if strings.HasPrefix(id, "secret") {
			access = skill.Private
		}
		entries = append(entries, fmt.Sprintf(`{"id": %[1]q, "name": "Tides", "capability_type": "api", "description": "Tide tables",
			"descriptor_url": "https://harbour.test/%[1]s", "access": %[2]q, "version": "1.0.0"}`, id, access))
	}
	return `{"protocol": {"version": "1.0.0"}, "provider": {"name": "Harbour"}, "skills": [` + strings.Join(entries, ",") + `]}`
}

// reply answers with a status, a body and pairs of header names and values.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// file answers as a static server does, with an ETag, if asked to, made of the time and the size.
func file(body string, modified time.Time, withETag bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
		if withETag {
			w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, modified.Unix(), len(body)))
		}
		http.ServeContent(w, r, "", modified, strings.NewReader(body))
	}
}

// provider is a transport that needs no socket.
type provider struct {
	handler              atomic.Value
	requests, notChanged atomic.Int32
}

func (p *provider) set(h http.HandlerFunc) { p.handler.Store(h) }

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	p.requests.Add(1)
	recorder := httptest.NewRecorder()
	p.handler.Load().(http.HandlerFunc)(recorder, r)
	if recorder.Code == http.StatusNotModified {
		p.notChanged.Add(1)
	}
	return recorder.Result(), r.Context().Err()
}

// follower is a running Mirror and the last snapshot that it has reported.
type follower struct {
	t    *testing.T
	last atomic.Pointer[source.Snapshot]
}

func follow(t *testing.T, config Config) *follower {
	config.Now = time.Now
	m, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	f := &follower{t: t}
	report := func(s source.Snapshot) { f.last.Store(&s) }
	first, err := m.Load()
	if err != nil {
		t.Fatal(err)
	}
	report(first)
	var running sync.WaitGroup
	running.Go(func() { m.Follow(t.Context(), report) })
	t.Cleanup(running.Wait)
	return f
}

// has compares the snapshot with its ids, such as "[a b]" or, once it has expired, "none", and a part of its problem.
func (f *follower) has(ids, problem string) error {
	s, got := f.last.Load(), "none"
	if time.Now().Before(s.Expires) {
		var list []string
		for _, link := range s.Skills {
			list = append(list, link.ID)
		}
		got = fmt.Sprint(list)
	}
	if text := fmt.Sprint(s.Problems); got != ids || !strings.Contains(text, cmp.Or(problem, "[]")) {
		return fmt.Errorf("has %s and problem %q, want %s and %q", got, text, ids, problem)
	}
	return nil
}

func (f *follower) after(d time.Duration, ids, problem string) {
	f.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	if err := f.has(ids, problem); err != nil {
		f.t.Error(err)
	}
}

// withCopy runs a test in virtual time, from the moment that a mirror has read skill "a".
func withCopy(t *testing.T, test func(*testing.T, *follower, *provider)) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		p := new(provider)
		p.set(reply(http.StatusOK, index("a")))
		f := follow(t, Config{URL: "https://harbour.test", TTL: ttl, Client: &http.Client{Transport: p}})
		f.after(0, "[a]", "")
		test(t, f, p)
	})
}

func TestPrivateEntriesAreLeftOut(t *testing.T) {
	withCopy(t, func(_ *testing.T, f *follower, p *provider) {
		p.set(reply(http.StatusOK, "\ufeff"+index("a", "secret"), "Content-Type", "text/html"))
		f.after(2*ttl, "[a]", "")
		p.set(reply(http.StatusOK, strings.Replace(index("secret", "b"), "1.0.0", "1.0", 1)))
		f.after(interval, "[b]", "")
		p.set(reply(http.StatusOK, index()))
		f.after(interval, "[]", "")
	})
}

func TestAFailureKeepsTheCopyForOneTTL(t *testing.T) {
	for problem, answer := range map[string]http.HandlerFunc{
		"503":           reply(http.StatusServiceUnavailable, ""),
		"404":           reply(http.StatusNotFound, ""),
		"304":           reply(http.StatusNotModified, ""),
		"HTML page":     reply(http.StatusOK, "\n<!doctype html><title>Sign in</title>", "Content-Type", "application/json"),
		"invalid index": reply(http.StatusOK, index("b", "b")),
		"64 MiB":        reply(http.StatusOK, "", "Content-Length", fmt.Sprint(skill.MaxFileSize+1)),
		"redirects":     reply(http.StatusFound, "", "Location", "/loop"),
		"other.test":    reply(http.StatusFound, "", "Location", "https://other.test/"),
	} {
		t.Run(problem, func(t *testing.T) {
			withCopy(t, func(_ *testing.T, f *follower, p *provider) {
				p.set(answer)
				f.after(ttl-time.Millisecond, "[a]", problem)
				f.after(time.Millisecond, "none", problem)
				p.set(reply(http.StatusOK, index("a")))
				f.after(interval, "[a]", "")
			})
		})
	}
}

func TestACopyLapsesWhileAPollHangs(t *testing.T) {
	withCopy(t, func(_ *testing.T, f *follower, p *provider) {
		p.set(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		f.after(ttl, "none", "")
		f.after(interval, "none", "deadline exceeded")
		p.set(reply(http.StatusOK, index("b")))
		f.after(2*interval, "[b]", "")
	})
}

func TestTheSavedCopyHasNoPrivateEntry(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		p, dir := new(provider), t.TempDir()
		p.set(reply(http.StatusOK, index("a", "secret")))
		follow(t, Config{URL: "https://harbour.test", TTL: ttl, Dir: dir, Client: &http.Client{Transport: p}}).after(0, "[a]", "")
		saved, err := os.ReadFile((&savedCopy{dir: dir, url: "https://harbour.test" + skill.IndexPath}).path())
		if err != nil || strings.Contains(string(saved), "secret") {
			t.Errorf("the copy is %s, %v", saved, err)
		}
	})
}

func TestHonoursRetryAfter(t *testing.T) {
	const date = "Mon, 01 Jan 1990 00:00:00 GMT" // its clock is wrong
	for value, pause := range map[string]time.Duration{
		"600":                           10 * time.Minute,
		"Mon, 01 Jan 1990 00:10:00 GMT": 10 * time.Minute,
		"99999999999999999999":          fetch.MaxRetryAfter,
	} {
		withCopy(t, func(t *testing.T, f *follower, p *provider) {
			p.set(reply(http.StatusTooManyRequests, "", "Retry-After", value, "Date", date))
			f.after(interval, "[a]", "429")
			p.set(reply(http.StatusOK, index("b")))
			f.after(pause-interval, "none", "429")
			if n := p.requests.Load(); n != 2 {
				t.Errorf("Retry-After %s: %d requests, want 2", value, n)
			}
			f.after(interval, "[b]", "")
		})
	}
}

func TestConditionalRequestsMissNoEdit(t *testing.T) {
	for _, withETag := range []bool{true, false} {
		withCopy(t, func(t *testing.T, f *follower, p *provider) {
			// Two edits of one size in one second, with a poll between them.
			p.set(func(w http.ResponseWriter, r *http.Request) {
				file(index("b"), time.Now(), withETag)(w, r)
				p.set(file(index("c"), time.Now(), withETag))
			})
			f.after(interval, "[b]", "")
			f.after(interval, "[c]", "")

			// An edit that keeps the size and the time.
			fixed := time.Unix(1, 0)
			p.set(reply(http.StatusOK, "{}"))
			f.after(interval, "[c]", "invalid")
			p.set(file(index("d"), fixed, withETag))
			f.after(2*ttl, "[d]", "")
			if n := p.notChanged.Load(); n < 2*pollsPerTTL-1 {
				t.Errorf("only %d answers of 304", n)
			}
			p.set(file(index("e"), fixed, withETag))
			f.after(fullFetchEvery*interval, "[e]", "")
		})
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte(index("a", "secret")), "120")
	f.Add([]byte("<html>"), "Mon, 01 Jan 2090 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, body []byte, header string) {
		if pause := fetch.RetryAfter(http.Header{"Retry-After": {header}}, time.Now()); pause < 0 || pause > fetch.MaxRetryAfter {
			t.Errorf("Retry-After %q gives %v", header, pause)
		}
		if parsed, err := parse(body); err == nil {
			for _, entry := range parsed.Skills {
				if entry.Access == skill.Private {
					t.Errorf("kept private entry %q", entry.ID)
				}
			}
		}
	})
}
