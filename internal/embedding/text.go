package embedding

import (
	"strings"
	"unicode"
)

// maxText is about 250 tokens of English, which is what small models were trained on. Where it is
// more tokens than an API takes, half of it is tried: no token is shorter than a byte, and 512 is the usual least.
const maxText = 1000

// Text returns what is sent for a skill: its name as words, and its description.
func Text(name, description string) string {
	var words strings.Builder
	previous := ' '
	for _, r := range name {
		if r == '_' || r == '-' {
			r = ' '
		}
		if unicode.IsLower(previous) && unicode.IsUpper(r) {
			words.WriteByte(' ')
		}
		words.WriteRune(r)
		previous = r
	}
	return cut(words.String()+": "+cut(description, maxText), maxText)
}

// cut returns at most size bytes from the start of text, in whole characters.
func cut(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}
