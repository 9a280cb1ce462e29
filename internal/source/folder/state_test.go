package folder

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/source/watch"
)

// These run on a clock of their own, so that a slow machine cannot outlast a grace.
func TestSavesAndMovesDoNotFlicker(t *testing.T) {
	const ms = time.Millisecond
	public, private := descriptor("a", "public"), descriptor("a", "private")
	type files map[string]string
	type step struct {
		at   time.Duration
		disk files
		want string
	}
	for name, steps := range map[string][]step{
		"truncate and write": {
			{0, files{"a.json": ""}, "a:public"},
			{300 * ms, files{"a.json": private[:50]}, "a:public"},
			{400 * ms, files{"a.json": private}, "a:private"},
		},
		"rename away and create": {
			{0, files{}, "a:public"},
			{50 * ms, files{"a.json": ""}, "a:public"},
			{200 * ms, files{"a.json": private}, "a:private"},
			{900 * ms, files{}, "a:private"},
		},
		"delete": {{0, files{}, "a:public"}, {missingGrace, files{}, "a:public"}, {missingGrace + watch.MoveGrace, files{}, ""}},
		"move":   {{0, files{}, "a:public"}, {200 * ms, files{}, "a:public"}, {1200 * ms, files{"b.json": public}, "a:public"}},
		"copy, then delete": {
			{0, files{"a.json": public, "b.json": public}, "a:public"},
			{1000 * ms, files{"b.json": public}, "a:public"},
			{1100 * ms, files{"b.json": public}, "a:public"},
			{9000 * ms, files{"b.json": public}, "a:public"},
		},
		"copy for good": {
			{0, files{"a.json": public, "b.json": public}, "a:public"},
			{watch.MoveGrace, files{"a.json": public, "b.json": public}, "a!a.json ?a.json ?b.json"},
		},
		"private copy":    {{0, files{"a.json": public, "b.json": private}, "a!a.json ?a.json ?b.json"}},
		"back as private": {{0, files{}, "a:public"}, {200 * ms, files{}, "a:public"}, {220 * ms, files{"b.json": private}, "a:private"}},
		"handed to another file": {
			{0, files{"a.json": descriptor("b", "public")}, "a:public b:public"},
			{900 * ms, files{"a.json": descriptor("b", "public"), "b.json": public}, "a:public b:public"},
		},
		"a slow move of many": {
			{0, files{"a.json": public, "i.json": index("public", "b", "c")}, "a:public b:public c:public"},
			{100 * ms, files{"a.json": index("public"), "i.json": index("public")}, "a:public b:public c:public"},
			{1300 * ms, files{"a.json": index("public", "b")}, "a:public b:public c:public"},
			{1600 * ms, files{"a.json": index("public", "b", "c")}, "a:public b:public c:public"},
			{1900 * ms, files{"a.json": index("public", "b", "c")}, "a:public b:public c:public"},
			{2000 * ms, files{"a.json": index("public", "b", "c")}, "b:public c:public"},
		},
		"invalid":        {{0, files{"a.json": descriptor("a", "privat")}, "a!a.json ?a.json"}},
		"new, unwritten": {{0, files{"a.json": public, "b.json": ""}, "a:public"}},
		"emptied for good": {
			{0, files{"a.json": ""}, "a:public"},
			{unfinishedGrace, files{"a.json": "", "i.json": index("public", "a")}, "a!a.json ?a.json ?i.json"},
		},
	} {
		s := state{files: map[string]*file{"a.json": parseFile("a.json", []byte(public))}, doubted: map[string]time.Time{}}
		var g watch.Grace
		contents := merge(s.files, nil)
		for _, step := range steps {
			read := map[string]*file{"a.json": nil}
			for path, text := range step.disk {
				read[path] = parseFile(path, []byte(text))
			}
			now := time.Unix(0, 0).Add(step.at)
			s.update(slices.Collect(maps.Keys(read)), read, now)
			last := contents
			contents = merge(s.files, nil)
			contents.keepLost(last, &g, now)
			if got := summary(contents); got != step.want {
				t.Errorf("%s, at %v: got %q, want %q", name, step.at, got, step.want)
			}
		}
	}
}
