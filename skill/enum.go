package skill

import (
	"fmt"
	"slices"
	"strings"
)

// Type is a capability type: the kind of thing that a skill is.
type Type string

// The capability types.
const (
	Plugin    Type = "plugin"    // an embeddable module
	API       Type = "api"       // a remote service
	Knowledge Type = "knowledge" // a data source
	Task      Type = "task"      // work done by a person or an agent
)

// Types returns every capability type, in the protocol's order.
func Types() []Type { return []Type{Plugin, API, Knowledge, Task} }

// ParseType returns the type spelled s, or an error that names the valid ones.
func ParseType(s string) (Type, error) { return parseEnum("capability type", s, Types()) }

// Access says who may see a skill and who may call it.
type Access string

// The access levels.
const (
	Public     Access = "public"     // listed to all, callable by all
	Restricted Access = "restricted" // listed to all, callable with credentials
	Private    Access = "private"    // without credentials, nothing reveals that it exists
)

// ParseAccess returns the level spelled s, or an error that names the valid ones.
func ParseAccess(s string) (Access, error) {
	return parseEnum("access level", s, []Access{Public, Restricted, Private})
}

// Listed reports whether a caller with or without credentials may learn that
// the skill exists. A value that is no access level counts as private.
func (a Access) Listed(credentials bool) bool {
	return credentials || a == Public || a == Restricted
}

// Edition is one of the protocol's two sets of rules.
type Edition string

// The editions, named by the protocol version that introduced each.
const (
	BaseEdition   Edition = "1.0.0" // allows unknown members
	SignedEdition Edition = "1.0"   // later and stricter, with proofs
)

// ParseEdition returns the edition spelled s, or an error that names the valid ones.
func ParseEdition(s string) (Edition, error) {
	return parseEnum("edition", s, []Edition{BaseEdition, SignedEdition})
}

func parseEnum[T ~string](what, s string, valid []T) (T, error) {
	if i := slices.Index(valid, T(s)); i >= 0 {
		return valid[i], nil
	}
	return "", fmt.Errorf("unknown %s %q: use %s", what, clip(s), alternatives(valid))
}

// alternatives lists values as a sentence would: "a, b or c".
func alternatives[T any](values []T) string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = fmt.Sprint(v)
	}
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
