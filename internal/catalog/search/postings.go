package search

import (
	"encoding/binary"
	"iter"
)

// field is a part of a document that has its own weight and length.
type field int

const (
	nameField field = iota
	idField
	tagsField
	descriptionField
	keywordsField
	fields
)

// frequency packs into a byte how often a word occurs in each field of one document. The counts
// stop at 3, 1, 1, 7 and 1; BM25 makes little of more.
type frequency uint8

func (f field) bits() (shift, most frequency) {
	return [fields]frequency{0, 2, 3, 4, 7}[f], [fields]frequency{3, 1, 1, 7, 1}[f]
}

func (n frequency) in(f field) frequency {
	shift, most := f.bits()
	return n >> shift & most
}

// fieldSet has a bit for each field.
type fieldSet uint8

func (s fieldSet) has(f field) bool { return s>>f&1 != 0 }

// missing returns the fields that do not have the word.
func (n frequency) missing() fieldSet { return missingFields[n] }

// missingFields is a table because a search asks it of every match.
var missingFields = func() (table [256]fieldSet) {
	for n := range table {
		for f := range fields {
			if frequency(n).in(f) == 0 {
				table[n] |= 1 << f
			}
		}
	}
	return table
}()

// plusOne returns the frequency with one more occurrence in a field.
func (n frequency) plusOne(f field) frequency {
	if shift, most := f.bits(); n.in(f) < most {
		n += 1 << shift
	}
	return n
}

// postings lists the documents that have a word, in order. Each takes a varint, the step from
// the number before, and a frequency: two or three bytes as a rule.
type postings []byte

func (p postings) all() iter.Seq2[docNumber, frequency] {
	return func(yield func(docNumber, frequency) bool) {
		doc := docNumber(0)
		for data := p; len(data) > 0; {
			step, n := binary.Uvarint(data)
			doc += docNumber(step)
			if !yield(doc, frequency(data[n])) {
				return
			}
			data = data[n+1:]
		}
	}
}

func (p postings) last() (doc docNumber) {
	for n := range p.all() {
		doc = n
	}
	return doc
}

// anyKept reports whether any document is left after renumbering.
func (p postings) anyKept(numbers []docNumber) bool {
	for old := range p.all() {
		if numbers[old] != hole {
			return true
		}
	}
	return false
}

// renumbered gives each document its new number, and drops the holes.
func (p postings) renumbered(numbers []docNumber) postingList {
	var kept postingList
	for old, count := range p.all() {
		if n := numbers[old]; n != hole {
			kept.add(n, count)
		}
	}
	return kept
}

// postingList is postings that can be added to.
type postingList struct {
	postings postings
	last     docNumber
}

func (l *postingList) add(doc docNumber, count frequency) {
	const longest = binary.MaxVarintLen32 + 1
	l.postings = append(binary.AppendUvarint(withRoom(l.postings, longest), uint64(doc-l.last)), byte(count))
	l.last = doc
}
