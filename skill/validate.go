package skill

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A validator holds a document to a schema while reading it. It checks array
// items one at a time and builds nothing that the schema has no rule for, so
// a huge document costs little memory and a hopeless one is dropped early.
type validator struct {
	dec    *jsontext.Decoder
	faults []Fault
	// onItem, if set, sees each array item after the schema has.
	onItem func(item any)
}

// newValidator reads text, which must be well-formed: the validator ignores decoding errors.
func newValidator(text []byte) *validator {
	return &validator{dec: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))}
}

func (v *validator) full() bool { return len(v.faults) > maxFaults }

// check reads the next value, records its faults and returns it with its arrays emptied.
func (v *validator) check(s *jsonschema.Schema) any {
	value := v.read(s)
	var failure *jsonschema.ValidationError
	if !v.full() && errors.As(s.Validate(value), &failure) {
		faults := explain(failure, s, value, v.dec.StackPointer())
		slices.SortFunc(faults, func(a, b Fault) int { return strings.Compare(a.Path, b.Path) })
		v.faults = append(v.faults, slices.Compact(faults)...)
	}
	return value
}

func (v *validator) read(s *jsonschema.Schema) any {
	kind := v.dec.PeekKind()
	switch {
	case s == nil || s.Bool != nil:
		_ = v.dec.SkipValue()
		return nil
	case kind == '{' && s.AdditionalProperties != nil:
		return v.readObject(s)
	case kind == '{':
		_ = v.dec.SkipValue()
		return map[string]any{}
	case kind == '[':
		v.checkItems(s.Items2020)
		return []any{}
	}
	token := v.token()
	switch kind {
	case '"':
		return token.String()
	case '0':
		return number(token)
	case 't', 'f':
		return token.Bool()
	}
	return nil
}

func (v *validator) token() jsontext.Token {
	token, _ := v.dec.ReadToken()
	return token
}

func (v *validator) checkItems(s *jsonschema.Schema) {
	v.token()
	for v.dec.PeekKind() != ']' {
		if s == nil || v.full() {
			_ = v.dec.SkipValue()
			continue
		}
		item := v.check(s)
		if v.onItem != nil {
			v.onItem(item)
		}
	}
	v.token()
}

func (v *validator) readObject(s *jsonschema.Schema) map[string]any {
	object := make(map[string]any, len(s.Properties))
	misspelled := map[string]string{} // by the name that was meant
	v.token()
	for v.dec.PeekKind() != '}' {
		name := v.token().String()
		if meant := lookalike(s, name); meant != "" {
			misspelled[meant] = name
		}
		member := memberSchema(s, name)
		value := v.read(member)
		// Past the known members and enough unknown ones to fill a report, more tell nothing.
		if s.Properties == nil || s.Properties[name] != nil || len(object) <= len(s.Properties)+maxFaults {
			object[name] = value
		}
	}
	v.token()
	v.reportMisspelled(s, object, misspelled)
	return object
}

// lookalike returns the member that name would be but for case, hyphens, underscores and blanks.
func lookalike(s *jsonschema.Schema, name string) string {
	if s.Properties[name] != nil {
		return ""
	}
	bare := withoutSeparators(name)
	for known := range s.Properties {
		if strings.EqualFold(bare, withoutSeparators(known)) {
			return known
		}
	}
	return ""
}

func withoutSeparators(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_- ", r) {
			return -1
		}
		return r
	}, name)
}

// reportMisspelled refuses a lookalike that stands in for a required member.
// One that differs only in case is always refused, even where unknown members
// are allowed, because many JSON readers would take it for the real one.
func (v *validator) reportMisspelled(s *jsonschema.Schema, object map[string]any, misspelled map[string]string) {
	for _, meant := range slices.Sorted(maps.Keys(misspelled)) {
		name := misspelled[meant]
		_, present := object[meant]
		if !strings.EqualFold(name, meant) && (present || !slices.Contains(s.Required, meant)) {
			continue
		}
		fix := "rename it to"
		if present {
			fix = "remove it and keep"
		}
		delete(object, name)
		v.faults = append(v.faults, Fault{
			Path:     pointer(v.dec.StackPointer().AppendToken(name)),
			Message:  fmt.Sprintf("the member %q is misspelled (names are case-exact); %s %q", clip(name), fix, meant),
			Expected: meant,
			Actual:   clip(name),
		})
	}
}
