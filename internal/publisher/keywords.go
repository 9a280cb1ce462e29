package publisher

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/catalog/search"
	"github.com/skillnode/skillnode/internal/tree"
)

// offerer is an MCP server or an A2A agent, as far as search needs it.
type offerer struct {
	Name        string `json:"name"`
	Title       string `json:"title"`
	Description string `json:"description"`
	Skills      []struct {
		Examples []any `json:"examples"`
	} `json:"skills"` // a native card lists only its own skill
}

// keywordsOf returns the words by which a skill should be found beside those of its entry:
// who offers it, and what it takes. Names come first, since the end is cut off.
func keywordsOf(s *Skill) string {
	var descriptor struct {
		Inputs []struct {
			Name        string `json:"name"`
			Description string `json:"description"`
			Schema      any    `json:"schema"`
		} `json:"inputs"`
	}
	var native struct {
		Server offerer `json:"server"`
		Card   offerer `json:"card"`
	}
	// A native description may be absent or have other shapes, which only leaves fewer words.
	_, _ = json.Unmarshal(s.Descriptor, &descriptor), json.Unmarshal(s.Native, &native)

	const limit, forOfferer = tree.MaxKeywordsSize, tree.MaxKeywordsSize / 2
	k := new(search.Keywords)
	server, card := native.Server, native.Card
	for _, text := range []string{card.Name, server.Title, server.Name, s.source.Provider.Name, card.Description, server.Description} {
		k.Add(text, forOfferer)
	}
	for _, input := range descriptor.Inputs {
		k.Add(input.Name, limit)
	}
	for _, skill := range card.Skills {
		for _, example := range skill.Examples {
			text, _ := example.(string)
			k.Add(text, limit)
		}
	}
	for _, input := range descriptor.Inputs {
		k.Add(input.Description, limit)
	}
	for _, input := range descriptor.Inputs {
		addNestedInputs(k, input.Schema)
	}
	return k.String()
}

func (s *Skill) withoutKeywords() *Skill {
	plain, record := *s, *s.Record
	plain.Record, plain.keywordBytes, record.Keywords = &record, 0, ""
	return &plain
}

// addNestedInputs adds the names and descriptions in a JSON Schema.
func addNestedInputs(k *search.Keywords, schema any) {
	members, _ := schema.(map[string]any)
	description, _ := members["description"].(string)
	k.Add(description, tree.MaxKeywordsSize)
	properties, _ := members["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		k.Add(name, tree.MaxKeywordsSize)
		addNestedInputs(k, properties[name])
	}
	if items := members["items"]; items != nil {
		addNestedInputs(k, items)
	}
}
