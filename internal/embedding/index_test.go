package embedding

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/test/testembed"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/store"
)

const testKey = "sk-0123456789"

// direct reaches a handler with no socket, as virtual time requires.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

type fixture struct {
	*Index
	t    *testing.T
	mock *testembed.API
	stop func()
}

// start runs an index whose API behaves as given, with its cache in dir.
func start(t *testing.T, dir, model string, behaviour testembed.Behaviour) fixture {
	api, err := NewAPI("http://api.example?secret="+testKey, model, testKey)
	must(t, err)
	disk, err := store.Open(dir)
	must(t, err)
	mock, tasks := &testembed.API{}, loop.NewGroup()
	mock.Behave(behaviour)
	api.client.Transport = direct{mock}
	f := fixture{New(api, disk, slog.New(slog.DiscardHandler)), t, mock, sync.OnceFunc(func() {
		tasks.Stop()
		must(t, disk.Close())
	})}
	tasks.Go(f.Run)
	t.Cleanup(f.stop)
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (f fixture) holdMany(name string, count int, private bool) (held []*Entry) {
	for i := range count {
		held = append(held, f.Hold(name, fmt.Sprint("number ", i), private, nil))
	}
	return held
}

// after lets time pass, and checks the status of a view.
func (f fixture) after(d time.Duration, private, working bool, embedded, total int) {
	f.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	equal(f.t, "status", f.Status(private), Status{f.api.model, working, embedded, total})
}

func (f fixture) similarity(text string, e *Entry) (s float32, final bool) {
	final = f.Compare(f.Query(f.t.Context(), text, e.private), e.private, func(similarity Similarity) {
		if similarity != nil {
			s, _ = similarity(e)
		}
	})
	return s, final
}

func (f fixture) wantProblem(private bool, part string) {
	f.t.Helper()
	if text := fmt.Sprint(f.Problems(private)); !strings.Contains(text, part) || strings.Contains(text, testKey) {
		f.t.Fatalf("want %q and no key in %s", part, text)
	}
}

func (f fixture) stored() (count int) {
	must(f.t, f.disk.LoadVectors(func(store.VectorKey, []byte) { count++ }))
	return count - 1 // the marker
}

func failing(status int, body string) testembed.Behaviour {
	return func(w http.ResponseWriter, _ *http.Request, _ []string) { http.Error(w, body, status) }
}

// unless behaves well, but for requests with a text for which bad holds.
func unless(bad func(string) bool, then testembed.Behaviour) testembed.Behaviour {
	return func(w http.ResponseWriter, r *http.Request, texts []string) {
		if slices.ContainsFunc(texts, bad) {
			then(w, r, texts)
		} else {
			testembed.Model(0)(w, r, texts)
		}
	}
}

func has(part string) func(string) bool {
	return func(text string) bool { return strings.Contains(text, part) }
}

func TestURLs(t *testing.T) {
	for given, want := range map[string]string{
		"http://h:11434": "http://h:11434/v1/embeddings", "http://h/v1/": "http://h/v1/embeddings", "https://h/v1/embeddings": "https://h/v1/embeddings",
		"https://h/d/e/embeddings?api-version=1": "https://h/d/e/embeddings?api-version=1",
		"h:11434":                                "", "ftp://h": "", "http://": "", "http://user:word@h": "",
	} {
		got := ""
		if api, err := NewAPI(given, "m", ""); err == nil {
			got = api.url.String()
		}
		equal(t, given, got, want)
	}
}

func TestText(t *testing.T) {
	equal(t, "words", Text("getHTML_page-now", "Reads it."), "get HTML page now: Reads it.")
	equal(t, "whole characters", Text("a", strings.Repeat("界", 400)), "a: "+strings.Repeat("界", 332))
}

func TestBytesKeepTheCosine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for size := 380; size < 400; size++ {
		var a, b []float64
		var ab, aa, bb float64
		for range size {
			x := random.NormFloat64()
			y := 1000 * (x + random.NormFloat64())
			a, b, ab, aa, bb = append(a, x), append(b, y), ab+x*y, aa+x*x, bb+y*y
		}
		u, _ := quantize(a)
		v, _ := quantize(b)
		if got, want := float64(u.cosine(decode(v.encode()))), ab/math.Sqrt(aa*bb); math.Abs(got-want) > 0.002 {
			t.Errorf("%d dimensions: cosine %v, want %v", size, got, want)
		}
	}
}

