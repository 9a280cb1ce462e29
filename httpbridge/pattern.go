package httpbridge

import (
	"net/url"
	"strings"
)

// A pattern is the segments of a route's path. {name} stands for one segment, which may hold
// an escaped slash. {name...}, of which there is at most one, stands for one or more.
//
// http.ServeMux would clean a path and redirect, and an id may hold doubled slashes and dot segments.
type pattern struct {
	parts   []part
	elastic bool // one of them takes several segments
}

type part struct {
	text              string // the segment, or the variable's name
	variable, several bool
}

func parsePattern(text string) (p pattern) {
	for segment := range strings.SplitSeq(text[1:], "/") {
		next := part{text: segment}
		if strings.HasPrefix(segment, "{") {
			next = part{text: strings.Trim(segment, "{.}"), variable: true, several: strings.HasSuffix(segment, "...}")}
		}
		p.parts = append(p.parts, next)
		p.elastic = p.elastic || next.several
	}
	return p
}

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
	spare := len(segments) - len(p.parts)
	// Where no id could end in it, a final slash means nothing.
	finalSlash := spare == 1 && segments[len(p.parts)] == "" && segments[0] != ""
	if spare < 0 || spare > 0 && !finalSlash && !p.elastic {
		return nil, false
	}
	for _, part := range p.parts {
		value := segments[0]
		if part.several {
			value = strings.Join(segments[:1+spare], "/")
			segments = segments[spare:]
		}
		segments = segments[1:]
		switch {
		case !part.variable && value != part.text, part.variable && value == "":
			return nil, false
		case part.variable:
			if vars == nil {
				vars = map[string]string{}
			}
			vars[part.text] = value
		}
	}
	return vars, true
}
