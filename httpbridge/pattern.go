package httpbridge

import (
	"net/url"
	"slices"
	"strings"
)

// A pattern is the segments of a route's path. {name} stands for one segment, which may hold
// an escaped slash. {name...}, of which there is at most one, stands for one or more.
//
// http.ServeMux would clean a path and redirect, and an id may hold doubled slashes and dot segments.
type pattern []string

func parsePattern(text string) pattern { return strings.Split(text[1:], "/") }

// segmentsOf splits an escaped path, and then decodes it.
func segmentsOf(escaped string) []string {
	segments := strings.Split(strings.TrimPrefix(escaped, "/"), "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // net/url escaped it
	}
	return segments
}

// match returns the values of the variables, none of which is empty.
func (p pattern) match(segments []string) (vars map[string]string, ok bool) {
	spare := len(segments) - len(p)
	// Where no id could end in it, a final slash means nothing.
	finalSlash := spare == 1 && segments[len(p)] == "" && segments[0] != ""
	if spare < 0 || spare > 0 && !finalSlash && !slices.ContainsFunc(p, takesSeveral) {
		return nil, false
	}
	for _, part := range p {
		taken := 1
		if takesSeveral(part) {
			taken += spare
		}
		value := strings.Join(segments[:taken], "/")
		segments = segments[taken:]
		switch variable := strings.HasPrefix(part, "{"); {
		case !variable && value != part, variable && value == "":
			return nil, false
		case variable:
			if vars == nil {
				vars = map[string]string{}
			}
			vars[strings.Trim(part, "{.}")] = value
		}
	}
	return vars, true
}

func takesSeveral(part string) bool { return strings.HasSuffix(part, "...}") }
