package folder

import (
	"iter"
	"slices"
	"time"
)

// A save is not one step: an editor renames the old file away, or truncates it,
// before the new text is there. A file that looks like that keeps its last
// contents for a moment, so that a save never shows as a withdrawal.
const (
	missingGrace    = 100 * time.Millisecond
	unfinishedGrace = 500 * time.Millisecond
)

// state is the accepted version of each file in a folder.
type state struct {
	files map[string]*file
	// doubted holds when each file in its grace was first found missing or unfinished.
	doubted map[string]time.Time
}

// update takes what was just read for paths, which must include every doubted
// one, and reports whether it accepted anything new.
func (s *state) update(paths []string, read map[string]*file, now time.Time) (changed bool) {
	var (
		waiting []string
		arrived = map[role]bool{}
	)
	for _, path := range paths {
		old, f := s.files[path], read[path]
		switch {
		case f == old:
			delete(s.doubted, path)
		case s.inGrace(path, f, now):
			waiting = append(waiting, path)
		default:
			changed = s.accept(path, f) || changed
			for r := range f.roles() {
				arrived[r] = true
			}
		}
	}
	// A skill that turns up in another file has moved, and must not clash with its old self.
	for _, path := range waiting {
		for r := range s.files[path].roles() {
			if arrived[r] {
				changed = s.accept(path, read[path]) || changed
				break
			}
		}
	}
	return changed
}

func (s *state) inGrace(path string, f *file, now time.Time) bool {
	grace := missingGrace
	if f != nil {
		if old := s.files[path]; !f.unfinished || old != nil && old.unfinished {
			return false
		}
		grace = unfinishedGrace
	}
	if _, ok := s.doubted[path]; !ok {
		s.doubted[path] = now
	}
	return now.Sub(s.doubted[path]) < grace
}

// accept stores f, which is nil for a file that is gone, and reports whether it says anything new.
func (s *state) accept(path string, f *file) bool {
	old := s.files[path]
	delete(s.doubted, path)
	if f == nil {
		delete(s.files, path)
		return true
	}
	s.files[path] = f
	if old == nil {
		return true
	}
	f.succeed(old)
	return !slices.Equal(f.skills, old.skills) || !slices.Equal(f.claims, old.claims) || !sameError(f.err, old.err)
}

// A role is what a file is to an id: its descriptor, or an index that lists it.
type role struct {
	id         string
	descriptor bool
}

func (f *file) roles() iter.Seq[role] {
	return func(yield func(role) bool) {
		if f == nil {
			return
		}
		for _, s := range f.skills {
			if !yield(role{s.ID, s.Descriptor != nil}) {
				return
			}
		}
	}
}
