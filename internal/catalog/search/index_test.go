package search

import (
	"fmt"
	"strings"
	"testing"
)

func TestEditsDoNotPileUpWords(t *testing.T) {
	const short, long = 1000, 200
	ix := New[int](func(a, b int) int { return a - b })
	for key := range short {
		ix.Put(key, Document{Name: "short"}, Views{true}, key)
	}
	for edit := range 100 {
		var text strings.Builder
		for i := range long {
			fmt.Fprintf(&text, "w%dx%dtests ", edit, i)
		}
		ix.Put(-1, Document{Description: text.String(), Labels: []string{fmt.Sprint(edit)}}, Views{true}, -1)
	}
	for part, size := range map[string]int{
		"words and stems": len(keysOf(&ix.words.spellings.keys, "")),
		"labels":          len(keysOf(&ix.labels.keys, "")) * long,
	} {
		if size > 2*short {
			t.Errorf("the index still has %d %s", size, part)
		}
	}
}
