// Package search ranks skills against a request, by BM25F over name, id, tags, description and keywords.
//
// Every document is visible in some views, and a search sees one view. Its statistics are counted
// over the documents of that view alone, so neither hidden nor deleted ones affect the order.
package search

import (
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"sync"
)

// Document is the text of a skill. The index keeps none of its strings.
type Document struct {
	ID, Name, Description string
	Keywords              string // see Keywords
	Tags                  []string
	Labels                []string // not searched, but a Request can demand them
}

// View is an audience: a number below MaxViews.
type View uint8

// MaxViews is the number of views that an index tells apart.
const MaxViews = 2

// Views says in which views a document is visible.
type Views [MaxViews]bool

// Index finds values of type V by the text that was stored with them, under keys of type K.
// Searches may run together, but Put and Delete need the index to themselves.
type Index[K comparable, V any] struct {
	tieBreak func(a, b V) int
	seed     maphash.Seed
	words    dictionary
	labels   lexicon
	numbers  map[K]docNumber
	totals   [MaxViews]totals
	size     struct{ live, deleted int } // sums of doc.size
	scratch  sync.Pool                   // of *scoreboard

	// By docNumber. Scoring reads only the shapes, which are small enough to stay in the cache.
	shapes []shape
	docs   []doc[V]
}

// docNumber counts documents as they arrive. A deleted one leaves a hole until compact runs.
type docNumber uint32

const hole docNumber = math.MaxUint32

type shape struct {
	lengths [fields]uint16 // in words
	views   Views          // none, in a hole
	hint    nameHint
}

type doc[V any] struct {
	fingerprint
	content uint64 // a hash of the whole Document
	size    int    // of its text, plus emptySize
	value   V
}

// emptySize is about as much text as takes the room of an empty document.
const emptySize = 32

// totals are sums over the documents of one view.
type totals struct {
	docs    int
	lengths [fields]int
}

// New returns an empty index. tieBreak orders values that rank the same.
func New[K comparable, V any](tieBreak func(a, b V) int) *Index[K, V] {
	return &Index[K, V]{
		tieBreak: tieBreak,
		seed:     maphash.MakeSeed(),
		numbers:  map[K]docNumber{},
	}
}

// Put stores a document, in place of any with that key. It is cheap if the text is unchanged.
func (ix *Index[K, V]) Put(key K, d Document, views Views, value V) {
	content := ix.contentHash(d)
	n, ok := ix.numbers[key]
	if !ok || ix.docs[n].content != content {
		ix.Delete(key)
		n = ix.add(d, content)
		ix.numbers[key] = n
	}
	ix.docs[n].value = value
	ix.setViews(n, views)
}

// Get returns the value that is stored with a key, or the zero value.
func (ix *Index[K, V]) Get(key K) (value V) {
	if n, ok := ix.numbers[key]; ok {
		return ix.docs[n].value
	}
	return value
}

// Delete removes the document with that key, if there is one.
func (ix *Index[K, V]) Delete(key K) {
	n, ok := ix.numbers[key]
	if !ok {
		return
	}
	delete(ix.numbers, key)
	ix.setViews(n, Views{})
	ix.size.live -= ix.docs[n].size
	ix.size.deleted += ix.docs[n].size
	ix.docs[n] = doc[V]{}
	if ix.size.deleted > ix.size.live/8 || len(ix.docs) > 2*len(ix.numbers) {
		ix.compact()
	}
}

func (ix *Index[K, V]) contentHash(d Document) uint64 {
	sum := maphash.Comparable(ix.seed, [...]string{d.ID, d.Name, d.Description, d.Keywords})
	for _, tag := range d.Tags {
		sum += maphash.String(ix.seed, tag)
	}
	for _, label := range d.Labels {
		sum += maphash.Comparable(ix.seed, [...]string{"label", label})
	}
	return sum
}

// add indexes a document that no view shows yet.
func (ix *Index[K, V]) add(d Document, content uint64) docNumber {
	n := docNumber(len(ix.docs))
	marks := fingerprintOf(ix.seed, d)
	s := shape{hint: marks.hint()}
	counts, size := make(map[string]frequency, 32), emptySize
	read := func(f field, text string) {
		size += len(text)
		for w := range words(text) {
			counts[w.text] = counts[w.text].plusOne(f)
			if w.spells() && s.lengths[f] < math.MaxUint16 {
				s.lengths[f]++
			}
		}
	}
	read(nameField, d.Name)
	read(idField, d.ID)
	read(descriptionField, d.Description)
	read(keywordsField, d.Keywords)
	for _, tag := range d.Tags {
		read(tagsField, tag)
	}
	for text, count := range counts {
		ix.words.add(text, n, count)
	}
	for _, label := range slices.Compact(slices.Sorted(slices.Values(d.Labels))) {
		size += len(label)
		ix.labels.add(label, n, 0)
	}
	ix.size.live += size
	ix.shapes = append(ix.shapes, s)
	ix.docs = append(ix.docs, doc[V]{fingerprint: marks, content: content, size: size})
	return n
}

func (ix *Index[K, V]) setViews(n docNumber, views Views) {
	ix.addToTotals(n, -1)
	ix.shapes[n].views = views
	ix.addToTotals(n, +1)
}

func (ix *Index[K, V]) addToTotals(n docNumber, sign int) {
	s := &ix.shapes[n]
	for view, visible := range s.views {
		if visible {
			ix.totals[view].docs += sign
			for f, length := range s.lengths {
				ix.totals[view].lengths[f] += sign * int(length)
			}
		}
	}
}

// compact closes the holes and forgets the words that only deleted documents had.
func (ix *Index[K, V]) compact() {
	renumbered := slices.Repeat([]docNumber{hole}, len(ix.docs))
	shapes, docs := make([]shape, 0, len(ix.numbers)), make([]doc[V], 0, len(ix.numbers))
	for _, old := range slices.Sorted(maps.Values(ix.numbers)) {
		renumbered[old] = docNumber(len(docs))
		shapes, docs = append(shapes, ix.shapes[old]), append(docs, ix.docs[old])
	}
	ix.shapes, ix.docs, ix.size.deleted = shapes, docs, 0
	numbers := make(map[K]docNumber, len(docs)) // a map never shrinks
	for key, old := range ix.numbers {
		numbers[key] = renumbered[old]
	}
	ix.numbers = numbers
	ix.words.renumber(renumbered)
	ix.labels.renumber(renumbered, nil)
}
