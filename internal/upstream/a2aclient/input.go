package a2aclient

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

var (
	errArguments = errors.New(`an agent takes "message", and "task_id" or "context_id" to go on, and nothing else`)
	errMessage   = errors.New(`"message" must be text, or {"parts": [...]} in which each part has one of "text", "data" and "raw"; ` +
		`it cannot name a URL or another task`)
)

// Describe gives the descriptor of an agent's skill the inputs that Agent.Call takes.
func Describe(d *skill.Descriptor) {
	description := "What to ask the agent, in words."
	if len(d.Inputs) > 0 && d.Inputs[0].Name == "message" {
		if _, examples, found := strings.Cut(d.Inputs[0].Description, " For example:"); found {
			description += " For example:" + examples
		}
	}
	d.Inputs = []skill.Parameter{
		{Name: "message", Type: "string", Required: true, Description: description},
		{Name: "task_id", Type: "string", Description: "To reply to the agent's question: the task_id that came with it."},
		{Name: "context_id", Type: "string", Description: "To go on with a conversation: the context_id of an earlier result."},
	}
}

// An input is a call's arguments.
type input struct {
	parts             []part
	taskID, contextID string
}

// A part is spelled as in 1.0. It has no member for a URL, which the agent would fetch from its own network.
type part struct {
	Text      *string        `json:"text,omitzero"`
	Data      jsontext.Value `json:"data,omitzero"`
	Raw       []byte         `json:"raw,omitzero"`
	Filename  string         `json:"filename,omitzero"`
	MediaType string         `json:"mediaType,omitzero"`
}

func (p part) hasOneContent() bool {
	contents := []bool{p.Text != nil, p.Data != nil, p.Raw != nil}
	return len(slices.DeleteFunc(contents, func(has bool) bool { return !has })) == 1
}

// parseInput refuses every member that it does not know, so that nothing is dropped in silence.
func parseInput(arguments []byte) (input, error) {
	var given struct {
		Message   jsontext.Value `json:"message"`
		TaskID    string         `json:"task_id"`
		ContextID string         `json:"context_id"`
	}
	if json.Unmarshal(arguments, &given, json.RejectUnknownMembers(true)) != nil || given.Message == nil {
		return input{}, errArguments
	}
	parts, err := parseParts(given.Message)
	return input{parts: parts, taskID: given.TaskID, contextID: given.ContextID}, err
}

func parseParts(message jsontext.Value) (parts []part, err error) {
	var text string
	if json.Unmarshal(message, &text) == nil && text != "" {
		return []part{{Text: &text}}, nil
	}
	var whole struct {
		Parts []struct {
			part
			Kind string `json:"kind"`
		} `json:"parts"`
		// A2A requires these of a message, so a caller may give them. They are made anew.
		Role      string `json:"role"`
		Kind      string `json:"kind"`
		MessageID string `json:"messageId"`
	}
	if json.Unmarshal(message, &whole, json.RejectUnknownMembers(true)) != nil || len(whole.Parts) == 0 {
		return nil, errMessage
	}
	for _, p := range whole.Parts {
		if !p.hasOneContent() {
			return nil, errMessage
		}
		parts = append(parts, p.part)
	}
	return parts, nil
}
