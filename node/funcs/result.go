package funcs

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type toolResult struct {
	Content    []content      `json:"content"`
	Structured jsontext.Value `json:"structuredContent,omitzero"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// Text returns a tool result that says text.
func Text(text string) ([]byte, error) {
	return json.Marshal(toolResult{Content: []content{{Type: "text", Text: text}}})
}

// Structured returns a tool result that has the JSON of a struct or a map, and the same as text for clients that read only that.
func Structured(value any) ([]byte, error) {
	text, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	return json.Marshal(toolResult{Content: []content{{Type: "text", Text: string(text)}}, Structured: text})
}
