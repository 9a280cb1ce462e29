package search

import (
	"iter"
	"slices"
	"strings"
)

// Which mistakes are looked for, by the letters in the word. A short word is a small step from many others.
const (
	minForSlip   = 2 // a letter dropped, or two swapped
	minToMatch   = 4 // a guess at a shorter word only adds to the score of a match
	minForChange = 5 // a letter added, or a wrong one
	maxForTypo   = 24
)

var alphabets = [...]string{"abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшщъыьэюяєіґ", "αβγδεζηθικλμνξοπρστυφχψω"}

// corrections yields what may have been meant by a word that has one mistake. Some come twice.
func corrections(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		letters := []rune(text)
		i := slices.IndexFunc(alphabets[:], func(alphabet string) bool { return strings.Trim(text, alphabet) == "" })
		if i < 0 || len(letters) < minForSlip || len(letters) > maxForTypo {
			return
		}
		replace := func(at, count int, with ...rune) bool {
			return at+count > len(letters) || yield(string(slices.Concat(letters[:at], with, letters[at+count:])))
		}
		changes := len(letters) >= minForChange
		for at := range len(letters) + 1 {
			if at+1 < len(letters) && !replace(at, 2, letters[at+1], letters[at]) || changes && !replace(at, 1) {
				return
			}
			for _, letter := range alphabets[i] {
				if !replace(at, 0, letter) || changes && !replace(at, 1, letter) {
					return
				}
			}
		}
	}
}
