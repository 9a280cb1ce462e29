package skill

import (
	_ "embed" // the schemas
	"errors"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var (
	//go:embed schema/documents.json
	documentsSchema string
	//go:embed schema/1.0.0.json
	baseSchema string
	//go:embed schema/1.0.json
	signedSchema string

	baseRules   = sync.OnceValue(func() rules { return compile(baseSchema) })
	signedRules = sync.OnceValue(func() rules { return compile(signedSchema) })
)

// rules are the compiled schemas of one edition.
type rules struct {
	descriptor, index, entry *jsonschema.Schema
}

func (e Edition) rules() rules {
	if e == SignedEdition {
		return signedRules()
	}
	return baseRules()
}

// compile panics on a fault, since the schemas are part of the program.
func compile(editionSchema string) rules {
	const home = "skillnode:///"
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	for name, valid := range map[string]func(string) bool{
		"skill-id":     isID,
		"semver":       isSemVer,
		"url":          isURL,
		"http-url":     isHTTPURL,
		"url-template": isURLTemplate,
		"iso8601":      isISO8601,
	} {
		c.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(v any) error {
			if s, ok := v.(string); ok && !valid(s) {
				return errors.New("malformed")
			}
			return nil
		}})
	}
	for name, text := range map[string]string{"documents.json": documentsSchema, "edition.json": editionSchema} {
		doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err == nil {
			err = c.AddResource(home+name, doc)
		}
		if err != nil {
			panic(err)
		}
	}
	definition := func(name string) *jsonschema.Schema {
		return inlined(c.MustCompile(home + "documents.json#/$defs/" + name))
	}
	return rules{descriptor: definition("descriptor"), index: definition("index"), entry: definition("entry")}
}

// inlined replaces each reference under s with its target, so that nothing
// later has to follow one. Our references have no siblings and no cycles.
func inlined(s *jsonschema.Schema) *jsonschema.Schema {
	if s.Ref != nil {
		return inlined(s.Ref)
	}
	for name, member := range s.Properties {
		s.Properties[name] = inlined(member)
	}
	if others, ok := s.AdditionalProperties.(*jsonschema.Schema); ok {
		s.AdditionalProperties = inlined(others)
	}
	if s.Items2020 != nil {
		s.Items2020 = inlined(s.Items2020)
	}
	return s
}

// memberSchema returns the schema for a member of an object, or nil if there is none.
func memberSchema(object *jsonschema.Schema, name string) *jsonschema.Schema {
	if member, ok := object.Properties[name]; ok {
		return member
	}
	others, _ := object.AdditionalProperties.(*jsonschema.Schema)
	return others
}
