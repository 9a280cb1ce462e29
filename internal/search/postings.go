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
	fields
)

// frequency packs into a byte how often a word occurs in each field of one document. The counts
// stop at 3, 1, 1 and 15; BM25 makes little of more.
type frequency uint8

func (f field) bits() (shift, most frequency) {
	return [fields]frequency{0, 2, 3, 4}[f], [fields]frequency{3, 1, 1, 15}[f]
}

func (n frequency) in(f field) frequency {
	shift, most := f.bits()
	return n >> shift & most
}

func (n *frequency) count(f field) {
	if shift, most := f.bits(); n.in(f) < most {
		*n += 1 << shift
	}
}

// postings lists the documents that have a word, in order. Each takes a varint, the step from
// the number before, and a frequency: two or three bytes as a rule.
type postings struct {
	data []byte
	last docNumber
}

// frequencyIn returns the frequency in the newest document, listing that document if need be.
func (p *postings) frequencyIn(doc docNumber) *frequency {
	if len(p.data) == 0 || doc != p.last {
		p.data = append(binary.AppendUvarint(p.data, uint64(doc-p.last)), 0)
		p.last = doc
	}
	return (*frequency)(&p.data[len(p.data)-1])
}

func (p *postings) all() iter.Seq2[docNumber, frequency] {
	return func(yield func(docNumber, frequency) bool) {
		doc := docNumber(0)
		for data := p.data; len(data) > 0; {
			step, n := binary.Uvarint(data)
			doc += docNumber(step)
			if !yield(doc, frequency(data[n])) {
				return
			}
			data = data[n+1:]
		}
	}
}

// renumber gives each document its new number, drops the holes, and reports whether any are left.
func (p *postings) renumber(numbers []docNumber) bool {
	var kept postings
	for old, count := range p.all() {
		if n := numbers[old]; n != hole {
			*kept.frequencyIn(n) = count
		}
	}
	*p = kept
	return len(p.data) > 0
}
