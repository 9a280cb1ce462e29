package ssp

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// Parameters returns the only value of each parameter, and refuses those not named as valid.
func Parameters(rawQuery string, valid ...string) (map[string]string, error) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, view.Invalid("", "name=value pairs joined by &", "", "the query string cannot be read (%v); percent-encode each value", err)
	}
	single := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(valid, name) {
			names := strings.Join(valid, ", ")
			return nil, view.Invalid("", "one of "+names, name, "unknown parameter %.40q; the valid ones are %s", name, names)
		}
		if len(values[name]) > 1 {
			return nil, BadParameter(name, "given once", strings.Join(values[name], "&"))
		}
		single[name] = values[name][0]
	}
	return single, nil
}

// BadParameter refuses the value of a query parameter.
func BadParameter(name, expected, actual string) error {
	return view.Invalid(string(jsontext.Pointer("").AppendToken(name)), expected, actual, "%s is %.80q, and must be %s", name, actual, expected)
}

// ParseQuery reads a query string that may have the valid parameters. An empty value, as a form sends it, is no filter.
func ParseQuery(rawQuery string, valid ...string) (q listing.Query, expand Expansion, err error) {
	p, err := Parameters(rawQuery, valid...)
	if err != nil {
		return q, expand, err
	}
	return queryOf(p)
}

func queryOf(p map[string]string) (q listing.Query, expand Expansion, err error) {
	q = listing.Query{ID: p["id"], Text: p["q"], Tag: p["tag"], Publisher: p["publisher"], Cursor: p["cursor"]}
	q.Verified = p["verified"] == "true"
	if q.Type, err = parseType(p["type"]); err != nil {
		return q, expand, err
	}
	if !slices.Contains([]string{"", "true", "false"}, p["verified"]) {
		return q, expand, BadParameter("verified", "true or false", p["verified"])
	}
	if limit, given := p["limit"]; given {
		if q.Limit, err = strconv.Atoi(limit); err != nil || q.Limit < 1 {
			return q, expand, BadParameter("limit", "a whole number from 1 up, or left out to list everything", limit)
		}
	}
	expand, err = parseExpansion(p["expand"])
	return q, expand, err
}

func parseType(name string) (skill.Type, error) {
	if name == "" {
		return "", nil
	}
	capability, err := skill.ParseType(name)
	if err != nil {
		return "", view.Invalid("/type", "a capability type", name, "%v", err)
	}
	return capability, nil
}

func parseExpansion(list string) (e Expansion, err error) {
	for name := range strings.SplitSeq(list, ",") {
		switch strings.TrimSpace(name) {
		case "publisher":
			e.Publisher = true
		case "details":
			e.Details = true
		case "":
		default:
			return e, BadParameter("expand", "publisher, details or publisher,details", list)
		}
	}
	return e, nil
}
