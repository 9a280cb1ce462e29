package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/upstream"
)

// offer reads "call" and "call_read_only". If either is at fault it offers nothing, whatever else would.
func (src source) offer() (upstream.Offer, error) {
	if src.Call == nil && src.CallReadOnly == nil {
		return upstream.Offer{}, nil
	}
	all, allErr := parseAudience("call", src.Call)
	readOnly, readOnlyErr := parseAudience("call_read_only", src.CallReadOnly)
	if err := cmp.Or(allErr, readOnlyErr); err != nil {
		return upstream.NewOffer(nil, nil), err
	}
	return upstream.NewOffer(all, readOnly), nil
}

func parseAudience(key string, text jsontext.Value) (upstream.Audience, error) {
	var names []string
	isNoName := func(name string) bool { return !team.IsNameOrID(name) }
	switch kind := text.Kind(); {
	case text == nil || kind == 'f':
		return nil, nil
	case kind == 't':
		return upstream.Everyone(), nil
	case kind == '[' && unmarshal(text, &names) == nil && !slices.ContainsFunc(names, isNoName):
		return names, nil
	}
	return nil, fmt.Errorf(`%q must be true, false, or a list of members and groups such as ["ops"]; until then nothing of it is offered`, key)
}
