package node

import (
	"cmp"
	"slices"

	"github.com/skillnode/skillnode/internal/catalog"
)

// merge makes a page of what the holders said, but for the hidden, and of the skills that the node has at first hand.
func merge(q Query, at catalog.Position, theirs verdict, own Result, hidden func(Skill) bool) Result {
	order := byID
	if q.Searches() {
		order = byRank
	}
	var page []Skill
	mine, rest := slices.Collect(own.All()), theirs.skills
	// Once the holders' page is used up, their next skill may come before any of the node's own.
	for len(page) < q.Limit && (len(rest) > 0 || len(mine) > 0 && !theirs.more) {
		var s Skill
		if len(rest) == 0 || len(mine) > 0 && order(mine[0], rest[0]) <= 0 {
			s, mine = mine[0], mine[1:]
			page = append(page, s)
			at.Own++
		} else {
			s, rest = rest[0], rest[1:]
			if !hidden(s) {
				page = append(page, s)
			}
		}
		at.Pass(catalog.KeyOf(s), s.Access)
	}

	result := Result{Total: max(theirs.total, len(theirs.skills)) + own.Total, Complete: theirs.complete && own.Complete}
	if theirs.more || len(rest)+len(mine) > 0 || own.NextCursor != "" {
		result.NextCursor = at.Cursor(q)
	}
	return result.WithSkills(len(page), func(i int) Skill { return page[i] })
}

func byID(a, b Skill) int { return catalog.KeyOf(a).Compare(catalog.KeyOf(b)) }

func byRank(a, b Skill) int { return cmp.Or(reach(a)-reach(b), cmp.Compare(b.Score, a.Score)) }

// reach sorts the skills that cannot be called from here last.
func reach(s Skill) int {
	if s.Publisher.OutOfReach {
		return 1
	}
	return 0
}
