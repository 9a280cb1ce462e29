package search

import (
	"iter"
	"strings"
)

// dictionary has the postings of each word as documents spell it. Stems only group words and have
// no postings: a prefix must match what a document itself says, or a private spelling could lead
// to a public skill.
type dictionary struct {
	spellings lexicon // with an inflectionNote for each word that differs from its stem
}

func (d *dictionary) add(text string, doc docNumber, count frequency) {
	if isASCII(text) && len(d.spellings.get(text)) == 0 {
		if root := stem(text); root != text {
			d.spellings.addNote(inflectionNote(root, text)) // first, so that the word can share its letters
		}
	}
	d.spellings.add(text, doc, count)
}

// inflectionNote writes a word as its stem, a space, a hyphen for each letter to take off the
// stem, and the letters to put on: "happi -y". Only letters and digits are ever inflected.
func inflectionNote(root, text string) string {
	kept := commonPrefix(root, text)
	return root + " " + strings.Repeat("-", len(root)-kept) + text[kept:]
}

func inflectedWord(note string) string {
	root, change, _ := strings.Cut(note, " ")
	return root[:len(root)-strings.Count(change, "-")] + strings.TrimLeft(change, "-")
}

// forms yields the words that have a stem. The order is fixed, since the order in which their
// scores are added up decides how the sum is rounded.
func (d *dictionary) forms(root string) iter.Seq2[string, postings] {
	return func(yield func(string, postings) bool) {
		if listed := d.spellings.get(root); len(listed) > 0 && stem(root) == root && !yield(root, listed) {
			return
		}
		for note := range d.spellings.notes(root + " ") {
			if text := inflectedWord(note); !yield(text, d.spellings.get(text)) {
				return
			}
		}
	}
}

// renumber gives each document its new number, and forgets the words that only holes had.
func (d *dictionary) renumber(numbers []docNumber) {
	var keepNotes []bool
	for note := range d.spellings.notes("") {
		keepNotes = append(keepNotes, d.spellings.get(inflectedWord(note)).anyKept(numbers))
	}
	d.spellings.renumber(numbers, keepNotes)
}
