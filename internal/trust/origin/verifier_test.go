package origin

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/trust/proof"
)

const (
	home = "https://skills.test"
	// refreshed is long enough for one more fetch, and too short for two.
	refreshed = cacheTime + cacheJitter
)

func keyOf(publisher string) ed25519.PublicKey {
	sum := sha256.Sum256([]byte(publisher))
	return sum[:]
}

func keyDocument(origin string, publishers ...string) *proof.KeyDocument {
	d := &proof.KeyDocument{FayID: "org_test", Origin: origin, UpdatedAt: time.Now().UTC()}
	for _, p := range publishers {
		d.Keys = append(d.Keys, proof.Key{ID: "org_test#" + p, Type: "OKP", Curve: "Ed25519", X: base64.RawURLEncoding.EncodeToString(keyOf(p))})
	}
	return d
}

func serve(d *proof.KeyDocument) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.MarshalWrite(w, d) }
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// web stands in for every origin, and answers 404 for those that were not set.
type web struct {
	sites    sync.Map
	mu       sync.Mutex
	requests []string
}

func (w *web) set(origin string, h http.HandlerFunc) { w.sites.Store(origin+proof.KeysPath, h) }

func (w *web) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	w.requests = append(w.requests, r.URL.Host)
	w.mu.Unlock()
	h, _ := w.sites.LoadOrStore(r.URL.String(), status(http.StatusNotFound))
	recorder := httptest.NewRecorder()
	h.(http.HandlerFunc)(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (w *web) count(hostPart string) (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, host := range w.requests {
		if strings.Contains(host, hostPart) {
			n++
		}
	}
	return n
}

// node is a running Verifier and what it has reported.
type node struct {
	*Verifier
	t       *testing.T
	reports chan string
}

func start(t *testing.T, config Config) *node {
	n := &node{t: t, reports: make(chan string, 1000)}
	config.OnChange = func(publisher, origin string) { n.reports <- publisher + "=" + origin }
	n.Verifier = New(config)
	var running sync.WaitGroup
	running.Go(func() { n.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return n
}

func (n *node) claim(publisher, url string) { n.Claim(publisher, keyOf(publisher), url) }

// after lets virtual time pass, and checks the reports since the last call.
func (n *node) after(d time.Duration, want ...string) {
	n.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var got []string
	for len(n.reports) > 0 {
		got = append(got, <-n.reports)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		n.t.Errorf("reports are %q, want %q", got, want)
	}
}

// withVerified runs a test in virtual time, from the moment that home vouches for publisher "a".
func withVerified(t *testing.T, test func(*testing.T, *node, *web)) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		w := new(web)
		w.set(home, serve(keyDocument(home, "a", "b")))
		n := start(t, Config{Transport: w})
		n.claim("a", home+"/bridge")
		n.after(0, "a="+home)
		test(t, n, w)
	})
}

func TestOneFetchServesEveryClaimant(t *testing.T) {
	withVerified(t, func(t *testing.T, n *node, w *web) {
		n.claim("impostor", home)
		n.claim("b", "HTTPS://Skills.Test:443")
		n.after(0, "b="+home)
		w.set(home, serve(keyDocument(home, "a", "b", "c")))
		n.claim("c", home)
		n.after(cacheTime - time.Second)
		if got := w.count(""); got != 1 {
			t.Errorf("%d requests within the hour, want 1", got)
		}
		n.after(cacheJitter+time.Second, "c="+home)
	})
}

func TestClaimsChange(t *testing.T) {
	withVerified(t, func(t *testing.T, n *node, w *web) {
		n.claim("a", home+"/bridge")
		n.after(0)
		n.claim("a", home+"/moved")
		n.after(0, "a="+home)
		for _, url := range []string{"https://other.test", "not a URL", ""} {
			n.claim("a", url)
			n.after(0, "a=")
		}
		n.claim("a", home)
		n.after(0, "a="+home)
		n.Claim("a", keyOf("impostor"), home)
		n.after(0, "a=")
		n.claim("a", home)
		n.after(0, "a="+home)
		n.Drop("a")
		n.after(0, "a=")
		n.claim("a", home)
		n.after(0, "a="+home)
		if got := w.count("skills.test"); got != 1 {
			t.Errorf("%d requests, want 1", got)
		}
	})
}

func TestAnOriginCanDisown(t *testing.T) {
	revoked := keyDocument(home, "a")
	revoked.Keys[0].Revoked = true
	for name, answer := range map[string]http.HandlerFunc{
		"revoked":      serve(revoked),
		"removed":      serve(keyDocument(home)),
		"deleted":      status(http.StatusNotFound),
		"other origin": serve(keyDocument("https://other.test", "a")),
	} {
		t.Run(name, func(t *testing.T) {
			withVerified(t, func(_ *testing.T, n *node, w *web) {
				w.set(home, answer)
				n.after(refreshed, "a=")
			})
		})
	}
}

