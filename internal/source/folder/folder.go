// Package folder reads a skills folder, and follows it as it changes.
//
// Every *.json file under the folder is a descriptor or an index, and a
// descriptor NAME.json may have its native description in NAME.native. Where the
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
	// HeldBack has the ids that are not published.
	HeldBack map[string]Doubt
	// Problems are ordered by path. A file may have several.
	Problems []Problem
}

// Doubt is why an id is held back.
type Doubt struct {
	path     string          // of a file that claims it
	invalid  bool            // that file does not validate
	versions []*source.Skill // what the valid files say of it
}

func (d Doubt) equal(other Doubt) bool {
	return d.path == other.path && slices.EqualFunc(d.versions, other.versions, (*source.Skill).Equal)
}

// Problem is why a file, or a skill in it, is not published.
type Problem struct {
	Path string // slash-separated, under the folder
	Err  error  // a *skill.ValidationError if the file's text is at fault

	id string // if it is about one that is held back, or lacks its native description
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

func (c Contents) ids() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(c.Skills)), maps.Keys(c.HeldBack))
}

func (c Contents) equal(other Contents) bool {
	return maps.Equal(c.Skills, other.Skills) && maps.EqualFunc(c.HeldBack, other.HeldBack, Doubt.equal) &&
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
