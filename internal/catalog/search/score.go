package search

import (
	"math"
	"slices"
)

// The usual constants of BM25.
const (
	saturation   = 1.2  // k1: how soon repeating a word stops helping
	lengthEffect = 0.75 // b: how much a long field dilutes its words
)

// prefixWorth is what a word that only starts with the query's last word counts for.
const prefixWorth = 0.6

// everyWordBonus multiplies the score of a document that has the whole query. BM25 alone
// prefers one word in a short name to all of them in a long description.
const everyWordBonus = 4

// closenessBonus multiplies it further, at most by one more than this, if one field has the whole
// query. BM25 hardly tells "Get the details of a task" from a page of text that has those words too.
const closenessBonus = 16

// weight is what a word in a field is worth beside one in the description. The id counts for
// little because it tends to repeat the name.
func (f field) weight() float32 { return [fields]float32{2, 0.5, 1.5, 1}[f] }

// scoreboard adds up one search's scores, a word at a time.
type scoreboard struct {
	words  *dictionary
	shapes []shape
	view   View
	docs   int             // in the view
	slope  [fields]float32 // dilution for each word of a field's length

	tallies []tally     // by docNumber
	holders []docNumber // those that have the current word
	hits    []hit       // room for ranking, kept with the rest between searches
}

// tally is what a search has learnt of one document.
type tally struct {
	score  float32   // above zero for a match
	amount float32   // of the current word
	whole  uint16    // how many of the query's words it has in full
	where  frequency // above zero in the fields that have any of them
	asked  frequency // above zero in the fields that have the current word in the query's form
	lacks  fieldSet  // those that miss that form of one of its whole words
}

// mayBeNamed spares most matches the look at their fingerprint.
func (t *tally) mayBeNamed() bool { return t.where.in(nameField)|t.where.in(idField) != 0 }

// bonus is the factor for a document that has all of a query's words. It grows with how much of
// one field they make up.
func (t *tally) bonus(s *shape) float32 {
	closeness := float32(0)
	for f := range fields {
		if !t.lacks.has(f) {
			closeness = max(closeness, min(1, f.weight()*float32(t.whole)/float32(s.lengths[f])))
		}
	}
	return everyWordBonus * (1 + closenessBonus*closeness)
}

func (b *scoreboard) reset(words *dictionary, shapes []shape, view View, sums totals) {
	b.words, b.shapes, b.view, b.docs = words, shapes, view, sums.docs
	for f, length := range sums.lengths {
		b.slope[f] = lengthEffect * float32(sums.docs) / float32(max(length, 1))
	}
	b.tallies = slices.Grow(b.tallies[:0], len(shapes))[:len(shapes)]
	clear(b.tallies)
}

func (b *scoreboard) score(q query) {
	for _, root := range q.needed {
		b.scoreWord(root, q, true)
	}
	for _, root := range q.others {
		b.scoreWord(root, q, false)
	}
}

// keepOnly takes the score from every document that is not listed.
func (b *scoreboard) keepOnly(listed postings) {
	next := docNumber(0)
	for n := range listed.all() {
		clear(b.tallies[next:n])
		next = n + 1
	}
	clear(b.tallies[next:])
}

// scoreWord credits the documents that have a stem: all of them if it is needed, else only those
// that match already.
func (b *scoreboard) scoreWord(root string, q query, needed bool) {
	for text, listed := range b.words.forms(root) {
		b.collect(listed, q.forms[formOf(text)])
	}
	whole := len(b.holders)
	for _, n := range b.holders {
		doc := &b.tallies[n]
		doc.whole++
		doc.lacks |= doc.asked.missing()
	}
	lowest := b.credit(b.holders, b.rarity(whole), needed)

	if root == q.prefixStem {
		// All completions count as one word, which is never worth as much as the word itself.
		for listed := range b.words.spellings.withPrefix(q.prefix) {
			b.collect(listed, false)
		}
		b.credit(b.holders[whole:], min(prefixWorth*b.rarity(len(b.holders)), lowest), needed)
	}
	b.nextWord()
}

// collect adds a word's occurrences to the amounts, weighted by field and diluted by length.
func (b *scoreboard) collect(listed postings, asked bool) {
	for n, count := range listed.all() {
		s := &b.shapes[n]
		if !s.views[b.view] {
			continue
		}
		doc := &b.tallies[n]
		if doc.amount == 0 {
			b.holders = append(b.holders, n)
		}
		doc.where |= count
		if asked {
			doc.asked |= count
		}
		doc.amount += b.amount(s, count, nameField) + b.amount(s, count, idField) +
			b.amount(s, count, tagsField) + b.amount(s, count, descriptionField)
	}
}

func (b *scoreboard) amount(s *shape, count frequency, f field) float32 {
	return f.weight() * float32(count.in(f)) / (1 - lengthEffect + b.slope[f]*float32(s.lengths[f]))
}

// rarity is the inverse document frequency of a word that so many documents have.
func (b *scoreboard) rarity(holders int) float32 {
	return float32(math.Log1p((float64(b.docs-holders) + 0.5) / (float64(holders) + 0.5)))
}

// credit gives each holder a share of worth, always less than all, and returns the lowest share.
func (b *scoreboard) credit(holders []docNumber, worth float32, needed bool) float32 {
	lowest := float32(math.MaxFloat32)
	for _, n := range holders {
		doc := &b.tallies[n]
		share := worth * doc.amount / (doc.amount + saturation)
		if share < lowest {
			lowest = share
		}
		if needed || doc.score > 0 {
			doc.score += share
		}
	}
	return lowest
}

func (b *scoreboard) nextWord() {
	for _, n := range b.holders {
		b.tallies[n].amount, b.tallies[n].asked = 0, 0
	}
	b.holders = b.holders[:0]
}
