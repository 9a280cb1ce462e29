package follow

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/node/source"
)

// never is an interval that no test outlasts, so that only announcements and retries can show a change.
const never = time.Hour

// A recording has every snapshot of a running Source.
type recording struct {
	*Source
	t         testing.TB
	stop      func()
	mu        sync.Mutex
	snapshots []source.Snapshot
}

func record(t *testing.T, interval time.Duration, from ...string) *recording {
	t.Helper()
	return recordWith(t, Config{From: from, Interval: interval}, memory{})
}

// memory stands for a data folder, which one Source after another uses.
type memory map[string][]byte

func (m memory) Recall() (map[string][]byte, error) { return maps.Clone(m), nil }

func (m memory) Keep(changes map[string][]byte) error {
	maps.Copy(m, changes)
	maps.DeleteFunc(m, func(_ string, value []byte) bool { return value == nil })
	return nil
}

func (r *recording) restart() *recording {
	r.t.Helper()
	r.stop()
	return recordWith(r.t, r.cfg, r.saved.memory)
}

func recordWith(t testing.TB, cfg Config, kept source.Memory) *recording {
	t.Helper()
	s, err := New(cfg)
	must(t, err)
	s.UseMemory(kept)
	first, err := s.Load()
	must(t, err)
	running := loop.NewGroup()
	r := &recording{Source: s, t: t, stop: running.Stop, snapshots: []source.Snapshot{first}}
	t.Cleanup(running.Stop)
	running.Go(func(ctx context.Context) {
		s.Follow(ctx, func(next source.Snapshot) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.snapshots = append(r.snapshots, next)
		})
	})
	return r
}

func (r *recording) all() []source.Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.snapshots)
}

func (r *recording) last() source.Snapshot {
	all := r.all()
	return all[len(all)-1]
}

// summary has each skill's name and access, as in "high:public low:private".
func summary(s source.Snapshot) string {
	var words []string
	for _, own := range s.Skills {
		words = append(words, own.Name+":"+string(own.Access))
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func (r *recording) await(want string) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		if last := r.last(); summary(last) != want {
			return fmt.Errorf("got %q with the problems %v, want %q", summary(last), last.Problems, want)
		}
		return nil
	})
}

func (r *recording) awaitProblem(words string) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		if problems := fmt.Sprint(r.last().Problems); !strings.Contains(problems, words) {
			return fmt.Errorf("%q is not in %s", words, problems)
		}
		return nil
	})
}

// wantHistory checks all that has been published since want[0] first was.
func (r *recording) wantHistory(want ...string) {
	r.t.Helper()
	var got []string
	for _, s := range r.all() {
		got = append(got, summary(s))
	}
	got = slices.Compact(got)
	if !slices.Equal(got[max(0, slices.Index(got, want[0])):], want) {
		r.t.Errorf("published %q, want %q", got, want)
	}
}

// wantNever checks all that has been published.
func (r *recording) wantNever(words string) {
	r.t.Helper()
	for _, s := range r.all() {
		if got := summary(s); strings.Contains(got, words) {
			r.t.Fatalf("it published %q", got)
		}
	}
}

// A host serves whichever handler it was last given, and counts requests.
type host struct {
	url      string
	handler  atomic.Pointer[http.Handler]
	requests atomic.Int32
}

func newHost(t *testing.T, handler http.Handler) *host {
	h := &host{}
	h.set(handler)
	h.url = testmcp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		(*h.handler.Load()).ServeHTTP(w, r)
	}))
	return h
}

func (h *host) set(handler http.Handler) { h.handler.Store(&handler) }

func (h *host) awaitRequests(t *testing.T, more int32) {
	t.Helper()
	want := h.requests.Load() + more
	testkit.Eventually(t, func() error {
		if got := h.requests.Load(); got < want {
			return fmt.Errorf("%d requests of %d", got, want)
		}
		return nil
	})
}

func tools(names ...string) http.Handler { return testmcp.Streamable(testmcp.New("tides", names...)) }

func document(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func agent(skill, members string) http.Handler {
	return document(fmt.Sprintf(`{"name":"Planner","url":"https://example.com/a2a","version":"1.0.0",%s"skills":[{"id":%q,"name":%[2]q,"description":"Plans."}]}`, members, skill))
}

var outOfOrder = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })

// save writes a file in place, and returns its path.
func save(t testing.TB, dir, name, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
