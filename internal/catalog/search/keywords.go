package search

import "strings"

// Keywords boils text down to what it adds to a document: each word once, and no filler.
type Keywords struct {
	text strings.Builder
	seen map[string]bool
}

// NewKeywords returns an empty list that passes over the words of known.
func NewKeywords(known ...string) *Keywords {
	k := &Keywords{seen: make(map[string]bool, 64)}
	for _, text := range known {
		k.learn(text)
	}
	return k
}

// Add appends the new words of text, until the whole list would be longer than limit bytes.
func (k *Keywords) Add(text string, limit int) {
	for text != "" && k.text.Len() < limit {
		class, n := leadingRun(text)
		run, room := text[:n], limit-k.text.Len()-len(" ")
		text = text[n:]
		if class == unspaced && len(run) > room { // any part of it is as good
			run = strings.ToValidUTF8(run[:room], "")
		}
		if class != gap && len(run) <= room && k.learn(run) {
			k.text.WriteString(" " + run)
		}
	}
}

// learn reports whether text has a word that is new, and says something.
func (k *Keywords) learn(text string) (isNew bool) {
	for w := range words(text) {
		isNew = isNew || !k.seen[w.text] && !isFiller(w.text)
		k.seen[w.text] = true
	}
	return isNew
}

// String returns the words, with a space between them.
func (k *Keywords) String() string { return strings.Clone(strings.TrimSpace(k.text.String())) }
