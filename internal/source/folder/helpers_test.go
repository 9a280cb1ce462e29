package folder

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node/source"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func descriptor(id, access string) string {
	return fmt.Sprintf(`{"protocol": {"version": "1.0.0"}, "id": %q, "name": "From the descriptor", "version": "1.0.0",
		"capability_type": "api", "description": "", "provider": {"name": "Example"}, "inputs": [],
		"endpoint": {"url": "https://example.com", "method": "GET"}, "output": {"content_type": "text/plain"},
		"auth": {"type": "none"}, "access": %q}`, id, access)
}

func index(access string, ids ...string) string {
	var entries []string
	for _, id := range ids {
		entries = append(entries, fmt.Sprintf(`{"id": %q, "name": "From the index", "version": "1.0.0", "capability_type": "api",
			"description": "", "descriptor_url": "https://example.com/d.json", "access": %q}`, id, access))
	}
	return `{"protocol": {"version": "1.0.0"}, "provider": {"name": "Example"}, "skills": [` + strings.Join(entries, ",") + `]}`
}

// summary spells contents as "id:access" for a skill, "id!file" for one held back and "?file" for a problem.
func summary(c Contents) string {
	var parts []string
	for id, s := range c.Skills {
		parts = append(parts, id+":"+string(s.Access))
	}
	for id, doubt := range c.HeldBack {
		parts = append(parts, id+"!"+doubt.path)
	}
	slices.Sort(parts)
	for _, p := range c.Problems {
		parts = append(parts, "?"+p.Path)
	}
	return strings.Join(parts, " ")
}

// A sandbox is a temporary folder whose operations must succeed.
type sandbox struct {
	testing.TB
	dir string
}

func newSandbox(t testing.TB) sandbox { return sandbox{t, t.TempDir()} }

func (s sandbox) path(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

func (s sandbox) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s sandbox) write(name, text string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s sandbox) rename(from, to string) { s.must(os.Rename(s.path(from), s.path(to))) }

func (s sandbox) remove(name string) { s.must(os.RemoveAll(s.path(name))) }

// link points name at target in one step, whether or not name exists.
func (s sandbox) link(name, target string) {
	s.Helper()
	temporary := filepath.Join(filepath.Dir(name), "..link_tmp")
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	if err := os.Symlink(filepath.FromSlash(target), s.path(temporary)); err != nil {
		testkit.Missing(s, "needs symbolic links: %v", err)
	}
	s.rename(temporary, name)
}

type report struct {
	Contents
	err error
}

func (r report) String() string {
	if r.err != nil {
		return "error " + summary(r.Contents)
	}
	return summary(r.Contents)
}

// A follower is a running Watcher and what it has reported.
type follower struct {
	testing.TB
	reports chan report
	last    report
}

func (s sandbox) follow(name string, prepare ...func(*Watcher)) *follower {
	s.Helper()
	w := NewWatcher(s.path(name))
	_, err := w.Load()
	s.must(err)
	for _, change := range prepare {
		change(w)
	}
	f := &follower{TB: s.TB, reports: make(chan report), last: report{Contents: w.contents}}
	ctx, stop := context.WithCancel(s.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.Follow(ctx, func(source.Snapshot) {
			select {
			case f.reports <- report{w.contents, w.err}:
			case <-ctx.Done():
			}
		})
	}()
	s.Cleanup(func() { stop(); <-done })
	return f
}

// until takes reports up to the first that satisfies reached.
func (f *follower) until(reached func(report) bool) {
	f.Helper()
	for patience := time.After(30 * time.Second); !reached(f.last); {
		select {
		case f.last = <-f.reports:
		case <-patience:
			f.Fatalf("still %.200q", f.last)
		}
	}
}

func (f *follower) reaches(want string) {
	f.Helper()
	f.until(func(r report) bool { return r.String() == want })
}
