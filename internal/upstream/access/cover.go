package access

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/skillnode/skillnode/skill"
)

// A cover keeps the files in one folder from the Agent Skills with wider access.
type cover struct {
	access skill.Access
	by     string // for people
	// publishes says that the folder is a skill's, which is listed with that access.
	publishes bool
}

// covers has the narrowest cover at each folder, and the narrowest below each.
type covers struct {
	at, below map[string]cover
	missing   cover // of an entry whose folder is gone, which may have meant any skill
}

// newCovers goes by an entry's whole folder where it can, since two entries do not see a new skill at the same moment.
func newCovers(listings []*Listing, verdicts []*Verdict) covers {
	c := covers{at: map[string]cover{}, below: map[string]cover{}}
	for _, v := range verdicts {
		if v.dir != "" {
			c.add(v.dir, cover{access: v.Access, by: "skill " + v.ID, publishes: v.Published})
		}
	}
	for _, l := range listings {
		entry := cover{access: l.Access, by: "entry for " + l.Shown}
		if l.Folder != "" && (l.Only == nil || l.Unmatched || l.Unusable) {
			c.add(l.Root, entry)
		}
		if l.Missing {
			c.missing = c.missing.or(entry)
		}
	}
	return c
}

func (c covers) add(dir string, added cover) {
	if !narrower(added.access, skill.Public) {
		return
	}
	c.at[dir] = c.at[dir].or(added)
	added.publishes = false
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		c.below[dir] = c.below[dir].or(added)
	}
}

// or returns the narrower cover, and c if neither is.
func (c cover) or(other cover) cover {
	if narrower(other.access, c.access) {
		return other
	}
	return c
}

// over returns the narrowest cover of any file of the skill in dir. A skill has all the files of one inside it.
func (c covers) over(dir string) cover {
	found := c.at[dir].or(c.below[dir])
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		around := c.at[dir]
		around.publishes = false
		found = found.or(around)
	}
	return found
}

func (c covers) apply(verdicts []*Verdict) []*Verdict {
	return slices.DeleteFunc(verdicts, func(v *Verdict) (replaced bool) {
		if v.dir == "" || !v.Published {
			return false
		}
		switch over := c.over(v.dir); {
		case narrower(over.access, v.Access) && over.publishes:
			return true
		case narrower(c.missing.access, v.Access):
			v.hold("the %s %s finds nothing there and may have meant it; correct or remove that entry", c.missing)
		case narrower(over.access, v.Access):
			v.hold("the %s %s covers some of its files; give it that access too, or move it", over)
		}
		return false
	})
}

func (v *Verdict) hold(format string, c cover) {
	v.Published, v.Asked = false, ""
	v.Trouble = "it is held back, since " + fmt.Sprintf(format, c.access, c.by)
}
