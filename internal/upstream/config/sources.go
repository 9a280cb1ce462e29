package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// source is an entry of a sources file.
type source struct {
	From     scalar            `json:"from"`
	Endpoint scalar            `json:"endpoint"`
	Prefix   scalar            `json:"prefix"`
	Access   scalar            `json:"access"`
	Type     scalar            `json:"type"`
	Headers  map[string]scalar `json:"headers"`
	Only     []string          `json:"only"`

	Call         jsontext.Value `json:"call"`
	CallReadOnly jsontext.Value `json:"call_read_only"`
}

// sources reads a sources file. Any slip in how it is written refuses the whole
// file, since another entry may publish what the slip was to keep private.
func (r *reader) sources(doc document, s scope) error {
	var file struct {
		Sources []jsontext.Value `json:"sources"`
	}
	err := unmarshal(doc.json, &file, json.RejectUnknownMembers(true))
	if errors.Is(err, errUnknownKey) {
		return fmt.Errorf(`%w; a sources file has only "sources"`, err)
	}
	if err != nil {
		return err
	}
	sources := make([]source, len(file.Sources))
	for i, text := range file.Sources {
		sources[i], err = parseSource(text)
		if err != nil {
			return fmt.Errorf("source %d: %w", i+1, err)
		}
	}
	for i, source := range sources {
		offer, offerErr := source.offer()
		for _, err := range []error{offerErr, r.source(source, offer, s)} {
			if err != nil {
				r.report(s, fmt.Sprintf("source %d", i+1), err)
			}
		}
	}
	return nil
}

func parseSource(text jsontext.Value) (source, error) {
	var s source
	err := unmarshal(text, &s, json.RejectUnknownMembers(true))
	if errors.Is(err, errUnknownKey) {
		return s, fmt.Errorf("%w; use from, endpoint, prefix, access, type, headers, only, call or call_read_only", err)
	}
	if err != nil {
		return s, err
	}
	var written object
	if err := unmarshal(text, &written); err != nil {
		return s, err
	}
	switch {
	case s.From == "":
		return s, errors.New(`it needs "from", a URL or a path`)
	case written["only"] != nil && len(s.Only) == 0:
		return s, errors.New(`"only" is empty; name a server, or remove it`)
	case written["access"] != nil && !bracedVariable.MatchString(string(s.Access)):
		if _, err := skill.ParseAccess(string(s.Access)); err != nil {
			return s, err
		}
	}
	if s.Type != "" && !bracedVariable.MatchString(string(s.Type)) {
		_, err = skill.ParseType(string(s.Type))
	}
	return s, err
}

func (r *reader) source(src source, offer upstream.Offer, s scope) error {
	x := expander{reader: r, scope: s, forms: bracedVariable, workspace: resolve("", filepath.Dir(s.file()))}
	options := upstream.Options{
		Endpoint: x.expand(src.Endpoint),
		Prefix:   x.expand(src.Prefix),
		Access:   skill.Access(x.expand(src.Access)),
		Type:     skill.Type(x.expand(src.Type)),
	}
	if _, err := skill.ParseAccess(string(options.Access)); err != nil && src.Access != "" {
		x.fail(errors.New(`the variable in "access" is not public, restricted or private`))
		options.Access = skill.Private
	}
	if _, err := skill.ParseType(string(options.Type)); err != nil && src.Type != "" {
		x.fail(errors.New(`the variable in "type" is not plugin, api, knowledge or task`))
	}
	optionsErr := x.err
	x.used, x.err = nil, nil // the options are there to be published
	from := x.tilde(strings.TrimSpace(x.expand(src.From)))
	notFound := x.err
	s.header = merge(x.headers(src.Headers), s.header)
	fault := cmp.Or(optionsErr, x.err)
	s.only, s.unusable = src.Only, s.unusable || fault != nil
	s.variables = slices.Concat(s.variables, x.used)
	entry := upstream.Entry{Name: string(src.From), Access: options.Access, Only: src.Only, Offer: offer}
	src.Access, src.Only = "", nil
	src.Call, src.CallReadOnly = nil, nil
	s = r.enter(s, entry, src)
	s.options = override(options, s.options)
	if notFound == nil {
		notFound = r.argument(x.workspace, from, s)
	}
	fault = cmp.Or(fault, notFound)
	isNarrower := cmp.Or(s.options.Access, skill.Public) != skill.Public
	limit := upstream.Target{Entries: s.entries}.Offer()
	offersLess := limit.Stated && !upstream.NewOffer(upstream.Everyone(), nil).Within(limit)
	if notFound == nil || errors.Is(notFound, errOnlyUnused) || !isNarrower && !offersLess {
		return fault
	}
	r.add(upstream.Target{}, s.asUnusable())
	if isNarrower {
		return fmt.Errorf("%w; %s", fault, heldBack)
	}
	return fmt.Errorf("%w; %s", fault, notOffered)
}

const (
	heldBack   = "it may have meant any folder, or any server of a configuration, so none with wider access is published"
	notOffered = "it may have meant any server of a configuration, so none is offered more widely"
)
