// Package plain tells what a person chose as a name or a setting from what may be a token.
//
// Short words, small numbers, v1 and us-east-1 are plain. Whatever reads as drawn by lot is odd.
// So is the occasional real name, which is the safe way to be wrong.
package plain

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Hidden stands in a message where a secret was.
const Hidden = "…"

const (
	maxAcronym = 5 // as in k8s and neo4j
	maxWord    = 16
	maxDigits  = 10 // in all of a name, which leaves room for a date and a version
)

// follows has, for each letter, those that commonly come after it in English and in technical names.
// It holds under half of all pairs, so a random word soon has two others.
var follows = [26]string{
	"bcdfgiklmnprstuvwy", "aeilorsu", "acehikloprstuy", "abdegilorsu", "abcdefghilmnopqrstuvwxy", "aefilortuy",
	"aeghilnorsu", "aeiortuy", "abcdefgklmnoprstvxz", "eosu", "aeilosu", "adeilostuy", "abceimopsu",
	"acdefgiknostuvy", "abcdfgijklmnoprstuvwx", "aehiloprstuy", "lu", "abcdefgiklmnoprstuvy", "acefhiklmnopqstuwy",
	"aceghilmoprstuy", "abcdegilmnprst", "aeio", "aehilnors", "ceipt", "aeilmnpst", "ae",
}

var (
	versionOrSize = regexp.MustCompile(`^(v\d\d?(alpha|beta)\d?|\d{2,4}x\d{2,4})$`)
	digits        = regexp.MustCompile(`\d+`)
)

// Is reports whether all of text is plainly names and settings.
func Is(text string) bool {
	for range Odd(text) {
		return false
	}
	return true
}

// Odd yields the words of text that are not plain, and each name that is odd only as a whole, such as k7x2-m9q4.
func Odd(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range strings.FieldsFuncSeq(text, endsName) {
			for _, word := range oddIn(name) {
				if !yield(word) {
					return
				}
			}
		}
	}
}

// Hide returns a message without the names in it that are not plain.
func Hide(message string) string {
	for name := range strings.FieldsFuncSeq(message, endsName) {
		if oddIn(name) != nil {
			message = strings.Replace(message, name, Hidden, 1)
		}
	}
	return message
}

// HideIn returns an error that wraps err, and whose message has been through Hide.
func HideIn(err error) error { return hiddenError{err} }

type hiddenError struct{ cause error }

func (e hiddenError) Error() string { return Hide(e.cause.Error()) }
func (e hiddenError) Unwrap() error { return e.cause }

// A name is words that hyphens or underscores join. Tokens are ASCII, so any other letter ends one.
func endsName(r rune) bool { return endsWord(r) && r != '-' && r != '_' }
func endsWord(r rune) bool { return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func oddIn(name string) (odd []string) {
	acronyms, digitCount, mixed := 0, 0, false
	for word := range strings.FieldsFuncSeq(name, endsWord) {
		switch {
		case reads(word):
		case len(word) > maxAcronym:
			odd = append(odd, word)
		case word == strings.ToLower(word) || word == strings.ToUpper(word):
			acronyms++
		default:
			mixed = true
		}
	}
	for _, r := range name {
		if unicode.IsDigit(r) {
			digitCount++
		}
	}
	if odd == nil && len(name) > maxAcronym && (mixed || acronyms > 1 || digitCount > maxDigits) {
		return []string{name}
	}
	return odd
}

// reads reports whether a word is short, has only small numbers, and has at most one pair of characters that is rare.
func reads(word string) bool {
	if len(word) > maxWord {
		return false
	}
	rare := 0
	for i := 1; i < len(word); i++ {
		if !isCommonPair(word[i-1:]) {
			rare++
		}
	}
	if !strings.ContainsAny(word, "0123456789") {
		return rare <= 1
	}
	number := digits.FindString(word)
	if number == word {
		return isSetting(number)
	}
	return rare <= 1 && len(number) <= 3 || versionOrSize.MatchString(word)
}

// isCommonPair judges the first two characters of text. A capital may start a word inside another, as in readOnly.
func isCommonPair(text string) bool {
	a, b := rune(text[0]), rune(text[1])
	switch {
	case unicode.IsDigit(a) || unicode.IsDigit(b):
		return unicode.IsDigit(a) && unicode.IsDigit(b)
	case unicode.IsLower(a) && unicode.IsUpper(b):
		return len(text) >= 4 && unicode.IsLower(rune(text[2])) && unicode.IsLower(rune(text[3]))
	}
	return strings.ContainsRune(follows[unicode.ToLower(a)-'a'], unicode.ToLower(b))
}

// isSetting reports whether a number is small, is round as times and sizes are, or is a date.
func isSetting(number string) bool {
	n, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return false
	}
	date, err := time.Parse("20060102", number)
	return len(number) <= 6 || n%1000 == 0 || n%1024 == 0 || err == nil && date.Year()/100 == 20
}
