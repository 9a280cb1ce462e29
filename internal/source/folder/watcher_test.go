package folder

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// withoutSweeps leaves a watcher to its events and probes, so that no sweep can cover for them.
func withoutSweeps(w *Watcher) { w.loop.NoSweep = true }

func withoutEvents(w *Watcher) { w.loop.PollOnly, w.loop.NoSweep = true, true }

func TestChangesAreFollowed(t *testing.T) {
	testkit.Slow(t)
	for name, prepare := range map[string]func(*Watcher){"by events": withoutSweeps, "by polling": withoutEvents} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			f := s.follow(".", prepare)
			s.write("a.json", descriptor("a", "public"))
			f.reaches("a:public")
			s.write("x/y/b.json", descriptor("b", "public"))
			f.reaches("a:public b:public")
			s.rename("x", "z")
			s.write("z/y/.b.tmp", descriptor("b", "private"))
			s.rename("z/y/.b.tmp", "z/y/b.json")
			f.reaches("a:public b:private")
			s.write("z/y/b.json", descriptor("a", "private"))
			f.reaches("a!a.json ?a.json ?z/y/b.json")
			s.remove("z")
			f.reaches("a:public")
			s.remove("a.json")
			f.reaches("")
		})
	}
}

func TestAnEventOverridesAnUnchangedStamp(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	write := func(text string) {
		s.write("a.json", text)
		s.must(os.Chtimes(s.path("a.json"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	}
	write(descriptor("a", "public") + " ")
	f := s.follow(".", func(*Watcher) { write(descriptor("a", "private")) })
	f.reaches("a:private")
}

func TestOnlyNewsIsReportedAndTheRestKeepsItsPointers(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("a.json", descriptor("a", "public"))
	s.write("b.json", descriptor("b", "public"))
	s.write("i.json", index("public", "b", "c"))
	s.must(os.Chtimes(s.path("b.json"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	w := NewWatcher(s.dir)
	_, err := w.Load()
	s.must(err)
	defer w.Follow(ended(), nil) // which releases its watches
	first := w.contents

	untouched := w.state.files["b.json"]
	s.write("a.json", descriptor("a", "public")+"\n")
	if w.refresh(map[string]bool{s.dir: true}) || w.state.files["b.json"] != untouched {
		t.Error("a blank line was news, or an unchanged file was read again")
	}
	s.write("i.json", index("public", "d", "c", "b"))
	if !w.refresh(map[string]bool{s.path("i.json"): true}) {
		t.Fatal("a new entry was no news")
	}
	for id, was := range first.Skills {
		if w.contents.Skills[id] != was {
			t.Errorf("%s has a new pointer", id)
		}
	}
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestConfigMapSwaps(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	swap := func(generation int, access string) {
		dir := fmt.Sprint("..", generation)
		s.write(dir+"/a.json", descriptor("a", access))
		s.write(dir+"/team/b.json", descriptor("b", access))
		s.link("..data", dir)
		s.remove(fmt.Sprint("..", generation-1))
	}
	swap(0, "public")
	s.link("a.json", "..data/a.json")
	s.link("team", "..data/team")
	f := s.follow(".", withoutSweeps)
	f.reaches("a:public b:public")
	for i, access := range []string{"private", "restricted", "public"} {
		swap(i+1, access)
		f.reaches("a:" + access + " b:" + access)
	}
}

func TestTheFolderItselfChanges(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	s := newSandbox(t)
	for _, id := range []string{"a", "b", "c", "d"} {
		s.write(id+"/skill.json", descriptor(id, "public"))
	}
	s.rename("a", "skills")
	f := s.follow("skills", withoutSweeps)
	stillFollows := func(id string) {
		t.Helper()
		f.reaches(id + ":public")
		s.write("skills/skill.json", descriptor(id, "private"))
		f.reaches(id + ":private")
	}

	s.rename("skills", "old")
	s.rename("b", "skills")
	stillFollows("b")

	s.rename("skills", "gone")
	f.reaches("error b:private")
	s.write("skills/skill.json", descriptor("e", "public"))
	stillFollows("e")

	s.remove("skills")
	s.write("skills/skill.json", descriptor("f", "public"))
	stillFollows("f")

	s.remove("skills")
	s.link("skills", "c")
	stillFollows("c")
	s.link("skills", "d")
	stillFollows("d")
}

func TestALinksTargetOutsideTheFolderIsFollowed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("outside.json", descriptor("a", "public"))
	s.link("skills/a.json", "../outside.json")
	f := s.follow("skills", withoutSweeps)
	s.write("outside.json", descriptor("a", "private"))
	f.reaches("a:private")
	s.remove("outside.json")
	f.reaches("a!a.json ?a.json")
}

// BenchmarkLargeFolder times a change from the write to the report, while
// another file keeps changing, beside reading the whole folder anew.
func BenchmarkLargeFolder(b *testing.B) {
	s := newSandbox(b)
	for i := range 10_000 {
		s.write(fmt.Sprint(i, ".json"), descriptor(fmt.Sprint(i), "public"))
	}
	b.Run("baseline: read all", func(b *testing.B) {
		for b.Loop() {
			_, err := Read(s.dir)
			s.must(err)
		}
	})
	b.Run("add, edit or delete", func(b *testing.B) {
		s := sandbox{b, s.dir}
		f := s.follow(".")
		spent, busy := map[string]time.Duration{}, 0
		step := func(name string, change func(), access string) {
			start := time.Now()
			change()
			f.until(func(r report) bool {
				busy++
				s.write("0.json", descriptor(fmt.Sprint("busy", busy), "public"))
				got := r.Skills["new"]
				return got == nil && access == "" || got != nil && string(got.Access) == access
			})
			spent[name] += time.Since(start)
		}
		for b.Loop() {
			step("add", func() { s.write("new.json", descriptor("new", "public")) }, "public")
			step("edit", func() { s.write("new.json", descriptor("new", "private")) }, "private")
			step("delete", func() { s.remove("new.json") }, "")
		}
		for name, total := range spent {
			b.ReportMetric(float64(total.Milliseconds())/float64(b.N), "ms/"+name)
		}
	})
}
