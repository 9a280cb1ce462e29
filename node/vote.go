package node

import (
	"cmp"
	"slices"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
)

// A light node can check that a hit is signed, live and passes the filters. Whether it matches a search, its rank,
// and that no other was left out are the holders' word. This file makes one list of theirs, so that one liar is outvoted.

// partialQuorum is how many holders that have lists of publishers stand for one that has none, as in a full node's first sync.
const partialQuorum = 3

// verdict is what the holders say together.
type verdict struct {
	skills         []Skill
	total          int
	more, complete bool
}

// countVotes takes answers of which at least one is sound.
func countVotes(q Query, from catalog.Position, answers []dht.Answer, skillOf func(dht.Hit) Skill) verdict {
	voters := votersAmong(answers)
	v := verdict{total: medianTotal(voters), complete: coverNetwork(answers)}
	var named []dht.Hit // an answer that is not sound may still have some good hits
	for _, a := range answers {
		named = append(named, filter(a.Hits, func(hit dht.Hit) bool { return passesFilters(q, from, hit) })...)
	}

	if !q.Searches() { // each of those hits is proof enough
		for _, hit := range distinct(named) {
			hit.Score = 0
			v.skills = append(v.skills, skillOf(hit))
		}
		slices.SortFunc(v.skills, byID)
		v.more = slices.ContainsFunc(answers, func(a dht.Answer) bool { return a.Sound && a.More })
		return v
	}

	v.more = 2*len(filter(voters, func(a dht.Answer) bool { return a.More })) >= len(voters)
	ranking := agreedRanking(voters)
	if !v.more {
		ranking = withOthers(ranking, named, from.Shown == 0)
	}
	for _, hit := range upheld(ranking, voters) {
		v.skills = append(v.skills, skillOf(hit))
	}
	// A holder ranks its own host-only skills as if they were within reach.
	slices.SortStableFunc(v.skills, func(a, b Skill) int { return cmp.Compare(reach(a), reach(b)) })
	return v
}

// passesFilters reports whether a hit belongs on a query's page, its text aside.
func passesFilters(q Query, from catalog.Position, hit dht.Hit) bool {
	key := keyOf(hit)
	return catalog.PassesFilters(q, Publisher{PeerID: hit.Publisher, Member: hit.Member}, hit.Record) &&
		(q.Searches() || key.Compare(from.Public) > 0)
}

func keyOf(hit dht.Hit) catalog.Key {
	return catalog.Key{ID: hit.Record.ID, Publisher: hit.Publisher}
}

func isWhole(a dht.Answer) bool { return a.Sound && a.Whole }

// coverNetwork reports whether there is no reason to think that all the answers lack a skill.
func coverNetwork(answers []dht.Answer) bool {
	complete := filter(answers, func(a dht.Answer) bool { return a.Sound && a.Complete })
	return slices.ContainsFunc(answers, isWhole) || len(complete) >= partialQuorum
}

// votersAmong returns the sound answers of the holders that say they leave nothing out, or failing those all the sound ones.
func votersAmong(answers []dht.Answer) []dht.Answer {
	if whole := filter(answers, isWhole); len(whole) > 0 {
		return whole
	}
	return filter(answers, func(a dht.Answer) bool { return a.Sound })
}

// medianTotal takes the higher of two, since to withhold lowers a total.
func medianTotal(voters []dht.Answer) int {
	var totals []int
	for _, a := range voters {
		totals = append(totals, a.Total)
	}
	return median(totals)
}

// content is equal for replicas, among which honest holders choose differently.
type content struct{ id, name, description string }

func contentOf(hit dht.Hit) content {
	return content{id: hit.Record.ID, name: hit.Record.Name, description: hit.Record.Description}
}

// scoresAt returns the scores of the voters that have a hit, or a replica of it, in that place.
func scoresAt(place int, hit dht.Hit, voters []dht.Answer) (scores []float32) {
	for _, a := range voters {
		if place < len(a.Hits) && contentOf(a.Hits[place]) == contentOf(hit) {
			scores = append(scores, a.Hits[place].Score)
		}
	}
	return scores
}

// agreedRanking returns the ranking that shares the most places with the others, with median scores where three holders give one.
// Of equals it takes the longest, since to withhold shortens it, and then the first, so that one holder's order lasts from page to page.
func agreedRanking(voters []dht.Answer) []dht.Hit {
	sharedPlaces := func(a dht.Answer) (shared int) {
		for place, hit := range a.Hits {
			shared += len(scoresAt(place, hit, voters)) - 1 // less its own
		}
		return shared
	}
	lead := slices.MaxFunc(voters, func(a, b dht.Answer) int {
		return cmp.Or(sharedPlaces(a)-sharedPlaces(b), len(a.Hits)-len(b.Hits), a.Total-b.Total)
	})
	ranking := slices.Clone(lead.Hits)
	for place, hit := range ranking {
		if scores := scoresAt(place, hit, voters); len(scores) >= 3 {
			ranking[place].Score = median(scores)
		}
	}
	return ranking
}

// withOthers adds to the end of a ranking what only other holders named. Each orders
// replicas its own way, so past the first page a replica of a ranked skill may have been shown.
func withOthers(ranking, named []dht.Hit, firstPage bool) []dht.Hit {
	rankedIDs := map[string]bool{}
	for _, hit := range ranking {
		rankedIDs[hit.Record.ID] = true
	}
	others := filter(named, func(hit dht.Hit) bool { return firstPage || !rankedIDs[hit.Record.ID] })
	return distinct(slices.Concat(ranking, others))
}

// upheld leaves out the hits that more voters deny than name.
// A voter denies a hit if it has the publisher's newest head, and ends its list without it.
func upheld(hits []dht.Hit, voters []dht.Answer) []dht.Hit {
	votes := make([]int, len(hits))
	for _, a := range voters {
		named := map[content]bool{}
		for _, hit := range a.Hits {
			named[contentOf(hit)] = true
		}
		for i, hit := range hits {
			switch {
			case named[contentOf(hit)]:
				votes[i]++
			case !a.More && a.Current[hit.Head.Version.Publisher]:
				votes[i]--
			}
		}
	}
	var kept []dht.Hit
	for i, hit := range hits {
		if votes[i] >= 0 {
			kept = append(kept, hit)
		}
	}
	return kept
}

// distinct keeps the first hit of each skill.
func distinct(hits []dht.Hit) []dht.Hit {
	seen := map[catalog.Key]bool{}
	return filter(hits, func(hit dht.Hit) bool {
		key := keyOf(hit)
		isNew := !seen[key]
		seen[key] = true
		return isNew
	})
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}
