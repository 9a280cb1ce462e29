// Package agentskills reads a folder of Agent Skills, and follows it as it changes.
//
// A scan searches the folder for SKILL.md files, lists and hashes the files beside each, and
// makes a skill of them. It keeps no file's contents, and reads only the files that have changed.
package agentskills

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/node/source"
)

// Folder says what to read.
type Folder struct {
	// Path is of a folder, which is searched at any depth, or of one skill's SKILL.md.
	Path string
	// Only, unless nil, has the names of the skills to take.
	Only []string
	// PublicURL is the node's, or empty. Its domain starts the ids that have no prefix.
	PublicURL string
	upstream.Options
}

// Contents is what a folder holds.
type Contents struct {
	Skills []*Skill
	// Problems say why a SKILL.md is not published, and Notes what is odd about the rest.
	Problems, Notes []Remark
	// Broken has the lineage of each skill that is there, and is not fit to publish. Each is among the Problems.
	Broken []string
	// Err is why the folder could not be searched at all.
	Err error
	// Unmatched says that a name in Folder.Only picks no skill.
	Unmatched bool

	places places
}

// HasSkillFiles reports whether there is a SKILL.md, published or not.
func (c Contents) HasSkillFiles() bool { return len(c.places) > 0 }

// InSkill reports whether a path is in the folder of a SKILL.md, valid or not.
func (c Contents) InSkill(path string) bool {
	return c.places.hold(resolve(filepath.Dir(path)))
}

// A Skill is fit to publish. One that has not changed keeps its pointer from one Contents to the next.
type Skill struct {
	*source.Skill
	// Dir is its folder, with links resolved. If its SKILL.md is a link out of that, it is where the link leads,
	// so that the skill is no more public than its original.
	Dir string

	file   string // its SKILL.md, as it was found
	filled int    // its files that are not empty
}

// A Remark is about a file or a folder. Its text is not safe to print raw.
type Remark struct{ Path, Text string }

func (r Remark) String() string { return r.Path + ": " + r.Text }

// Read returns what a folder holds now.
func Read(f Folder) Contents { return newScan(f, nil, nil).contents() }

// IsSkillFile reports whether a path names a SKILL.md, in any case.
func IsSkillFile(path string) bool { return strings.EqualFold(filepath.Base(path), "SKILL.md") }

// Root returns the folder where the search starts, with links resolved as far as it exists.
func (f Folder) Root() string { return resolve(f.dir()) }

func (f Folder) dir() string {
	if IsSkillFile(f.Path) {
		return filepath.Dir(f.Path)
	}
	return f.Path
}

func resolve(path string) string {
	path, _ = filepath.Abs(path) // fails only if the working folder is gone, as reading will say
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// Within reports whether a clean path is dir, or under it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator)))
	return ok && (rest == "" || rest[0] == filepath.Separator)
}

// settle leaves one skill of each id. Of equal access, it prefers one whose folder has its name, which a copy's has
// not, and then the nearest.
func (c *Contents) settle() {
	rank := func(s *Skill) int {
		if filepath.Base(filepath.Dir(s.file)) == s.Name {
			return 0
		}
		return 1
	}
	depth := func(s *Skill) int { return strings.Count(s.file, string(filepath.Separator)) }
	slices.SortFunc(c.Skills, func(a, b *Skill) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(rank(a), rank(b)), cmp.Compare(depth(a), depth(b)), cmp.Compare(a.file, b.file))
	})
	winners := access.Winners(c.Skills, func(s *Skill) *source.Skill { return s.Skill })
	c.Skills = slices.DeleteFunc(c.Skills, func(s *Skill) bool {
		first := winners[s.ID]
		if first == s {
			return false
		}
		if !slices.Equal(s.Native, first.Native) { // one repository often has a copy for each client
			c.Problems = append(c.Problems, Remark{s.file, fmt.Sprintf("%s has the same id, %s; change the name in one of them", first.file, s.ID)})
		}
		return true
	})
}

func (c Contents) equal(other Contents) bool {
	return slices.Equal(c.Skills, other.Skills) && slices.Equal(c.Problems, other.Problems) &&
		slices.Equal(c.Notes, other.Notes) && fmt.Sprint(c.Err) == fmt.Sprint(other.Err)
}
