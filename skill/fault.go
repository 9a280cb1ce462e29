package skill

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A stranger's document must not buy a report much larger than a screen.
const (
	maxFaults     = 100
	maxValueRunes = 80
)

// Fault is one thing that is wrong with a document.
type Fault struct {
	Path     string `json:"path"`     // a JSON Pointer; empty for the document as a whole
	Message  string `json:"message"`  // what is wrong, the value and the fix
	Expected string `json:"expected"` // what would be valid
	Actual   string `json:"actual"`   // what is there, clipped
}

// String returns the path and the message on one line that is safe to print.
func (f Fault) String() string {
	if f.Path == "" {
		return f.Message
	}
	quoted := strconv.Quote(f.Path)
	return quoted[1:len(quoted)-1] + ": " + f.Message
}

// ValidationError lists what is wrong with a document.
type ValidationError struct {
	Faults []Fault

	cause error
}

// invalid bounds a report, and says so where it leaves faults out.
func invalid(cause error, faults ...Fault) *ValidationError {
	if len(faults) > maxFaults {
		faults = append(faults[:maxFaults:maxFaults], Fault{
			Message:  fmt.Sprintf("checking stopped after %d faults; fix these and check again", maxFaults),
			Expected: "no faults",
			Actual:   "more faults",
		})
	}
	return &ValidationError{Faults: faults, cause: cause}
}

// Error spells out the first few faults and counts the rest.
func (e *ValidationError) Error() string {
	const shown = 5
	var parts []string
	for _, f := range e.Faults[:min(shown, len(e.Faults))] {
		parts = append(parts, f.String())
	}
	if rest := len(e.Faults) - shown; rest > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(parts, "; ")
}

// Unwrap returns ErrVersionIncompatible or ErrTooLarge where one applies.
func (e *ValidationError) Unwrap() error { return e.cause }

// clip shortens a value for a message.
func clip(s string) string {
	if utf8.RuneCountInString(s) <= maxValueRunes {
		return s
	}
	return fmt.Sprintf("%.*s…", maxValueRunes, s)
}

// pointer spells a place for a Fault, with overlong member names clipped.
func pointer(at jsontext.Pointer) string {
	var clipped jsontext.Pointer
	for name := range at.Tokens() {
		clipped = clipped.AppendToken(clip(name))
	}
	return string(clipped)
}
