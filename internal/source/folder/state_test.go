package folder

import (
	"maps"
	"slices"
	"testing"
	"time"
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
		"delete":         {{0, files{}, "a:public"}, {missingGrace, files{}, ""}},
		"move":           {{0, files{}, "a:public"}, {20 * ms, files{"b.json": public}, "a:public"}},
		"invalid":        {{0, files{"a.json": descriptor("a", "privat")}, "a!a.json ?a.json"}},
		"new, unwritten": {{0, files{"a.json": public, "b.json": ""}, "a:public"}},
		"emptied for good": {
			{0, files{"a.json": ""}, "a:public"},
			{unfinishedGrace, files{"a.json": "", "i.json": index("public", "a")}, "a!a.json ?a.json ?i.json"},
		},
	} {
		s := state{files: map[string]*file{"a.json": parseFile("a.json", []byte(public))}, doubted: map[string]time.Time{}}
		for _, step := range steps {
			read := map[string]*file{"a.json": nil}
			for path, text := range step.disk {
				read[path] = parseFile(path, []byte(text))
			}
			s.update(slices.Collect(maps.Keys(read)), read, time.Unix(0, 0).Add(step.at))
			if got := summary(merge(s.files, nil)); got != step.want {
				t.Errorf("%s, at %v: got %q, want %q", name, step.at, got, step.want)
			}
		}
	}
}
