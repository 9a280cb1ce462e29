package skill

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// explain puts into words why value, found at the given place, fails its schema.
func explain(failure *jsonschema.ValidationError, s *jsonschema.Schema, value any, at jsontext.Pointer) []Fault {
	var faults []Fault
	if len(failure.Causes) > 0 {
		for _, cause := range failure.Causes {
			faults = append(faults, explain(cause, s, value, at)...)
		}
		return faults
	}
	for _, name := range failure.InstanceLocation {
		object, _ := value.(map[string]any)
		s, value, at = memberSchema(s, name), object[name], at.AppendToken(name)
	}
	switch k := failure.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range k.Missing {
			want := expectation(s.Properties[name])
			faults = append(faults, Fault{
				Path:     pointer(at.AppendToken(name)),
				Message:  fmt.Sprintf("the member %q is missing; add it: %s", name, want),
				Expected: want,
				Actual:   "nothing",
			})
		}
		return faults
	case *kind.FalseSchema:
		name := clip(at.LastToken())
		return []Fault{{
			Path:     pointer(at),
			Message:  fmt.Sprintf(`edition 1.0 has no member %q here; remove it, or set protocol.version to "1.0.0"`, name),
			Expected: "no such member",
			Actual:   name,
		}}
	}
	return []Fault{wrongValue(at, s, value)}
}

func wrongValue(at jsontext.Pointer, s *jsonschema.Schema, value any) Fault {
	want, got := expectation(s), describe(value)
	message := got + " is not valid; use " + want
	switch value := value.(type) {
	case nil:
		message += ", or leave out a member that is optional"
	case float64, bool:
		if s.Types != nil && s.Types.ToStrings()[0] == "string" {
			message += " (in double quotes)"
		}
	case string:
		if s.Types != nil && strings.Contains("number integer boolean", s.Types.ToStrings()[0]) {
			message += " (without quotes)"
		}
		return Fault{Path: pointer(at), Message: message, Expected: want, Actual: clip(value)}
	}
	return Fault{Path: pointer(at), Message: message, Expected: want, Actual: got}
}

// expectation says what a schema accepts.
func expectation(s *jsonschema.Schema) string {
	switch {
	case s.Enum != nil:
		return alternatives(s.Enum.Values)
	case s.Description == "" && len(s.Required) > 0:
		return "an object with " + strings.Join(s.Required, ", ")
	}
	return cmp.Or(s.Description, "a string")
}

func describe(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(clip(value))
	case map[string]any:
		return "an object"
	case []any:
		return "an array"
	}
	return fmt.Sprint(value)
}
