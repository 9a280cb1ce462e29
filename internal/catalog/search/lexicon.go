package search

import (
	"iter"
	"strings"
)

// maxInline is how long postings may grow inside a table. It is enough to pay for a place in a map.
const maxInline = 128

// lexicon holds the postings of each key. A key may instead be a note, which has none; beside
// a key that starts as it does, a note takes hardly any room. The zero value is empty.
type lexicon struct {
	keys   table                   // the value is the postings, nothing for a common key, or one byte for a note
	common map[string]*postingList // those that have outgrown the table
}

// add lists a document, which must be newer than all before it.
func (l *lexicon) add(key string, doc docNumber, count frequency) {
	if list := l.common[key]; list != nil {
		list.add(doc, count)
		return
	}
	l.keys.update(key, func(old []byte) []byte {
		list := postingList{old, postings(old).last()}
		list.add(doc, count)
		return l.place(key, list)
	})
}

// addNote enters a key that is never used with add or get.
func (l *lexicon) addNote(key string) {
	l.keys.update(key, func([]byte) []byte { return []byte{0} })
}

func isNote(value []byte) bool { return len(value) == 1 }

// notes yields in order the notes that start with prefix.
func (l *lexicon) notes(prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key, value := range l.keys.withPrefix(prefix) {
			if isNote(value) && !yield(string(key)) {
				return
			}
		}
	}
}

// place returns what the table is to hold of a key's list, and keeps a long list in the map instead.
func (l *lexicon) place(key string, list postingList) []byte {
	if len(list.postings) <= maxInline {
		return list.postings
	}
	if l.common == nil {
		l.common = map[string]*postingList{}
	}
	l.common[strings.Clone(key)] = new(list) // the key outlives its document
	return nil
}

// get returns a key's postings, which are empty if it is unknown.
func (l *lexicon) get(key string) postings {
	if list := l.common[key]; list != nil {
		return list.postings
	}
	return l.keys.get(key)
}

// withPrefix yields in order the keys that start with prefix, and their postings. A key is good until the next.
func (l *lexicon) withPrefix(prefix string) iter.Seq2[[]byte, postings] {
	return func(yield func([]byte, postings) bool) {
		for key, listed := range l.keys.withPrefix(prefix) {
			if len(listed) == 0 {
				listed = l.common[string(key)].postings
			}
			if !isNote(listed) && !yield(key, listed) {
				return
			}
		}
	}
}

// renumber gives each document its new number, and forgets the keys that only holes had.
// keepNotes says for each note, in order, whether it stays.
func (l *lexicon) renumber(numbers []docNumber, keepNotes []bool) {
	common := l.common
	l.common = nil // a map never shrinks
	l.keys.rewrite(func(key, listed []byte) ([]byte, bool) {
		if isNote(listed) {
			keep := keepNotes[0]
			keepNotes = keepNotes[1:]
			return listed, keep
		}
		if len(listed) == 0 {
			listed = common[string(key)].postings
			delete(common, string(key))
		}
		kept := postings(listed).renumbered(numbers)
		return l.place(string(key), kept), len(kept.postings) > 0
	})
}
