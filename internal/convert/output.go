package convert

import (
	"regexp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/base/plain"
)

// maxOutput is how much of a command's output a message has. Node.js prints its stack after the cause.
const maxOutput = 800

var (
	colour     = regexp.MustCompile(`\x1b\[[\d;]*m`)
	outputWord = regexp.MustCompile(`[^\s"'(),;]+`)
	// errorName matches the likes of ModuleNotFoundError, which are too long to be plain.
	errorName = regexp.MustCompile(`^([a-z.]+\.)?([A-Z][a-z]+)+(Error|Exception):?$`)
)

// CleanOutput returns the end of what the target's command wrote, on one line. The command may have secrets of its own,
// or encode those that it was given, so this also hides what the text itself marks as one, and every word that is not plain.
func (s *Source) CleanOutput(text string, inherited []string) string {
	text = colour.ReplaceAllString(text, "")
	known := s.secrets.with(nil)
	known.addInherited(inherited)
	short := known.short // before the text adds the words that follow "key" and "token"
	known.addEmbedded("its output", text)
	text = outputWord.ReplaceAllStringFunc(known.hideKnown(text), func(word string) string {
		isShort := slices.ContainsFunc(strings.FieldsFunc(word, isSeparator), func(part string) bool { return slices.Contains(short, part) })
		if isShort || isOdd(word) && !errorName.MatchString(word) {
			return plain.Hidden
		}
		return word
	})
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[max(0, len(text)-maxOutput):], "")
}

func isSeparator(r rune) bool { return strings.ContainsRune("=:/@[]{}<>.", r) }
