package search

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// term is a word as documents spell it. Stems only group terms and have no postings: a prefix
// must match what a document itself says, or a private spelling could lead to a public skill.
type term struct {
	text string
	postings
}

type dictionary struct {
	byText    map[string]*term
	inOrder   *btree.BTreeG[*term]
	inflected map[string][]*term // by stem, for the terms that differ from theirs
}

func newDictionary() dictionary {
	less := func(a, b *term) bool { return a.text < b.text }
	return dictionary{
		byText:    map[string]*term{},
		inOrder:   btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}),
		inflected: map[string][]*term{},
	}
}

// term returns the term for a word, entering it if it is new.
func (d *dictionary) term(text string) *term {
	t := d.byText[text]
	if t == nil {
		t = &term{text: strings.Clone(text)} // it may outlive the document
		d.byText[t.text] = t
		d.inOrder.Set(t)
		if root := stem(t.text); root != t.text {
			d.inflected[root] = append(d.inflected[root], t)
		}
	}
	return t
}

func (d *dictionary) remove(t *term) {
	delete(d.byText, t.text)
	d.inOrder.Delete(t)
	root := stem(t.text)
	if rest := slices.DeleteFunc(d.inflected[root], func(other *term) bool { return other == t }); len(rest) > 0 {
		d.inflected[root] = rest
	} else {
		delete(d.inflected, root)
	}
}

// forms returns the terms that have a stem. They are sorted, since the order in which their
// scores are added up decides how the sum is rounded.
func (d *dictionary) forms(root string) []*term {
	forms := slices.Clone(d.inflected[root])
	if t := d.byText[root]; t != nil && stem(root) == root {
		forms = append(forms, t)
	}
	slices.SortFunc(forms, func(a, b *term) int { return strings.Compare(a.text, b.text) })
	return forms
}

// completions calls visit for each term that starts with prefix.
func (d *dictionary) completions(prefix string, visit func(*term)) {
	d.inOrder.Ascend(&term{text: prefix}, func(t *term) bool {
		if !strings.HasPrefix(t.text, prefix) {
			return false
		}
		visit(t)
		return true
	})
}
