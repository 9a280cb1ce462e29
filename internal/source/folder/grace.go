package folder

import (
	"cmp"
	"slices"
	"time"

	"github.com/skillnode/skillnode/node/source"
)

// Moving many files is not one step either: git deletes all the old ones before it writes the
// new, and rsync does the reverse. So an id whose files vanish or clash stays as it was for a
// while. With missingGrace, these keep a real deletion within two seconds.
const (
	moveGrace = 1250 * time.Millisecond
	// returnGrace extends that for as long as others that left at about the same time keep returning.
	returnGrace = 400 * time.Millisecond
)

// grace has the ids that are being kept as they were.
type grace struct {
	since map[string]time.Time
	// The last id to return, when it did and since when it had been kept.
	returnedAt, returnedSince time.Time
	due                       time.Time // when to call apply again; zero if no id is kept
}

// apply puts back into next what it has lost of last, until each id's grace is over.
func (g *grace) apply(last Contents, next *Contents, now time.Time) {
	lost := map[string]time.Time{}
	for _, id := range last.ids() {
		since, kept := g.since[id]
		if next.hasLost(id, last) {
			lost[id] = cmp.Or(since, now)
		} else if kept && (g.returnedAt != now || since.Before(g.returnedSince)) {
			g.returnedAt, g.returnedSince = now, since
		}
	}

	g.since, g.due = lost, time.Time{}
	for id, since := range lost {
		end := g.endOf(since)
		if !now.Before(end) {
			delete(lost, id)
			continue
		}
		if g.due.IsZero() || end.Before(g.due) {
			g.due = end
		}
		next.restore(id, last)
	}
	next.Problems = slices.DeleteFunc(next.Problems, func(p Problem) bool { return !lost[p.id].IsZero() })
}

func (g *grace) endOf(since time.Time) time.Time {
	end := since.Add(moveGrace)
	if extended := g.returnedAt.Add(returnGrace); g.returnedSince.Before(end) && extended.After(end) {
		return extended
	}
	return end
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
