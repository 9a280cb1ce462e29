package node

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
)

// A light node can check that a hit is real and matches, but not its rank, nor that no other
// was left out. This file makes one page of several holders' answers, so that one liar is outvoted.

type skillKey struct{ publisher, id string }

func keyOf(s Skill) skillKey { return skillKey{s.Publisher.PeerID, s.ID} }

func keyOfHit(h dht.Hit) skillKey { return skillKey{h.Head.Version.Publisher.String(), h.Record.ID} }

// byID is the order of a list without text.
func byID(a, b Skill) int {
	return cmp.Or(strings.Compare(a.ID, b.ID), strings.Compare(a.Publisher.PeerID, b.Publisher.PeerID))
}

// heard is what the holders say together.
type heard struct {
	skills         []Skill
	total          int
	more, complete bool
}

// combine takes the matches among the hits of some answers, of which at least one is sound.
func combine(q Query, from catalog.Position, answers []dht.Answer, matches map[skillKey]Skill) heard {
	voting := voters(answers)
	h := heard{total: totalOf(voting)}
	for _, a := range answers {
		h.more, h.complete = h.more || a.Sound && a.More && len(a.Hits) > 0, h.complete || a.Sound && a.Complete
	}
	if !q.Searches() {
		h.skills = slices.SortedFunc(maps.Values(matches), byID)
		return h
	}

	lead := mostAgreed(voting, matches)
	taken := map[skillKey]bool{}
	for i, hit := range lead.Hits {
		s := matches[keyOfHit(hit)]
		s.Score = median(voting, func(a dht.Answer) (float32, bool) {
			if i < len(a.Hits) && alike(a.Hits[i], hit) {
				return a.Hits[i].Score, true
			}
			return 0, false
		})
		h.skills, taken[keyOf(s)], taken[skillKey{id: s.ID}] = append(h.skills, s), true, from.Shown > 0
	}
	// What only the others have comes after. Each orders replicas its own way, so past the first page one of those may have been shown.
	for _, a := range answers {
		for _, hit := range a.Hits {
			if s, ok := matches[keyOfHit(hit)]; ok && !lead.More && !taken[keyOf(s)] && !taken[skillKey{id: s.ID}] {
				s.Score = hit.Score
				h.skills, taken[keyOf(s)] = append(h.skills, s), true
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

func totalOf(voting []dht.Answer) int {
	return median(voting, func(a dht.Answer) (int, bool) { return a.Total, true })
}

// median takes the higher of two middle values, since to withhold lowers a figure. Some answer must give one.
func median[T cmp.Ordered](answers []dht.Answer, figure func(dht.Answer) (T, bool)) T {
	var values []T
	for _, a := range answers {
		if value, ok := figure(a); ok {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// alike is true also for replicas, among which honest holders choose differently.
func alike(a, b dht.Hit) bool {
	return a.Record.ID == b.Record.ID && a.Record.Name == b.Record.Name && a.Record.Description == b.Record.Description
}

// mostAgreed returns the ranking that shares the most places with the others. Of equals it takes the one whose hits
// match best by the node's own scores, and then the first, so that one holder's order lasts from page to page.
func mostAgreed(voting []dht.Answer, matches map[skillKey]Skill) dht.Answer {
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
		at.Shown, at.ID, at.Publisher = at.Shown+1, s.ID, s.Publisher.PeerID
	}

	result := Result{Total: max(theirs.total, len(theirs.skills)) + own.Total, Complete: theirs.complete}
	switch {
	case theirs.more || len(rest)+len(mine) > 0 || own.NextCursor != "":
		result.NextCursor = at.Cursor(q)
		result.Complete = result.Complete && limit == q.Limit // a caller who wanted more may not look for a cursor
	case q.Cursor == "":
		result.Total = len(page)
	}
	return result.WithSkills(len(page), func(i int) Skill { return page[i] })
}
