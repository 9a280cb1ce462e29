package skill

import (
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ValidateID returns a *ValidationError unless id can name a skill.
func ValidateID(id string) error {
	if isID(id) {
		return nil
	}
	return invalid(nil, wrongValue("/id", baseRules().entry.Properties["id"], id))
}

// ValidateEntry holds an entry and its tags to the rules of an index in
// BaseEdition, except that DescriptorURL may be empty. Its error is a
// *ValidationError.
func ValidateEntry(e Entry, tags []string) error {
	if size := entrySize(e, tags); size > MaxEntrySize {
		return entryTooLarge("", size)
	}
	if !allUTF8(e.ID, e.Name, e.Description, e.DescriptorURL) || !allUTF8(tags...) {
		return invalid(nil, Fault{
			Message:  fmt.Sprintf("the entry %q holds bytes that are not UTF-8; convert its text", clip(e.ID)),
			Expected: "UTF-8 text",
			Actual:   "other bytes",
		})
	}
	if isValidEntry(e) {
		return nil
	}
	return invalid(nil, entryFaults(e)...)
}

// isValidEntry is the schema's verdict at a fraction of its cost, for the
// many entries that peers send. A property test holds the two together.
func isValidEntry(e Entry) bool {
	return isID(e.ID) && isSemVer(e.Version) &&
		slices.Contains(Types(), e.CapabilityType) &&
		(e.Access == Private || e.Access.Listed(false)) &&
		(e.DescriptorURL == "" || isHTTPURL(e.DescriptorURL))
}

func entryFaults(e Entry) []Fault {
	if e.DescriptorURL == "" {
		e.DescriptorURL = "https://example.com"
	}
	text, _ := json.Marshal(e, jsontext.AllowInvalidUTF8(true)) // strings alone cannot fail
	v := newValidator(text)
	v.check(baseRules().entry)
	return v.faults
}

func allUTF8(texts ...string) bool {
	return !slices.ContainsFunc(texts, func(s string) bool { return !utf8.ValidString(s) })
}

// entrySize is what MaxEntrySize limits. A tag also counts its quotes and
// comma, or empty ones would be free.
func entrySize(e Entry, tags []string) int {
	size := len(e.ID) + len(e.Name) + len(e.CapabilityType) + len(e.Description) +
		len(e.DescriptorURL) + len(e.Access) + len(e.Version)
	for _, tag := range tags {
		size += len(tag) + len(`"",`)
	}
	return size
}

func entryTooLarge(path string, size int) *ValidationError {
	return tooLarge(path, "entry (name, description, tags and the like)", int64(size), MaxEntrySize)
}

var majorVersion = regexp.MustCompile(`-v\d+$`)

// Lineage returns what the ids of a skill's major versions share: the id without an ending such as -v2.
func Lineage(id string) string { return majorVersion.ReplaceAllString(id, "") }
