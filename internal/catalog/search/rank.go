package search

import (
	"cmp"
	"slices"
)

// Request is a search.
type Request[V any] struct {
	Text  string
	View  View
	Limit int // 0 is no limit

	// These narrow the result and change no score. Labels cost far less than a call for each match.
	Labels []string     // a match must have them all
	Accept func(V) bool // nil accepts all

	// Similarity, if set, says from 0 to 1 how much nearer in meaning a document is to the text than
	// an unrelated one would be. It is called once for each document in the view. Documents
	// for which known is false go by their words alone.
	Similarity func(V) (similarity float32, known bool)

	// Last is a label. Matches that have it are ranked among themselves, after all the others.
	Last string

	// These choose among copies, and come both or not at all. Where the best of a set is Gone, the
	// one of the lowest Tier that matches nearly as well stands for it. The other copies go by Tier.
	Gone func(V) bool
	Tier func(V) uint8
}

// nearlyAsWell is the part of a document's score that a copy needs to stand for it.
// In a short description, one more word can cost a quarter.
const nearlyAsWell = 0.5

type hit struct {
	doc       docNumber
	score     float32
	exactness exactness
	tier      uint8 // set only where it is needed
}

// Match is a value that a search found.
type Match[V any] struct {
	Value V
	Score float32 // above 0, and 1 only if the text is the document's name or id
}

// Search returns the best matches in order, and how many there are in all.
//
// All that have the text as their id come first, then those that it names, then those that it mentions, then the rest by score.
// One that shares its id, or its name and description, with a better match is a copy, and copies
// follow all the other matches.
func (ix *Index[K, V]) Search(req Request[V]) (best []Match[V], total int) {
	board, _ := ix.scratch.Get().(*scoreboard)
	if board == nil {
		board = new(scoreboard)
	}
	defer ix.scratch.Put(board)
	board.reset(&ix.words, ix.shapes, req.View, ix.totals[req.View])
	q := parseQuery(req.Text)
	for _, t := range q.terms {
		board.scoreTerm(t, q)
	}
	scale := scaleOf(q, board.squares, req.Similarity != nil)
	hits, byID := ix.gather(board, req, q.onlyFiller(), scale.meaning)
	for _, label := range req.Labels {
		_, hits = split(hits, ix.labels.get(label))
		_, byID = split(byID, ix.labels.get(label))
	}

	total = len(hits) + len(byID)
	limit := total
	if req.Limit > 0 {
		limit = min(limit, req.Limit)
	}
	best = make([]Match[V], 0, limit)
	names := mentionsIn(ix.seed, req.Text)
	for _, hits := range [...][]hit{byID, hits} {
		first, last := split(hits, ix.labels.get(req.Last))
		for _, part := range [...][]hit{first, last} {
			ix.markMentioned(part, names)
			for _, h := range ix.rank(part, min(len(part), limit-len(best)), req) {
				best = append(best, Match[V]{ix.docs[h.doc].value, scale.shown(h)})
			}
		}
	}
	return best, total
}

// split returns the hits that are not listed, in place of hits, and those that are. All are in order of document.
func split(hits []hit, listed postings) (out, in []hit) {
	out, rest := hits[:0], hits
	for n := range listed.all() {
		for len(rest) > 0 && rest[0].doc < n {
			out, rest = append(out, rest[0]), rest[1:]
		}
		if len(rest) > 0 && rest[0].doc == n {
			in, rest = append(in, rest[0]), rest[1:]
		}
	}
	if in == nil {
		return hits, nil
	}
	return append(out, rest...), in
}

// gather lists the accepted matches. Those that have the text as their id come apart.
func (ix *Index[K, V]) gather(board *scoreboard, req Request[V], onlyFiller bool, meaningWorth float32) (hits, byID []hit) {
	asked := titleOf(ix.seed, req.Text)
	hits = board.hits[:0]
	for n := range board.tallies {
		h, matches := hit{doc: docNumber(n)}, board.matches(n, onlyFiller)
		if matches {
			h.score = board.score(n)
		}
		if req.Similarity != nil && ix.shapes[n].views[req.View] {
			if similarity, known := req.Similarity(ix.docs[n].value); known {
				h.score += meaningWorth * similarity
				matches = matches || similarity >= leastSimilarity
			}
		}
		if !matches || req.Accept != nil && !req.Accept(ix.docs[n].value) {
			continue
		}
		if ix.shapes[n].hint.mayBeNamedBy(&asked) {
			h.exactness = ix.docs[n].namedBy(&asked)
		}
		if h.exactness == sameID {
			byID = append(byID, h)
		} else {
			hits = append(hits, h)
		}
	}
	board.hits = hits
	return hits, byID
}

