package search

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// word is a unit of text that can be looked up, without case or accents.
type word struct {
	text string
	role role
}

type role uint8

const (
	plain    role = iota // a word, a part of a compound, or a character that stands alone
	inRun                // one character of a longer run that is written without spaces
	pair                 // two neighbours in such a run
	compound             // the whole of getWeather, after its parts
)

// spells reports whether the word is one of those that, end to end, spell the text once.
func (w word) spells() bool { return w.role == plain || w.role == inRun }

// words cuts text up. Documents and queries are cut alike.
func words(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		rest, found := withoutAccents(text), false
		for rest != "" {
			class, n := leadingRun(rest)
			run := rest[:n]
			rest = rest[n:]
			if class == gap {
				continue
			}
			found = true
			if class == spaced && !splitCompound(run, yield) || class != spaced && !splitRun(run, yield) {
				return
			}
		}
		if trimmed := strings.TrimSpace(text); !found && trimmed != "" {
			yield(word{trimmed, plain}) // even a skill named "+" can be found
		}
	}
}

type class uint8

const (
	gap      class = iota // spaces and punctuation
	spaced                // letters and digits of scripts that mark where words end
	unspaced              // those of scripts that do not, and of Korean, which joins particles on
	symbol                // emoji and the like
)

func classOf(r rune) class {
	switch {
	case r < utf8.RuneSelf:
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return spaced
		}
		return gap
	case unicode.Is(unicode.So, r):
		return symbol
	case !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
		return gap
	case r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return unspaced
	}
	return spaced
}

// leadingRun returns the class of the first character, and for how many bytes that class lasts.
func leadingRun(s string) (class, int) {
	r, size := utf8.DecodeRuneInString(s)
	first := classOf(r)
	if first == symbol {
		return first, size
	}
	for i, r := range s {
		if classOf(r) != first {
			return first, i
		}
	}
	return first, len(s)
}

// splitRun yields each character and each pair of neighbours, which needs no dictionary.
func splitRun(run string, yield func(word) bool) bool {
	previous := 0
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		if i == 0 && end == len(run) {
			return yield(word{run, plain})
		}
		if !yield(word{run[i:end], inRun}) || i > 0 && !yield(word{run[previous:end], pair}) {
			return false
		}
		previous = i
	}
	return true
}

// splitCompound yields the parts of a camel-case word and then the whole, so that GitHub is
// found as "github" and getWeather as "weather".
func splitCompound(run string, yield func(word) bool) bool {
	start, previous := 0, rune(0)
	for i, r := range run {
		if i > 0 && unicode.IsUpper(r) && startsPart(previous, run[i+utf8.RuneLen(r):]) {
			if !yield(word{foldCase(run[start:i]), plain}) {
				return false
			}
			start = i
		}
		previous = r
	}
	return yield(word{foldCase(run[start:]), plain}) && (start == 0 || yield(word{foldCase(run), compound}))
}

// startsPart reports whether a capital starts a new part, given what stands on either side.
// The S in HTTPServer does; the I in APIs does not.
func startsPart(before rune, after string) bool {
	if unicode.IsLower(before) {
		return true
	}
	next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(after, "s"))
	return unicode.IsLower(next)
}

func foldCase(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return strings.Map(withoutStroke, cases.Fold().String(s))
}

// withoutStroke covers the accented letters that Unicode does not decompose.
func withoutStroke(r rune) rune {
	switch r {
	case 'ø':
		return 'o'
	case 'ł':
		return 'l'
	case 'đ':
		return 'd'
	case 'ı':
		return 'i'
	}
	return r
}

// withoutAccents also turns full-width letters and ligatures into plain ones. A few ligatures
// stand for whole phrases. No prose grows by an eighth from them, and text that does is cut there.
func withoutAccents(s string) string {
	if isASCII(s) {
		return s
	}
	most := len(s) + len(s)/8 + 32
	s, _, _ = transform.String(runes.Remove(runes.Predicate(isIgnorable)), norm.NFKD.String(s)) // cannot fail
	s = norm.NFC.String(s)
	if len(s) > most {
		return strings.ToValidUTF8(s[:most], "")
	}
	return s
}

// isIgnorable reports whether a word is the same without r. The marks that voice kana, and the
// vowel signs of Indic scripts and Thai, are not ignorable.
func isIgnorable(r rune) bool {
	const softHyphen, lastAccent, hebrew, lastArabic = 0xAD, 0x36F, 0x590, 0x6FF
	return r == softHyphen || unicode.Is(unicode.Variation_Selector, r) ||
		(r <= lastAccent || hebrew <= r && r <= lastArabic) && unicode.Is(unicode.Mn, r)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// stem returns what the English inflections of a word have in common.
func stem(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf || classOf(r) == gap }) {
		return text
	}
	if len(text) > 2 && !strings.ContainsAny(text, "aeiouy") {
		return strings.TrimSuffix(text, "s") // Snowball keeps the plural of PDFs and SDKs
	}
	env := snowballstem.NewEnv(text)
	english.Stem(env)
	return env.Current()
}

// formOf tells apart the words of one stem, except for singular and plural: "copy" and "copies"
// are one form, "copied" and "copying" two more.
func formOf(text string) string { return strings.TrimRight(text, "eisy") }
