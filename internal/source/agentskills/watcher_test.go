package agentskills

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/internal/test/testkit"
)

var longAgo = time.Unix(1e9, 0)

func TestChangesAreFollowed(t *testing.T) {
	testkit.Slow(t)
	for name, pollOnly := range map[string]bool{"by events": false, "by polling": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parent := t.TempDir()
			dir := filepath.Join(parent, "in")
			w, first := NewWatcher(Folder{Path: dir})
			w.loop.NoSweep = true
			w.loop.PollOnly = pollOnly
			var last atomic.Pointer[Contents]
			last.Store(&first)
			running := loop.NewGroup()
			defer running.Stop()
			running.Go(func(ctx context.Context) { w.Follow(ctx, func(c Contents) { last.Store(&c) }) })
			reaches := func(want string) {
				t.Helper()
				testkit.Eventually(t, func() error {
					if got := summary(*last.Load()); got != want {
						return fmt.Errorf("got %s, want %s", got, want)
					}
					return nil
				})
			}

			files{"x/a/SKILL.md": named("a"), "c/SKILL.md": named("c"), ".skillnode/c": ""}.Write(t, dir)
			reaches("a[SKILL.md]")
			files{"x/a/SKILL.md": named("b"), "x/a/s/run": "text"}.Write(t, dir)
			reaches("b[SKILL.md s/run]")
			must(t, os.Remove(filepath.Join(dir, ".skillnode", "c")))
			must(t, os.Remove(filepath.Join(dir, "x", "a", "s", "run")))
			reaches("b[SKILL.md] c[SKILL.md]")
			files{"x/a/f": "text", "c/f": "text"}.Write(t, dir)
			reaches("b[SKILL.md f] c[SKILL.md f]")
			files{"x/.gitignore": "f"}.Write(t, dir)
			reaches("b[SKILL.md] c[SKILL.md f]")
			files{".gitignore": "f"}.Write(t, parent)
			reaches("b[SKILL.md] c[SKILL.md]")
			files{"in/.claude/skills/e/SKILL.md": named("e"), "in/g/SKILL.md": "-> ../../g/SKILL.md", "g/SKILL.md": named("g")}.Write(t, parent)
			reaches("b[SKILL.md] c[SKILL.md] e[SKILL.md] g[SKILL.md]")
			files{"skills-lock.json": `{"skills": {"e": {}}}`}.Write(t, dir)
			reaches("b[SKILL.md] c[SKILL.md] g[SKILL.md]")
			files{"g/SKILL.md": named("gg")}.Write(t, parent)
			reaches("b[SKILL.md] c[SKILL.md] gg[SKILL.md]")
			must(t, os.Rename(dir, filepath.Join(parent, "old")))
			files{"SKILL.md": named("d")}.Write(t, dir)
			reaches("d[SKILL.md]")
		})
	}
}

// This runs on a clock of its own, so that a slow machine cannot outlast the grace.
func TestASaveOrACheckoutDoesNotFlicker(t *testing.T) {
	whole := files{"a/SKILL.md": named("a"), "a/page": "text"}
	for name, during := range map[string]files{
		"deleted":          {},
		"renamed away":     {"a/SKILL.md~": named("a"), "a/page": "text"},
		"half written":     {"a/SKILL.md": "---\nname: a\n", "a/page": "text"},
		"a file is gone":   {"a/SKILL.md": named("a")},
		"a file truncated": {"a/SKILL.md": named("a"), "a/page": ""},
	} {
		dir := whole.Write(t, t.TempDir())
		last := Read(Folder{Path: dir})
		must(t, os.RemoveAll(filepath.Join(dir, "a")))
		during.Write(t, dir)
		var grace watch.Grace
		for _, elapsed := range []time.Duration{0, watch.MoveGrace - 1, watch.MoveGrace} {
			next := Read(Folder{Path: dir})
			next.keepLost(last, &grace, longAgo.Add(elapsed))
			if next.equal(last) != (elapsed < watch.MoveGrace) {
				t.Errorf("%s, after %v: got %s, %v", name, elapsed, summary(next), next.Problems)
			}
		}
	}
}

// BenchmarkEdit times an edit from the write to the report, beside reading the whole folder anew.
func BenchmarkEdit(b *testing.B) {
	for _, count := range []int{100, 9_000, 10_000, 20_000} {
		dir := b.TempDir()
		for i := range count {
			files{fmt.Sprint("s", i, "/SKILL.md"): named(fmt.Sprint("s", i))}.Write(b, dir)
			testkit.Must(b, os.Chtimes(filepath.Join(dir, fmt.Sprint("s", i), "SKILL.md"), longAgo, longAgo))
		}
		b.Run(fmt.Sprint(count, "/baseline: read all"), func(b *testing.B) {
			for b.Loop() {
				testkit.Must(b, Read(Folder{Path: dir}).Err)
			}
		})
		for name, pollOnly := range map[string]bool{"by events": false, "by polling": true} {
			b.Run(fmt.Sprint(count, "/", name), func(b *testing.B) {
				w, _ := NewWatcher(Folder{Path: dir})
				w.loop.PollOnly = pollOnly
				reported, running := loop.NewSignal(), loop.NewGroup()
				defer running.Stop()
				running.Go(func(ctx context.Context) { w.Follow(ctx, func(Contents) { reported.Raise() }) })
				edit := func() {
					files{"s0/SKILL.md": named("s0") + time.Now().String()}.Write(b, dir)
					<-reported
				}
				edit()
				for b.Loop() {
					edit()
				}
			})
		}
	}
}
