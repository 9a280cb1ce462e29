package embedding

import (
	"strings"
	"unicode"
)

const (
	// maxText is about 250 tokens of English, the most that small models were trained on.
	maxText = 1000
	// shortText is tried if the API refuses a text. A token is at least a byte, and nearly every model takes 512.
	shortText = 500
)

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