func TestKeyExpiresBetweenFetches(t *testing.T) {
	withVerified(t, func(_ *testing.T, n *node, w *web) {
		d := keyDocument(home, "a")
		d.Keys[0].ExpiresAt = new(time.Now().Add(90 * time.Minute))
		w.set(home, serve(d))
		n.after(90*time.Minute - time.Second)
		n.after(time.Second, "a=")
	})
}

func TestOnlyALongOutageLosesTheMark(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"503":      status(http.StatusServiceUnavailable),
		"hang":     hang,
		"redirect": http.RedirectHandler("https://other.test"+proof.KeysPath, http.StatusFound).ServeHTTP,
		"too large": func(w http.ResponseWriter, r *http.Request) {
			serve(keyDocument(home, "a"))(w, r)
			_, _ = w.Write(bytes.Repeat([]byte(" "), proof.MaxKeysSize))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withVerified(t, func(t *testing.T, n *node, w *web) {
				w.set(home, answer)
				n.after(grace - time.Second)
				if w.count("") != 4 || w.count("other") != 0 {
					t.Errorf("requests went to %q, want four to the origin", w.requests)
				}
				n.after(time.Second, "a=")
				w.set(home, serve(keyDocument(home, "a")))
				n.after(refreshed, "a="+home)
			})
		})
	}
}

func TestTwentyNodesMakeTwentyRequestsAnHour(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{"up": serve(keyDocument(home, "a")), "down": status(http.StatusBadGateway)} {
		t.Run(name, func(t *testing.T) {
			testkit.InVirtualTime(t, func(t *testing.T) {
				w := new(web)
				w.set(home, answer)
				var nodes []*node
				for range 20 {
					nodes = append(nodes, start(t, Config{Transport: w}))
				}
				// Each minute a new publisher claims the origin, and the last one leaves.
				for minute := range 60 {
					for _, n := range nodes {
						n.Drop(fmt.Sprint(minute - 1))
						n.claim(fmt.Sprint(minute), fmt.Sprint(home, "/", minute))
					}
					time.Sleep(time.Minute)
				}
				if got := w.count(""); got != 20 {
					t.Errorf("%d requests in the first hour, want 20", got)
				}
				time.Sleep(cacheJitter)
				synctest.Wait()
				due := make(map[time.Time]bool)
				for _, n := range nodes {
					due[n.sites[home].due] = true
				}
				if w.count("") != 40 || len(due) != 20 {
					t.Errorf("%d requests, next at %d different times; want 40 and 20", w.count(""), len(due))
				}
			})
		})
	}
}

func TestAFloodedDomainStarvesNobody(t *testing.T) {
	testkit.Slow(t)
	withVerified(t, func(t *testing.T, n *node, w *web) {
		for i := range 5000 {
			n.claim(fmt.Sprint("sub", i), fmt.Sprintf("https://%d.skills.test", i))
			n.claim(fmt.Sprint("port", i), fmt.Sprintf("https://skills.test:%d", 1000+i))
			n.claim(fmt.Sprint("flood", i), fmt.Sprintf("https://x%d.flooded.test", i))
		}
		for _, name := range []string{"calm", "flooded"} {
			origin := "https://" + name + ".test"
			w.set(origin, serve(keyDocument(origin, name)))
			n.claim(name, origin)
		}
		n.after(domainInterval+time.Second, "calm=https://calm.test", "flooded=https://flooded.test")
		n.after(2 * grace) // no mark lapses behind the flood
		if got, limit := w.count("skills.test"), domainBurst+int(2*grace/domainInterval)+1; got > limit {
			t.Errorf("%d requests to one domain, want at most %d", got, limit)
		}
	})
}

func TestANodeIsPacedAndForgets(t *testing.T) {
	testkit.Slow(t)
	testkit.InVirtualTime(t, func(t *testing.T) {
		const claims = 20_000
		w := new(web)
		n := start(t, Config{Transport: w})
		for i := range claims {
			n.claim(fmt.Sprint(i), fmt.Sprintf("https://d%d.test", i))
		}
		n.after(time.Minute)
		if got, want := w.count(""), nodeBurst+int(time.Minute/nodeInterval); got > want || got < want-1 {
			t.Errorf("%d requests in a minute, want %d", got, want)
		}
		for i := range claims {
			n.Drop(fmt.Sprint(i))
		}
		n.after(refreshed)
		if left := len(n.claims) + len(n.sites) + len(n.changes) + len(n.domains); left != 0 {
			t.Errorf("%d records outlived their claims", left)
		}
	})
}

func TestPastTheKeyBudgetOnlyClaimantsKeysStay(t *testing.T) {
	a := &claim{key: proof.RawKey(keyOf("a"))}
	s := &site{claimants: map[*claim]struct{}{a: {}}}
	s.record(keyDocument(home, "a", "b", "c"), nil, time.Now(), 2)
	if len(s.keys) != 1 || !s.vouchesFor(a.key, time.Now()) {
		t.Errorf("holds %v, want the claimant's key alone", s.keys)
	}
}
