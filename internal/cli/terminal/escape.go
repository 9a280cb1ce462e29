// Package terminal prints text that strangers wrote: it escapes what a terminal
// would obey, and lays out tables by the width that text takes on screen.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/skillnode/skillnode/internal/base/escape"
)

// Line returns s as one line, with no control characters.
func Line(s string) string { return escape.Line(s) }

// Message is Line for text that may have several lines. It indents all but the
// first, so that none can pass for a message of its own.
func Message(s string) string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n  ")
}

// Text is Line for a document, which keeps its tabs and its line breaks, each as one newline.
func Text(s string) string {
	var b strings.Builder
	s = strings.ReplaceAll(s, "\r\n", "\n")
	for {
		i := strings.IndexAny(s, "\n\t")
		if i < 0 {
			b.WriteString(Line(s))
			return b.String()
		}
		b.WriteString(Line(s[:i]))
		b.WriteByte(s[i])
		s = s[i+1:]
	}
}

// JSONWriter returns a writer that escapes the control characters which JSON
// allows raw in a string. The value stays the same. No Write may end inside a character.
func JSONWriter(w io.Writer) io.Writer { return jsonWriter{w} }

type jsonWriter struct{ w io.Writer }

func (j jsonWriter) Write(p []byte) (int, error) {
	escaped := make([]byte, 0, len(p))
	for _, r := range string(p) {
		if r >= ' ' && escape.IsControl(r) { // an encoder has escaped C0 in strings; the rest is layout
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	if _, err := j.w.Write(escaped); err != nil {
		return 0, err
	}
	return len(p), nil
}
