package skill

import (
	"cmp"
	"fmt"
	"slices"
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
	optional := false
	for _, name := range failure.InstanceLocation {
		optional = !slices.Contains(s.Required, name)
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
	fault := wrongValue(at, s, value)
	if value == nil && optional {
		fault.Message += ", or leave the member out"
	}
	return []Fault{fault}
}

func wrongValue(at jsontext.Pointer, s *jsonschema.Schema, value any) Fault {
	want, got := expectation(s), describe(value)
	message := got + " is not valid; use " + want
	switch value := value.(type) {
	case float64, bool:
		if hasType(s, "string") {
			message += " (in double quotes)"
		}
	case string:
		if hasType(s, "number", "integer", "boolean") {
			message += " (without quotes)"
		}
		return Fault{Path: pointer(at), Message: message, Expected: want, Actual: clip(value)}
	}
	return Fault{Path: pointer(at), Message: message, Expected: want, Actual: got}
}

func hasType(s *jsonschema.Schema, types ...string) bool {
	return s.Types != nil && slices.Contains(types, s.Types.ToStrings()[0])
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
