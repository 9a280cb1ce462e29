// Package folder reads a skills folder, and follows it as it changes.
//
// Every *.json file under the folder is a descriptor or an index. Where the
// files leave a doubt about an id, it is held back: publishing the wrong one
// could reveal a private skill.
package folder

import (
	"maps"
	"slices"

	"github.com/skillnode/skillnode/node/source"
)

// Contents is what a skills folder holds.
type Contents struct {
	// Skills are those fit to publish, by id. One that has not changed keeps
	// its pointer from one Contents of a Watcher to the next.
	Skills map[string]*source.Skill
	// HeldBack maps each id that is not published to a file that claims it.
	HeldBack map[string]string
	// Problems are ordered by path. A file may have several.
	Problems []Problem
}

// Problem is why a file, or a skill in it, is not published.
type Problem struct {
	Path string // slash-separated, under the folder
	Err  error  // a *skill.ValidationError if the file's text is at fault
}

// Read returns the contents of dir. A bad file is a Problem, but a folder or
// subfolder that cannot be read is an error.
func Read(dir string) (Contents, error) {
	l := list(dir)
	if l.err != nil {
		return Contents{}, l.err
	}
	return merge(readFiles(dir, l.paths(), nil, nil), nil), nil
}

func (c Contents) equal(other Contents) bool {
	return maps.Equal(c.Skills, other.Skills) && maps.Equal(c.HeldBack, other.HeldBack) &&
		slices.EqualFunc(c.Problems, other.Problems, func(a, b Problem) bool {
			return a.Path == b.Path && sameError(a.Err, b.Err)
		})
}

func sameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
