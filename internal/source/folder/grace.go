package folder

import (
	"slices"
	"time"

	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/node/source"
)

// keepLost puts back into c what it has lost of last, until each id's grace is over.
func (c *Contents) keepLost(last Contents, grace *watch.Grace, now time.Time) {
	kept := grace.Keep(slices.DeleteFunc(last.ids(), func(id string) bool { return !c.hasLost(id, last) }), now)
	for id := range kept {
		c.restore(id, last)
	}
	c.Problems = slices.DeleteFunc(c.Problems, func(p Problem) bool { return kept[p.id] })
}

// hasLost reports whether c has less of an id than last had, and no sign that its access is changing.
func (c Contents) hasLost(id string, last Contents) bool {
	was, is := last.Skills[id], c.Skills[id]
	doubt, held := c.HeldBack[id]
	switch {
	case was == nil: // it was held back, and must go on hiding other sources' copies
		return is == nil && !held
	case is != nil: // without its descriptor, its index entry or its native description
		return is.Access == was.Access &&
			(was.Descriptor != nil && is.Descriptor == nil || was.DescriptorURL != "" && is.DescriptorURL == "" || was.Native != nil && is.Native == nil)
	}
	return !doubt.invalid && !slices.ContainsFunc(doubt.versions, func(s *source.Skill) bool { return s.Access != was.Access })
}

func (c Contents) restore(id string, last Contents) {
	if was := last.Skills[id]; was != nil {
		c.Skills[id] = was
		delete(c.HeldBack, id)
	} else {
		c.HeldBack[id] = last.HeldBack[id]
	}
}
