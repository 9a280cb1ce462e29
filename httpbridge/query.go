package httpbridge

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// expansion is what an entry has beyond the protocol's seven members.
type expansion struct{ publisher, details bool }

// selection is a parsed query string.
type selection struct {
	node.Query
	expand expansion
}

// parameters returns the only value of each parameter, and refuses those not named as valid.
func parameters(rawQuery string, valid ...string) (map[string]string, error) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, invalid("", "name=value pairs joined by &", "", "the query string cannot be read (%v); percent-encode each value", err)
	}
	single := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(valid, name) {
			names := strings.Join(valid, ", ")
			return nil, invalid("", "one of "+names, name, "unknown parameter %.40q; the valid ones are %s", name, names)
		}
		if len(values[name]) > 1 {
			return nil, badParameter(name, "given once", strings.Join(values[name], "&"))
		}
		single[name] = values[name][0]
	}
	return single, nil
}

func badParameter(name, expected, actual string) error {
	return invalid(string(jsontext.Pointer("").AppendToken(name)), expected, actual, "%s is %.80q, and must be %s", name, actual, expected)
}

// parseSelection takes an empty value, as a form sends it, for no filter.
func parseSelection(rawQuery string, valid ...string) (s selection, err error) {
	p, err := parameters(rawQuery, valid...)
	if err != nil {
		return s, err
	}
	s.Query = node.Query{ID: p["id"], Text: p["q"], Tag: p["tag"], Publisher: p["publisher"], Cursor: p["cursor"]}
	if s.Type, err = parseType(p["type"]); err != nil {
		return s, err
	}
	if s.Verified = p["verified"] == "true"; !s.Verified && p["verified"] != "" && p["verified"] != "false" {
		return s, badParameter("verified", "true or false", p["verified"])
	}
	if limit, given := p["limit"]; given {
		if s.Limit, err = strconv.Atoi(limit); err != nil || s.Limit < 1 {
			return s, badParameter("limit", "a whole number from 1 up, or left out to list everything", limit)
		}
	}
	s.expand, err = parseExpansion(p["expand"])
	return s, err
}

func parseType(name string) (skill.Type, error) {
	if name == "" {
		return "", nil
	}
	capability, err := skill.ParseType(name)
	if err != nil {
		return "", invalid("/type", "a capability type", name, "%v", err)
	}
	return capability, nil
}

func parseExpansion(list string) (e expansion, err error) {
	for name := range strings.SplitSeq(list, ",") {
		switch strings.TrimSpace(name) {
		case "publisher":
			e.publisher = true
		case "details":
			e.details = true
		case "":
		default:
			return e, badParameter("expand", "publisher, details or publisher,details", list)
		}
	}
	return e, nil
}
