package folder

import (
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
	for _, path := range paths {
		if f := read[path]; f == s.files[path] {
			delete(s.doubted, path)
		} else if !s.inGrace(path, f, now) {
			changed = s.accept(path, f) || changed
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
	return f.native != nil || !slices.Equal(f.skills, old.skills) || !slices.Equal(f.claims, old.claims) || !sameError(f.err, old.err)
}
