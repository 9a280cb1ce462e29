package upstream

import (
	"path"
	"slices"
	"strings"
)

// Switches say which of a server's tools its client uses. In a name, * and ? are wildcards.
type Switches struct {
	On  []string // unless nil, the only tools
	Off []string
}

// Allow reports whether a tool is on. A name in the wrong case switches a tool off, and never on.
func (s Switches) Allow(tool string) bool {
	isOn := func(name string) bool { return Matches(name, tool) }
	isOff := func(name string) bool { return Matches(strings.ToLower(name), strings.ToLower(tool)) }
	return (s.On == nil || slices.ContainsFunc(s.On, isOn)) && !slices.ContainsFunc(s.Off, isOff)
}

// Unmatched returns the names, other than wildcards, that none of the tools has.
func (s Switches) Unmatched(tools []string) []string {
	return slices.DeleteFunc(slices.Concat(s.On, s.Off), func(name string) bool {
		return strings.ContainsAny(name, "*?") || slices.Contains(tools, name)
	})
}

// And returns the switches that allow a tool if both do.
func (s Switches) And(other Switches) Switches {
	both := Switches{On: s.On, Off: slices.Concat(s.Off, other.Off)}
	if other.On != nil {
		both.On = slices.DeleteFunc(append(append([]string{}, s.On...), other.On...), func(name string) bool {
			return !Switches{On: s.On}.Allow(name) || !Switches{On: other.On}.Allow(name)
		})
	}
	return both
}

// Within reports whether s allows no tool that other does not.
func (s Switches) Within(other Switches) bool {
	return Subset(s.On, other.On) && (len(other.Off) == 0 || s.Off != nil && Subset(other.Off, s.Off))
}

// Subset reports whether all of some are among others. A nil list stands for everything.
func Subset(some, others []string) bool {
	isMissing := func(name string) bool { return !slices.Contains(others, name) }
	return others == nil || some != nil && !slices.ContainsFunc(some, isMissing)
}

// noSlashes takes out what a wildcard would stop at.
var noSlashes = strings.NewReplacer("/", "_")

// Matches reports whether a switch, which may have wildcards, means that name.
func Matches(pattern, name string) bool {
	matched, _ := path.Match(noSlashes.Replace(pattern), noSlashes.Replace(name))
	return matched || pattern == name
}
