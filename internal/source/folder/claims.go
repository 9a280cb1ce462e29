package folder

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

const (
	quotes = `"'“”‘’`
	blanks = " \t\r\n\u00a0"
	// maxSpelledID has room for an id written wholly in escaped surrogate pairs.
	maxSpelledID = skill.MaxIDLength*len(`\ud83d\ude00`) + len(`""`)
)

// claimedIDs finds the value of every member named id in text that need not be
// JSON. It errs towards finding too many, since those are only held back.
func claimedIDs(text []byte) []string {
	var ids []string
	for {
		before, after, found := bytes.Cut(text, []byte(":"))
		if !found {
			slices.Sort(ids)
			return slices.Compact(ids)
		}
		text = after
		if !endsWithID(bytes.TrimRight(before, quotes+blanks)) {
			continue
		}
		if id := leadingString(bytes.TrimLeft(after, blanks)); id != "" && skill.ValidateID(id) == nil {
			ids = append(ids, id)
		}
	}
}

func endsWithID(text []byte) bool {
	start := len(text) - len("id")
	if start < 0 || !bytes.EqualFold(text[start:], []byte("id")) {
		return false
	}
	previous, _ := utf8.DecodeLastRune(text[:start])
	return previous != '_' && !unicode.IsLetter(previous)
}

// leadingString returns the string that text begins with, in JSON's quotes or any others.
func leadingString(text []byte) string {
	first, width := utf8.DecodeRune(text)
	if !strings.ContainsRune(quotes, first) {
		return ""
	}
	text = text[:min(len(text), maxSpelledID)]
	if token, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadToken(); err == nil {
		return token.String()
	}
	if end := bytes.IndexAny(text[width:], quotes); end >= 0 {
		return string(text[width : width+end])
	}
	return ""
}
