package skill

import (
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// Parse reads a descriptor or an index, and holds it to the edition that it
// names. Its error is a *ValidationError.
func Parse(data []byte) (Document, error) { return ParseIn("", data) }

// ParseIn is Parse for a reader that speaks only one edition, and so refuses a
// document that names the other. The empty edition accepts both.
func ParseIn(edition Edition, data []byte) (Document, error) {
	text, o, err := wellFormed(data)
	if err != nil {
		return nil, err
	}
	if edition == "" {
		edition = o.protocol.Edition()
	}
	if o.isIndex() {
		return parseIndex(text, edition)
	}
	return parseDescriptor(text, edition)
}

// ParseDescriptor is Parse for data that must be a descriptor.
func ParseDescriptor(data []byte) (*Descriptor, error) {
	text, o, err := wellFormed(data)
	if err != nil {
		return nil, err
	}
	if o.isIndex() {
		return nil, wrongKind("a Skill Descriptor", "a Skill Index")
	}
	doc, err := parseDescriptor(text, o.protocol.Edition())
	d, _ := doc.(*Descriptor)
	return d, err
}

// ParseIndex is Parse for data that must be an index.
func ParseIndex(data []byte) (*Index, error) {
	text, o, err := wellFormed(data)
	if err != nil {
		return nil, err
	}
	if o.describesASkill && !o.listsSkills {
		return nil, wrongKind("a Skill Index", "a Skill Descriptor")
	}
	doc, err := parseIndex(text, o.protocol.Edition())
	x, _ := doc.(*Index)
	return x, err
}

var laterMajor = regexp.MustCompile(`^([2-9]|[1-9][0-9]+)(\.|$)`)

// wellFormed makes the checks that come before any schema, and returns compact JSON.
func wellFormed(data []byte) ([]byte, outline, error) {
	text, o, err := compactObject(data)
	if version := clip(o.protocol.Version); err == nil && laterMajor.MatchString(o.protocol.Version) {
		return nil, o, invalid(ErrVersionIncompatible, Fault{
			Path:     "/protocol/version",
			Message:  fmt.Sprintf(`protocol version %q is incompatible with major version 1; use "1.0.0" or "1.0"`, version),
			Expected: "major version 1",
			Actual:   version,
		})
	}
	return text, o, err
}

// compactObject reads one JSON object, as people save it.
func compactObject(data []byte) ([]byte, outline, error) {
	if len(data) > MaxFileSize {
		return nil, outline{}, tooLarge("", "document", int64(len(data)), MaxFileSize)
	}
	text, err := Text(data)
	if err != nil {
		return nil, outline{}, err
	}
	o, err := survey(text)
	if err != nil {
		return nil, o, err
	}
	compact, err := jsontext.AppendFormat(nil, text, jsontext.AllowDuplicateNames(true)) // survey found none
	if err != nil {
		return nil, o, explainSyntax(text, err)
	}
	return compact, o, nil
}

func parseDescriptor(text []byte, edition Edition) (Document, error) {
	if len(text) > MaxDescriptorSize {
		return nil, tooLarge("", "descriptor", int64(len(text)), MaxDescriptorSize)
	}
	v := newValidator(text)
	v.check(edition.rules().descriptor)
	if len(v.faults) > 0 {
		return nil, invalid(nil, v.faults...)
	}
	d, err := decodeDescriptor(text)
	if err != nil {
		return nil, err
	}
	if size := entrySize(d.Entry(), d.Tags); size > MaxEntrySize {
		return nil, entryTooLarge("/description", size)
	}
	return d, nil
}

func parseIndex(text []byte, edition Edition) (Document, error) {
	v := newValidator(text)
	firstUse := map[string]int{}
	position := 0
	v.onItem = func(item any) {
		entry, _ := item.(map[string]any)
		if id, ok := entry["id"].(string); ok {
			if first, repeated := firstUse[id]; repeated {
				v.faults = append(v.faults, repeatedID(id, first, position))
			} else {
				firstUse[id] = position
			}
		}
		position++
	}
	v.check(edition.rules().index)
	if len(v.faults) > 0 {
		return nil, invalid(nil, v.faults...)
	}
	x, err := decodeIndex(text)
	if err != nil {
		return nil, err
	}
	var oversized []Fault
	for i, e := range x.Skills {
		if size := entrySize(e, nil); size > MaxEntrySize {
			oversized = append(oversized, entryTooLarge(fmt.Sprintf("/skills/%d", i), size).Faults...)
		}
	}
	if len(oversized) > 0 {
		return nil, invalid(ErrTooLarge, oversized...)
	}
	return x, nil
}

func repeatedID(id string, first, again int) Fault {
	return Fault{
		Path:     "/skills",
		Message:  fmt.Sprintf("/skills/%d repeats the id %q of /skills/%d; remove one, or give it another id", again, clip(id), first),
		Expected: "unique ids",
		Actual:   clip(id),
	}
}

func wrongKind(want, got string) error {
	return invalid(nil, Fault{Message: "this is " + got + "; use " + want, Expected: want, Actual: got})
}
