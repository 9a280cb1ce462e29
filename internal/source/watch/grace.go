package watch

import (
	"cmp"
	"time"
)

// Moving many files is not one step: git deletes all the old ones before it writes the
// new, and rsync does the reverse. So an id whose files vanish or clash stays as it was for a
// while. These keep a real deletion within two seconds.
const (
	MoveGrace = 1250 * time.Millisecond
	// ReturnGrace extends that for as long as others that left at about the same time keep returning.
	ReturnGrace = 400 * time.Millisecond
)

// Grace has the ids that are being kept as they were.
type Grace struct {
	// Due is when to call Keep again. It is zero if no id is kept.
	Due time.Time

	since map[string]time.Time
	// The last id to return, when it did and since when it had been kept.
	returnedAt, returnedSince time.Time
}

// Keep takes all the ids that are lost now, and returns those whose grace is not over.
func (g *Grace) Keep(lost []string, now time.Time) (kept map[string]bool) {
	current := map[string]time.Time{}
	for _, id := range lost {
		current[id] = cmp.Or(g.since[id], now)
	}
	for id, since := range g.since {
		if _, still := current[id]; !still && (g.returnedAt != now || since.Before(g.returnedSince)) {
			g.returnedAt, g.returnedSince = now, since
		}
	}

	g.since, g.Due, kept = current, time.Time{}, map[string]bool{}
	for id, since := range current {
		end := g.endOf(since)
		if !now.Before(end) {
			delete(current, id)
			continue
		}
		if g.Due.IsZero() || end.Before(g.Due) {
			g.Due = end
		}
		kept[id] = true
	}
	return kept
}

func (g *Grace) endOf(since time.Time) time.Time {
	end := since.Add(MoveGrace)
	if extended := g.returnedAt.Add(ReturnGrace); g.returnedSince.Before(end) && extended.After(end) {
		return extended
	}
	return end
}
