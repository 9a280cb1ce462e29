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

// Search returns the best matches in order, and how many there are in all.
//
// A document matches if it has any word of the text, words such as "the" aside. Those that the
// text names come first, then the rest by score. One that shares its id, or its name and
// description, with a better match is a copy, and copies follow all the other matches.
func (ix *Index[K, V]) Search(req Request[V]) (best []V, total int) {
	board, _ := ix.scratch.Get().(*scoreboard)
	if board == nil {
		board = new(scoreboard)
	}
	defer ix.scratch.Put(board)
	board.reset(&ix.words, ix.shapes, req.View, ix.totals[req.View])
	q := parseQuery(req.Text)
	board.score(q)
	for _, label := range req.Labels {
		board.keepOnly(ix.labels.get(label))
	}

	hits := ix.gather(board, req, len(q.needed)+len(q.others))

	limit := len(hits)
	if req.Limit > 0 {
		limit = min(limit, req.Limit)
	}
	best = make([]V, 0, limit)
	for _, part := range split(hits, ix.labels.get(req.Last)) {
		for _, h := range ix.rank(part, min(len(part), limit-len(best)), req) {
			best = append(best, ix.docs[h.doc].value)
		}
	}
	return best, len(hits)
}

// split returns the hits that are not listed, in place of hits, and those that are. Both lists are in order of document.
func split(hits []hit, listed postings) [2][]hit {
	var last []hit
	first, rest := hits[:0], hits
	for n := range listed.all() {
		for len(rest) > 0 && rest[0].doc < n {
			first, rest = append(first, rest[0]), rest[1:]
		}
		if len(rest) > 0 && rest[0].doc == n {
			last, rest = append(last, rest[0]), rest[1:]
		}
	}
	if last == nil {
		return [2][]hit{hits}
	}
	return [2][]hit{append(first, rest...), last}
}

// gather lists the accepted matches of a query of so many words.
func (ix *Index[K, V]) gather(board *scoreboard, req Request[V], words int) []hit {
	asked := titleOf(ix.seed, req.Text)
	hits := board.hits[:0]
	for n := range board.tallies {
		t := &board.tallies[n]
		if t.score == 0 || req.Accept != nil && !req.Accept(ix.docs[n].value) {
			continue
		}
		h := hit{doc: docNumber(n), score: t.score}
		if int(t.whole) == words {
			h.score *= t.bonus(&ix.shapes[n])
		}
		if t.mayBeNamed() {
			h.exactness = ix.docs[n].namedBy(&asked)
		}
		hits = append(hits, h)
	}
	board.hits = hits
	return hits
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