// rank returns the first limit hits of the final order. It sorts only as many as it must read
// to find that many that are not copies, in stretches that grow.
func (ix *Index[K, V]) rank(hits []hit, limit int, req Request[V]) []hit {
	var originals, copies []hit
	ids, texts := map[uint64]bool{}, map[uint64]bool{}
	for stretch := 16 * limit; len(originals) < limit && len(hits) > 0; stretch *= 4 {
		stretch = min(stretch, len(hits))
		ix.sortBest(hits, stretch)
		for _, h := range hits[:stretch] {
			d := &ix.docs[h.doc]
			if ids[d.id] || texts[d.text] {
				copies = append(copies, h)
			} else {
				originals = append(originals, h)
			}
			ids[d.id], texts[d.text] = true, true
		}
		hits = hits[stretch:]
	}
	originals = originals[:min(len(originals), limit)]
	if req.Gone != nil {
		ix.replaceGone(req, originals, copies, hits)
	}
	if req.Tier != nil && len(originals) < limit { // every hit has been read
		for i := range copies {
			copies[i].tier = req.Tier(ix.docs[copies[i].doc].value)
		}
		slices.SortFunc(copies, ix.compareCopies)
	}
	return append(originals, copies[:limit-len(originals)]...)
}

// replaceGone swaps each original that is gone with its best copy among the other hits. A copy
// of two originals belongs to the earlier, so that a longer page starts as a shorter one does.
func (ix *Index[K, V]) replaceGone(req Request[V], originals []hit, others ...[]hit) {
	places := map[uint64]int{} // by id and by text
	for i, h := range originals {
		if d := &ix.docs[h.doc]; req.Gone(d.value) {
			places[d.id], places[d.text], originals[i].tier = i, i, req.Tier(d.value)
		}
	}
	if len(places) == 0 {
		return
	}
	placeOf := func(hash uint64) int {
		if i, ok := places[hash]; ok {
			return i
		}
		return len(originals)
	}
	best := slices.Clone(originals)
	least := nearlyAsWell * slices.MinFunc(originals, func(a, b hit) int { return cmp.Compare(a.score, b.score) }).score
	for _, hits := range others {
		for j, h := range hits {
			if h.score < least { // spares reading most documents
				continue
			}
			d := &ix.docs[h.doc]
			i := min(placeOf(d.id), placeOf(d.text))
			if i == len(originals) || h.exactness != best[i].exactness || h.score < nearlyAsWell*best[i].score {
				continue
			}
			h.tier = req.Tier(d.value)
			if ix.compareCopies(h, originals[i]) < 0 {
				originals[i], hits[j] = h, originals[i]
			}
		}
	}
}

func (ix *Index[K, V]) compareCopies(a, b hit) int {
	if a.tier != b.tier {
		return cmp.Compare(a.tier, b.tier)
	}
	return ix.compare(a, b)
}

// sortBest moves the n best hits to the front, in order. It gathers those that beat the worst
// of the best so far, and sorts when there are n more; most hits cost one comparison.
func (ix *Index[K, V]) sortBest(hits []hit, n int) {
	slices.SortFunc(hits[:n], ix.compare)
	gathered := n
	for i := n; i < len(hits); i++ {
		if ix.compare(hits[i], hits[n-1]) < 0 {
			hits[gathered], hits[i] = hits[i], hits[gathered]
			if gathered++; gathered == 2*n {
				slices.SortFunc(hits[:gathered], ix.compare)
				gathered = n
			}
		}
	}
	slices.SortFunc(hits[:gathered], ix.compare)
}

// compare puts the better hit first.
func (ix *Index[K, V]) compare(a, b hit) int {
	switch {
	case a.exactness != b.exactness:
		return cmp.Compare(b.exactness, a.exactness)
	case a.score != b.score:
		return cmp.Compare(b.score, a.score)
	}
	return ix.tieBreak(ix.docs[a.doc].value, ix.docs[b.doc].value)
}
