package search

import (
	"hash/maphash"
	"strings"
)

// Texts are compared by 64-bit hashes. The seed is random, so nobody can aim for a collision.

// title is a name, or a query that may be one, reduced in three ever looser ways.
type title struct {
	literal uint64 // but for case
	spelt   uint64 // but for accents and what stands between the words
	stems   uint64 // but for inflection and word order
}

func titleOf(seed maphash.Seed, text string) title {
	t := title{literal: literalHash(seed, text)}
	var spelt maphash.Hash
	spelt.SetSeed(seed)
	for w := range words(text) {
		if w.spells() {
			spelt.WriteString(w.text)
			t.stems += maphash.String(seed, stem(w.text))
		}
	}
	t.spelt = spelt.Sum64()
	return t
}

func literalHash(seed maphash.Seed, text string) uint64 {
	return maphash.String(seed, strings.ToLower(strings.TrimSpace(text)))
}

// exactness says how closely a query names a document. It ranks above any score.
type exactness uint8

const (
	notNamed       exactness = iota
	mentioned                // its name is among the query's words
	firstMentioned           // and no better match has that name
	sameStems
	sameSpelling
	sameName
	sameID
)

// fingerprint is all that ranking needs of a document's text, beside its words.
type fingerprint struct {
	name title
	id   uint64 // a literalHash
	item uint64 // a literalHash of the last part of its id, which for a tool with a title is the name that it is called by
	text uint64 // of name and description, which replicas share
}

func fingerprintOf(seed maphash.Seed, d Document) fingerprint {
	return fingerprint{
		name: titleOf(seed, d.Name),
		id:   literalHash(seed, d.ID),
		item: literalHash(seed, itemOf(d.ID)),
		text: maphash.Comparable(seed, [...]string{d.Name, d.Description}),
	}
}

// itemOf returns get-time for com.example.get-time-v1.
func itemOf(id string) string {
	item := id[strings.LastIndex(id, ".")+1:]
	return strings.TrimSuffix(strings.TrimRight(item, "0123456789"), "-v")
}

func (f *fingerprint) namedBy(query *title) exactness {
	switch {
	case query.literal == f.id:
		return sameID
	case query.literal == f.name.literal:
		return sameName
	case query.spelt == f.name.spelt:
		return sameSpelling
	case query.stems == f.name.stems:
		return sameStems
	}
	return notNamed
}

// nameHint is a byte of each hash that a query could equal. It spares most matches the look at their fingerprint.
type nameHint struct{ literal, spelt, stems, id, item uint8 }

func (f *fingerprint) hint() nameHint {
	return nameHint{uint8(f.name.literal), uint8(f.name.spelt), uint8(f.name.stems), uint8(f.id), uint8(f.item)}
}

func (h nameHint) mayBeNamedBy(query *title) bool {
	return h.literal == uint8(query.literal) || h.id == uint8(query.literal) || h.spelt == uint8(query.spelt) || h.stems == uint8(query.stems)
}
