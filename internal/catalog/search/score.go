package search

import (
	"math"
	"slices"
	"unicode/utf8"
)

// The usual constants of BM25.
const (
	saturation   = 1.2  // k1: how soon repeating a word stops helping
	lengthEffect = 0.75 // b: how much a long field dilutes its words
)

// unseenDocs are counted as if they had none of the words. Among a handful of skills every word would seem common.
const unseenDocs = 32

// What a word counts for, beside one of the query's own.
const (
	guessWorth  = 0.6 // it only starts with the query's last word, or is one typing mistake away
	fillerWorth = 0.1 // enough to tell turn_on from turn_over
)

// minPhrase is how many words of filler it takes to recall a description. Fewer are in nearly all.
const minPhrase = 3

// everyWordBonus multiplies the score of a document that has the whole query. BM25 alone
// prefers one word in a short name to all of them in a long description.
const everyWordBonus = 4

// closenessBonus multiplies it further, at most by one more than this, if one field has the whole
// query. BM25 hardly tells "Get the details of a task" from a page of text that has those words too.
const closenessBonus = 16

// weights are what a word in a field is worth beside one in the description. The id counts for
// little because it tends to repeat the name, and keywords because they are not what a skill does.
var weights = [fields]float32{nameField: 2, idField: 0.5, tagsField: 1.5, descriptionField: 1, keywordsField: 0.5}

// scoreboard adds up one search's scores, a word at a time.
type scoreboard struct {
	words  *dictionary
	shapes []shape
	view   View
	docs   int             // in the view
	slope  [fields]float32 // dilution for each word of a field's length

	terms   int     // of the query, so far
	squares float64 // the sum of the squares of what the telling ones are worth

	tallies []tally     // by docNumber
	holders []docNumber // those that have the current word
	hits    []hit       // room for ranking, kept with the rest between searches
}

// tally is what a search has learnt of one document.
type tally struct {
	sum     float32   // of BM25
	amount  float32   // of the current word
	whole   uint16    // how many of the query's terms it has in full
	inName  uint16    // how many words of its name are filler of the query
	here    frequency // above zero in the fields that have the current word
	asked   frequency // likewise, for the word in the query's form
	lacks   fieldSet  // those that miss that form of one of its whole words
	matched bool      // it has a telling word
}

func (b *scoreboard) reset(words *dictionary, shapes []shape, view View, sums totals) {
	*b = scoreboard{words: words, shapes: shapes, view: view, docs: sums.docs, tallies: b.tallies, holders: b.holders, hits: b.hits}
	for f, length := range sums.lengths {
		b.slope[f] = lengthEffect * float32(sums.docs) / float32(max(length, 1))
	}
	b.tallies = slices.Grow(b.tallies[:0], len(shapes))[:len(shapes)]
	clear(b.tallies)
}

// scoreTerm credits the documents that have a term, or start a word with it, or else have what it may be a mistake for.
func (b *scoreboard) scoreTerm(t term, q query) {
	for text, listed := range b.words.forms(t.root) {
		b.collect(listed, q.forms[formOf(text)])
	}
	whole := len(b.holders)
	worth := b.rarity(whole)
	if t.kind == telling || q.onlyFiller() {
		b.squares += float64(worth * worth)
	}
	if t.kind == filler {
		worth *= fillerWorth
	}
	b.countWhole(t.kind)
	lowest := b.credit(b.holders, worth, t.kind)

	if t.root == q.prefixStem && (t.kind == telling || len(q.terms) == 1) {
		if t.kind == filler { // having it makes no match, so its holders need their completions too
			b.nextWord()
			whole = 0
		}
		// All completions count as one word, which is never worth as much as the word itself.
		for text, listed := range b.words.spellings.withPrefix(q.prefix) {
			if !isFiller(string(text)) {
				b.collect(listed, false)
			}
		}
		b.credit(b.holders[whole:], min(guessWorth*b.rarity(len(b.holders)), lowest), telling)
	}
	if len(b.holders) == 0 && t.correctable {
		b.scoreCorrections(t.text)
	}
	b.terms++
	b.nextWord()
}

