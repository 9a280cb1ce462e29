package search

import (
	"maps"
	"slices"
	"strings"
)

// query is search text, cut up. Nothing in the text is syntax.
type query struct {
	// A document matches if it has any of the needed stems. The others only add to its score.
	// Both are sorted, so that word order cannot even affect rounding.
	needed, others []string

	forms map[string]bool // the formOf each word

	// The last word may be half typed, unless a space or punctuation follows it.
	prefix, prefixStem string
}

func parseQuery(text string) query {
	q := query{forms: map[string]bool{}}
	needed, others := map[string]bool{}, map[string]bool{}
	var last word
	for w := range words(text) {
		if w.role == inRun || isFiller(w.text) {
			others[stem(w.text)] = true
		} else {
			needed[stem(w.text)] = true
		}
		q.forms[formOf(w.text)] = true
		if w.spells() {
			last = w
		}
	}
	if len(needed) == 0 {
		needed, others = others, nil
	}
	maps.DeleteFunc(others, func(root string, _ bool) bool { return needed[root] })
	q.needed, q.others = slices.Sorted(maps.Keys(needed)), slices.Sorted(maps.Keys(others))

	if class, _ := leadingRun(last.text); class == spaced && strings.HasSuffix(foldCase(withoutAccents(text)), last.text) {
		q.prefix, q.prefixStem = last.text, stem(last.text)
	}
	return q
}
