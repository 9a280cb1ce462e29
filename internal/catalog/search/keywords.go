package search

import "strings"

// Keywords boils text down to each of its words once, and no filler. The zero value is empty.
type Keywords struct {
	text strings.Builder
	seen map[string]bool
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
	if k.seen == nil {
		k.seen = make(map[string]bool, 64)
	}
	for w := range words(text) {
		isNew = isNew || !k.seen[w.text] && !isFiller(w.text)
		k.seen[w.text] = true
	}
	return isNew
}

// String returns the words, with a space between them.
func (k *Keywords) String() string { return strings.Clone(strings.TrimSpace(k.text.String())) }
