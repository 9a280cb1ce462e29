package search

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Only the longest words of a query are corrected, since each takes hundreds of lookups. Which they
// are depends on the text alone, so a light node can check a match without the rest of the index.
const maxCorrectable = 12

// query is search text, cut up. Nothing in the text is syntax.
type query struct {
	terms []term          // sorted, so that word order cannot even affect rounding
	forms map[string]bool // the formOf each word

	// The last word may be half typed, unless a space or punctuation follows it.
	prefix, prefixStem string
}

// term is the words of a query that have one stem.
type term struct {
	root        string
	text        string // the first of them in alphabetical order
	kind        termKind
	correctable bool // it is taken for a mistake if no document has it
}

type termKind uint8

const (
	telling termKind = iota // any document that has it matches
	weak                    // it only adds to the score of a match, as one character of a longer run does
	filler                  // likewise, and by little
)

func parseQuery(text string) query {
	q, terms := query{forms: map[string]bool{}}, map[string]term{}
	acronyms := acronymsIn(text)
	var last word
	for w := range words(text) {
		t := term{root: stem(w.text), text: w.text}
		switch {
		case w.role == inRun:
			t.kind = weak
		case isFiller(w.text) && !acronyms[w.text]:
			t.kind = filler
		}
		if old, ok := terms[t.root]; ok {
			t.text, t.kind = min(t.text, old.text), min(t.kind, old.kind)
		}
		terms[t.root], q.forms[formOf(w.text)] = t, true
		if w.spells() {
			last = w
		}
	}
	q.terms = slices.SortedFunc(maps.Values(terms), func(a, b term) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), len(b.text)-len(a.text), strings.Compare(a.root, b.root))
	})
	for i := range min(q.count(telling), maxCorrectable) {
		q.terms[i].correctable = true
	}

	if class, _ := leadingRun(last.text); class == spaced && strings.HasSuffix(foldCase(withoutAccents(text)), last.text) {
		q.prefix, q.prefixStem = last.text, stem(last.text)
	}
	return q
}

// acronymsIn returns, in lower case, the words that stand out by their capitals: "US" is no filler.
func acronymsIn(text string) map[string]bool {
	acronyms, runs := map[string]bool{}, strings.FieldsFunc(text, func(r rune) bool { return classOf(r) != spaced })
	if len(runs) > 1 && text == strings.ToUpper(text) {
		return nil
	}
	for _, run := range runs {
		if len(run) > 1 && run == strings.ToUpper(run) {
			acronyms[strings.ToLower(run)] = true
		}
	}
	return acronyms
}

func (q query) count(kind termKind) (n int) {
	for _, t := range q.terms {
		if t.kind == kind {
			n++
		}
	}
	return n
}

// onlyFiller reports whether the query has no other words.
func (q query) onlyFiller() bool { return len(q.terms) > 0 && q.terms[0].kind == filler }