// scoreCorrections counts all that a word may be a mistake for as one word.
func (b *scoreboard) scoreCorrections(text string) {
	tried := map[string]bool{}
	for meant := range corrections(text) {
		if root := stem(meant); !tried[root] && !isFiller(meant) {
			tried[root] = true
			for _, listed := range b.words.forms(root) {
				b.collect(listed, true)
			}
		}
	}
	kind := telling
	if utf8.RuneCountInString(text) < minToMatch {
		kind = weak
	}
	b.countWhole(kind)
	b.credit(b.holders, guessWorth*b.rarity(len(b.holders)), kind)
}

// collect adds a word's occurrences to the amounts, weighted by field and diluted by length.
func (b *scoreboard) collect(listed postings, asked bool) {
	for n, count := range listed.all() {
		s := &b.shapes[n]
		if !s.views[b.view] {
			continue
		}
		doc := &b.tallies[n]
		if doc.here == 0 {
			b.holders = append(b.holders, n)
		}
		doc.here |= count
		if asked {
			doc.asked |= count
		}
		doc.amount += b.amount(s, count, nameField) + b.amount(s, count, idField) + b.amount(s, count, tagsField) +
			b.amount(s, count, descriptionField) + b.amount(s, count, keywordsField)
	}
}

func (b *scoreboard) amount(s *shape, count frequency, f field) float32 {
	return weights[f] * float32(count.in(f)) / (1 - lengthEffect + b.slope[f]*float32(s.lengths[f]))
}

// countWhole notes that the holders have the current term in full.
func (b *scoreboard) countWhole(kind termKind) {
	for _, n := range b.holders {
		doc := &b.tallies[n]
		doc.whole++
		if kind == filler {
			doc.inName += uint16(doc.here.in(nameField))
		}
		doc.lacks |= doc.asked.missing()
	}
}

// rarity is the inverse document frequency of a word that so many documents have.
func (b *scoreboard) rarity(holders int) float32 {
	return float32(math.Log1p((float64(b.docs+unseenDocs-holders) + 0.5) / (float64(holders) + 0.5)))
}

// credit gives each holder a share of worth, always less than all, and returns the lowest share.
func (b *scoreboard) credit(holders []docNumber, worth float32, kind termKind) float32 {
	lowest := float32(math.MaxFloat32)
	for _, n := range holders {
		doc := &b.tallies[n]
		share := worth * doc.amount / (doc.amount + saturation)
		if share < lowest {
			lowest = share
		}
		doc.sum += share
		doc.matched = doc.matched || kind == telling
	}
	return lowest
}

func (b *scoreboard) nextWord() {
	for _, n := range b.holders {
		doc := &b.tallies[n]
		doc.amount, doc.here, doc.asked = 0, 0, 0
	}
	b.holders = b.holders[:0]
}

// matches reports whether a document's words make it a match. Filler does so only for one
// whose whole name the query has, or that has the whole query in one field.
func (b *scoreboard) matches(n int, onlyFiller bool) bool {
	t := &b.tallies[n]
	if t.matched || t.whole == 0 {
		return t.matched
	}
	complete := ^t.lacks & (1<<nameField | 1<<idField | 1<<tagsField)
	if b.terms >= minPhrase {
		complete |= ^t.lacks & (1 << descriptionField)
	}
	return t.inName > 0 && t.inName >= b.shapes[n].lengths[nameField] || onlyFiller && int(t.whole) == b.terms && complete != 0
}

// score is a document's sum, with its bonuses.
func (b *scoreboard) score(n int) float32 {
	t, s := &b.tallies[n], &b.shapes[n]
	if int(t.whole) != b.terms {
		return t.sum
	}
	closeness := float32(0) // how much of one field the query makes up
	for f := range fields {
		if !t.lacks.has(f) {
			closeness = max(closeness, min(1, weights[f]*float32(t.whole)/float32(s.lengths[f])))
		}
	}
	return t.sum * everyWordBonus * (1 + closenessBonus*closeness)
}