func TestEachTextIsSentOnceAndPublicOnesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, t.TempDir(), "m", failing(503, "loading"))
		f.holdMany("skill private", 40, true)
		f.holdMany("skill public", 100, false)
		f.holdMany("skill public", 100, false)
		weather := f.Hold("weather", "", false, nil)
		f.after(0, true, false, 0, 141)
		f.mock.Behave(nil)
		f.after(3*time.Second, true, true, 141, 141)
		f.after(0, false, true, 101, 101)
		sent := f.mock.Sent("skill")
		equal(t, "texts sent", len(sent), 140)
		equal(t, "the first private one", slices.IndexFunc(sent, has("private")), 100)
		equal(t, "stored, which no private one is", f.stored(), 101)

		for range 2 {
			near, final := f.similarity("umbrella", weather)
			far, _ := f.similarity("french", weather)
			if near < 0.99 || far > 0.2 || !final {
				t.Errorf("near %v, far %v, final %v", near, far, final)
			}
		}
		equal(t, "a repeated query is sent", len(f.mock.Sent("umbrella")), 1)
	})
}

func TestAFailingAPI(t *testing.T) {
	testkit.Slow(t)
	random := rand.NewPCG(1, 0)
	for cause, behaviour := range map[string]testembed.Behaviour{
		"more than 800ms":   testembed.Hang,
		"500":               failing(500, "no model for "+testKey),
		"check the key":     failing(401, "wrong key "+testKey),
		"no list":           failing(200, "<html>"),
		"0 vectors":         failing(200, "{}"),
		"NaN":               failing(200, `{"data":[{"index":0,"embedding":[NaN]}]}`),
		"index 7":           failing(200, `{"data":[{"index":7,"embedding":[1]}]}`),
		"all zeros":         testembed.Answer(func(string) any { return []any{nil, nil} }),
		"0 dimensions":      testembed.Answer(func(string) any { return nil }),
		"differ in size":    testembed.Answer(func(text string) any { return testembed.Vector(text, 0)[:len(text)] }),
		"the same vector":   testembed.Answer(func(string) any { return testembed.Vector("one", 0) }),
		"different vectors": testembed.Answer(func(text string) any { return testembed.Vector(text, random.Uint64()) }),
		"refused a redirect": func(w http.ResponseWriter, r *http.Request, _ []string) {
			http.Redirect(w, r, "/v1/embeddings", http.StatusTemporaryRedirect)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := start(t, t.TempDir(), "m", nil)
				weather := f.Hold("weather", "", false, nil)
				f.after(5*time.Second, false, true, 1, 1)
				f.mock.Behave(behaviour)

				began := time.Now()
				_, final := f.similarity("umbrella", weather)
				equal(t, "a final answer, or a late one", final || time.Since(began) > queryWait, false)
				f.after(0, false, false, 1, 1)
				f.wantProblem(false, cause)
				began = time.Now()
				f.similarity("french", weather)
				equal(t, "the wait once it is known", time.Since(began), 0)

				f.Hold("translate", "", false, nil)
				f.after(time.Hour, false, false, 1, 2)
				f.mock.Behave(nil)
				f.after(2*time.Minute, false, true, 2, 2)
				equal(t, "problems", len(f.Problems(false)), 0)
				equal(t, "times that the first text was sent", len(f.mock.Sent("weather")), 1)
			})
		})
	}
}

func TestASlowAPIStillEmbedsSkills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, t.TempDir(), "m", func(w http.ResponseWriter, r *http.Request, texts []string) {
			loop.Sleep(r.Context(), 5*time.Second)
			testembed.Model(0)(w, r, texts)
		})
		f.holdMany("skill", 100, false)
		f.after(time.Minute, false, false, 100, 100)
	})
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, t.TempDir(), "m", nil)
		f.after(5*time.Second, false, true, 0, 0)
		var requests atomic.Int32
		f.mock.Behave(func(w http.ResponseWriter, _ *http.Request, _ []string) {
			requests.Add(1)
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		f.holdMany("skill", 50, false)
		f.after(119*time.Second, false, false, 0, 50)
		f.wantProblem(false, "pause")
		equal(t, "requests", requests.Load(), 1)
		f.mock.Behave(nil)
		f.after(maxPause+time.Second, false, true, 50, 50)
	})
}

func TestABadTextFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, t.TempDir(), "m", unless(func(text string) bool { return len(text) > 512 || has("poison")(text) }, failing(500, "too large")))
		f.holdMany("skill", 50, false)
		f.Hold("poison", "", false, nil)
		long := f.Hold("long", strings.Repeat("weather ", 1000), false, nil)
		f.after(5*time.Second, false, true, 51, 52)
		f.wantProblem(false, `"poison"`)
		f.similarity("poison", long)
		if s, final := f.similarity(strings.Repeat("umbrella ", 900), long); s < 0.9 || !final {
			t.Errorf("a long query: similarity %v, final %v", s, final)
		}
		revision := f.Revision(false)
		f.mock.Behave(nil)
		f.after(sweepEvery, false, true, 52, 52)
		equal(t, "the revision moved", f.Revision(false) > revision, true)
	})
}

func TestPrivateTextsLeaveThePublicViewAlone(t *testing.T) {
	for name, behaviour := range map[string]testembed.Behaviour{"refused": failing(400, "no"), "hanging": testembed.Hang} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := start(t, t.TempDir(), "m", unless(has("secret"), behaviour))
				f.after(time.Second, false, true, 0, 0)
				revision := f.Revision(false)
				f.Hold("weather", "", true, nil)
				f.after(time.Second, true, true, 1, 1)
				f.Hold("secret", "", true, nil)
				f.after(time.Second, false, true, 0, 0)
				weather := f.Hold("weather", "", false, nil)
				for range 100 {
					f.after(sweepEvery/77, false, true, 1, 1)
					_, final := f.similarity("umbrella", weather)
					equal(t, "final, with no problem or revision", final && f.Problems(false) == nil && f.Revision(false) == revision, true)
				}
				equal(t, "times that a text of both layers was sent", len(f.mock.Sent("weather")), 2)
				f.wantProblem(true, "secret")
			})
		})
	}
}

func TestVectorsLastAsLongAsTheirModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		shorter := testembed.Answer(func(text string) any { return testembed.Vector(text, 1)[:100] })
		for i, run := range []struct {
			name      string
			behaviour testembed.Behaviour
			sent      int
		}{{"a", nil, 40}, {"a", nil, 0}, {"b", nil, 40}, {"b", testembed.Model(1), 40}, {"b", shorter, 40}, {"b", shorter, 0}} {
			f := start(t, dir, run.name, run.behaviour)
			time.Sleep(time.Duration(i%2) * time.Minute) // the skills may be listed before the model is known, or long after
			f.holdMany("skill", 40, false)
			f.after(time.Second, false, true, 40, 40)
			equal(t, fmt.Sprint("texts sent in run ", i), len(f.mock.Sent("skill")), run.sent)
			equal(t, "stored", f.stored(), 40)
			f.stop()
		}
	})
}

func TestTheModelChangesWhileItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, t.TempDir(), "m", nil)
		weather := f.Hold("weather", "", false, nil)
		f.after(5*time.Second, false, true, 1, 1)
		old, revision := f.Query(t.Context(), "umbrella", false), f.Revision(false)
		f.mock.Behave(testembed.Model(1))
		f.Hold("translate", "", false, nil)
		f.after(5*time.Second, false, true, 2, 2)
		if s, _ := f.similarity("umbrella", weather); s < 0.99 || f.Revision(false) == revision {
			t.Errorf("similarity %v, revision %d", s, revision)
		}
		equal(t, "an old query is final", f.Compare(old, false, func(s Similarity) { equal(t, "it is compared", s != nil, false) }), false)
	})
}

func TestUnneededVectorsAreSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, t.TempDir(), "m", nil)
		held, copies := f.holdMany("skill", 10, false), f.holdMany("skill", 3, false)
		f.after(time.Second, false, true, 10, 10)
		for _, e := range held {
			f.Release(e)
		}
		copies[0] = f.Hold("skill", "number 9", false, copies[0])
		secret := f.Hold("weather", "", true, nil)
		f.after(sweepEvery, false, true, 3, 3)
		equal(t, "in memory, on disk, and sent", [3]int{len(f.public.entries), f.stored(), len(f.mock.Sent("skill"))}, [3]int{3, 3, 10})
		for text, e := range map[string]*Entry{"skill number 9": copies[0], "skill number 1": copies[1], "skill number 2": copies[2], "umbrella": secret} {
			if s, _ := f.similarity(text, e); s < 0.99 {
				t.Errorf("%q has another's vector: similarity %v", text, s)
			}
		}
	})
}
