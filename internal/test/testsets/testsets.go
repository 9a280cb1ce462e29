// Package testsets reads public sets of requests that are labelled with the tools that answer them.
package testsets

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// Names lists the sets.
func Names() []string { return []string{"metatool", "seal-tools", "livemcpbench"} }

// Set is some tools, and requests for them. The requests alternate between the two halves.
type Set struct {
	Tools            []Tool
	Tuning, Reported []Request
}

// Tool is a function, and the server that has it if the set names one.
type Tool struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Parameters  struct {
		Properties map[string]struct {
			Description string `json:"description"`
		} `json:"properties"`
	} `json:"parameters"`
	Server            string `json:"server"`
	ServerDescription string `json:"server_description"`
}

// Request is what somebody asked, and the ids of the tools that answer it.
type Request struct {
	Query    string   `json:"query"`
	Relevant []string `json:"relevant"`
}

// Load reads the set with that name.
func Load(t testing.TB, name string) Set {
	t.Helper()
	set := Set{Tools: readLines[Tool](t, "retrieval/"+name+"/tools.jsonl.gz")}
	halves := [...]*[]Request{&set.Tuning, &set.Reported}
	for i, r := range readLines[Request](t, "retrieval/"+name+"/queries.jsonl.gz") {
		*halves[i%2] = append(*halves[i%2], r)
	}
	return set
}

func readLines[T any](t testing.TB, name string) (values []T) {
	t.Helper()
	file, err := os.Open(testkit.Shared(t, name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	for lines := jsontext.NewDecoder(text); ; {
		var value T
		if err := json.UnmarshalDecode(lines, &value); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		values = append(values, value)
	}
}

// Inputs returns the tool's parameters in order of name.
func (tool Tool) Inputs() []skill.Parameter {
	inputs := []skill.Parameter{}
	for _, name := range slices.Sorted(maps.Keys(tool.Parameters.Properties)) {
		inputs = append(inputs, skill.Parameter{Name: name, Type: "string", Description: tool.Parameters.Properties[name].Description})
	}
	return inputs
}

// Skill returns the tool as a source would supply it, with a native description if it has a server.
func (tool Tool) Skill(t testing.TB) *source.Skill {
	t.Helper()
	descriptor, err := skill.Encode(&skill.Descriptor{
		Protocol: skill.Protocol{Version: string(skill.BaseEdition)}, Provider: skill.Provider{Name: cmp.Or(tool.Server, "Example")},
		ID: tool.ID, Name: tool.Name, Description: tool.Description, Version: "1.0.0", CapabilityType: skill.API, Access: skill.Public,
		Endpoint: skill.Endpoint{URL: "https://tools.example.com/mcp", Method: "POST"}, Inputs: tool.Inputs(),
		Output: skill.Output{ContentType: "application/json"}, Auth: skill.Auth{Type: "none"},
	})
	if err != nil {
		t.Fatal(err)
	}
	skills, err := source.Parse(descriptor)
	if err != nil {
		t.Fatalf("%s: %v", tool.ID, err)
	}
	if tool.Server != "" {
		server := map[string]string{"name": tool.Server, "description": tool.ServerDescription}
		skills[0].Native, _ = json.Marshal(map[string]any{"protocol": skill.MCP, "server": server}, json.Deterministic(true)) // only strings
	}
	return skills[0]
}

// NDCG returns the mean nDCG@5 of the ids that rank gives for each request, best first.
func NDCG(requests []Request, rank func(query string) []string) float64 {
	const depth = 5
	sum := 0.0
	for _, r := range requests {
		ranked, gain, ideal := rank(r.Query), 0.0, 0.0
		for i := range depth {
			discount := 1 / math.Log2(float64(i+2))
			if i < len(ranked) && slices.Contains(r.Relevant, ranked[i]) {
				gain += discount
			}
			if i < len(r.Relevant) {
				ideal += discount
			}
		}
		sum += gain / ideal
	}
	return sum / float64(len(requests))
}
