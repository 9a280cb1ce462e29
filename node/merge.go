package node

import (
	"cmp"
	"maps"
	"slices"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
)

// A light node can check that a hit is real and matches, but not its rank, nor that no other
// was left out. This file makes one page of several holders' answers, so that one liar is outvoted.

func keyOfHit(h dht.Hit) catalog.Key {
	return catalog.Key{ID: h.Record.ID, Publisher: h.Head.Version.Publisher.String()}
}

func byID(a, b Skill) int { return catalog.KeyOf(a).Compare(catalog.KeyOf(b)) }

// heard is what the holders say together.
type heard struct {
	skills         []Skill
	total          int
	more, complete bool
}

// combine takes the matches among the hits of some answers, of which at least one is sound.
func combine(q Query, from catalog.Position, answers []dht.Answer, matches map[catalog.Key]Skill) heard {
	voting := voters(answers)
	h := heard{total: totalOf(voting)}
	for _, a := range answers {
		h.more, h.complete = h.more || a.Sound && a.More, h.complete || a.Sound && a.Complete
	}
	if !q.Searches() {
		h.skills = slices.SortedFunc(maps.Values(matches), byID)
		return h
	}

	lead := mostAgreed(voting, matches)
	taken := map[catalog.Key]bool{}
	for i, hit := range lead.Hits {
		s := matches[keyOfHit(hit)]
		s.Score = scoreAt(i, hit, voting)
		h.skills, taken[catalog.KeyOf(s)], taken[catalog.Key{ID: s.ID}] = append(h.skills, s), true, from.Shown > 0
	}
	// What only the others have comes after. Each orders replicas its own way, so past the first page one of those may have been shown.
	for _, a := range answers {
		for _, hit := range a.Hits {
			if s, ok := matches[keyOfHit(hit)]; ok && !lead.More && !taken[catalog.KeyOf(s)] && !taken[catalog.Key{ID: s.ID}] {
				s.Score = hit.Score
				h.skills, taken[catalog.KeyOf(s)] = append(h.skills, s), true
			}
		}
	}
	// A holder ranks its own host-only skills as if they were within reach.
	slices.SortStableFunc(h.skills, func(a, b Skill) int { return cmp.Compare(reach(a), reach(b)) })
	return h
}

func reach(s Skill) int {
	if s.Publisher.OutOfReach {
		return 1
	}
	return 0
}

// voters returns the sound answers of the holders that say they leave nothing out, or failing those all the sound ones.
func voters(answers []dht.Answer) []dht.Answer {
	sound := slices.DeleteFunc(slices.Clone(answers), func(a dht.Answer) bool { return !a.Sound })
	if slices.ContainsFunc(sound, func(a dht.Answer) bool { return a.Whole }) {
		return slices.DeleteFunc(sound, func(a dht.Answer) bool { return !a.Whole })
	}
	return sound
}

// totalOf takes the higher of two, since to withhold lowers a total.
func totalOf(voting []dht.Answer) int {
	var totals []int
	for _, a := range voting {
		totals = append(totals, a.Total)
	}
	return median(totals)
}

// scoreAt is the hit's own score, unless enough holders have it in that place to outvote one.
func scoreAt(place int, hit dht.Hit, voting []dht.Answer) float32 {
	var scores []float32
	for _, a := range voting {
		if place < len(a.Hits) && alike(a.Hits[place], hit) {
			scores = append(scores, a.Hits[place].Score)
		}
	}
	if len(scores) < 3 {
		return hit.Score
	}
	return median(scores)
}

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

// alike is true also for replicas, among which honest holders choose differently.
func alike(a, b dht.Hit) bool {
	return a.Record.ID == b.Record.ID && a.Record.Name == b.Record.Name && a.Record.Description == b.Record.Description
}

// mostAgreed returns the ranking that shares the most places with the others. Of equals it takes the one whose hits
// match best by the node's own scores, and then the first, so that one holder's order lasts from page to page.
func mostAgreed(voting []dht.Answer, matches map[catalog.Key]Skill) dht.Answer {
	standing := func(a dht.Answer) (shared int, worth float64) {
		for i, hit := range a.Hits {
			worth += float64(matches[keyOfHit(hit)].Score)
			for _, other := range voting {
				if i < len(other.Hits) && alike(other.Hits[i], hit) {
					shared++
				}
			}
		}
		return shared, worth
	}
	return slices.MaxFunc(voting, func(a, b dht.Answer) int {
		sharedA, worthA := standing(a)
		sharedB, worthB := standing(b)
		return cmp.Or(cmp.Compare(sharedA, sharedB), cmp.Compare(worthA, worthB), cmp.Compare(a.Total, b.Total))
	})
}

// merge makes a page of what the holders said, but for the hidden, and of the skills that the node has at first hand.
func merge(q Query, at catalog.Position, theirs heard, own Result, hidden func(Skill) bool) Result {
	limit := min(cmp.Or(q.Limit, MaxLightPage), MaxLightPage)
	ownFirst := func(own, other Skill) bool { return byID(own, other) <= 0 }
	if q.Searches() {
		ownFirst = func(own, other Skill) bool {
			return cmp.Or(reach(other)-reach(own), cmp.Compare(own.Score, other.Score)) >= 0
		}
	}
	var page []Skill
	mine, rest := slices.Collect(own.All()), theirs.skills
	// Once the holders' page is used up, their next skill may come before any of the node's own.
	for len(page) < limit && (len(rest) > 0 || len(mine) > 0 && !theirs.more) {
		var s Skill
		if len(rest) == 0 || len(mine) > 0 && ownFirst(mine[0], rest[0]) {
			s, mine, at.Own = mine[0], mine[1:], at.Own+1
			page = append(page, s)
		} else if s, rest = rest[0], rest[1:]; !hidden(s) {
			page = append(page, s)
		}
		at.Pass(catalog.KeyOf(s), s.Access)
	}

	result := Result{Total: max(theirs.total, len(theirs.skills)) + own.Total, Complete: theirs.complete && own.Complete}
	switch {
	case theirs.more || len(rest)+len(mine) > 0 || own.NextCursor != "":
		result.NextCursor = at.Cursor(q)
		result.Complete = result.Complete && limit == q.Limit // a caller who wanted more may not look for a cursor
	case q.Cursor == "":
		result.Total = len(page)
	}
	return result.WithSkills(len(page), func(i int) Skill { return page[i] })
}
