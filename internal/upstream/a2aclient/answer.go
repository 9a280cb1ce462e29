package a2aclient

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A state is that of a task, spelled as in 0.3.
type state string

const (
	submitted     state = "submitted"
	working       state = "working"
	completed     state = "completed"
	inputRequired state = "input-required"
)

// An answer is a task, or a message that needed none.
type answer struct {
	taskID, contextID string
	state             state
	parts             []answerPart
	text              jsontext.Value // as the agent gave it
}

type answerPart struct {
	Text *string        `json:"text"`
	Data jsontext.Value `json:"data"`
}

type withParts struct {
	Parts []answerPart `json:"parts"`
}

// parseAnswer reads the result of any of the three methods, in either version. It reports false for another shape.
func parseAnswer(result jsontext.Value) (answer, bool) {
	var r struct {
		Task    jsontext.Value `json:"task"` // 1.0 wraps the result of a send
		Message jsontext.Value `json:"message"`

		withParts
		ID        string      `json:"id"`
		TaskID    string      `json:"taskId"`
		ContextID string      `json:"contextId"`
		Artifacts []withParts `json:"artifacts"`
		Status    *struct {
			State   string    `json:"state"`
			Message withParts `json:"message"`
		} `json:"status"`
	}
	switch err := json.Unmarshal(result, &r); {
	case err != nil:
		return answer{}, false
	case r.Task.Kind() == '{':
		return parseAnswer(r.Task)
	case r.Message.Kind() == '{':
		return parseAnswer(r.Message)
	case r.Status == nil:
		return answer{taskID: r.TaskID, contextID: r.ContextID, state: completed, parts: r.Parts, text: result}, r.Parts != nil
	}
	name := strings.ToLower(strings.TrimPrefix(r.Status.State, "TASK_STATE_"))
	a := answer{taskID: r.ID, contextID: r.ContextID, state: state(strings.ReplaceAll(name, "_", "-")), text: result}
	for _, holder := range append(r.Artifacts, r.Status.Message) {
		a.parts = append(a.parts, holder.Parts...)
	}
	return a, a.taskID != ""
}

func (a answer) isRunning() bool { return a.state == submitted || a.state == working }

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// toolResult also says in words how to go on, since many clients show a model only the content.
func (a answer) toolResult() ([]byte, error) {
	var result struct {
		Content    []textContent `json:"content"`
		Structured struct {
			TaskID    string         `json:"task_id,omitzero"`
			ContextID string         `json:"context_id,omitzero"`
			State     state          `json:"state"`
			Answer    jsontext.Value `json:"answer"`
		} `json:"structuredContent"`
		IsError bool `json:"isError,omitzero"`
	}
	say := func(text string) { result.Content = append(result.Content, textContent{Type: "text", Text: text}) }
	for _, p := range a.parts {
		if p.Text != nil {
			say(*p.Text)
		} else if p.Data != nil {
			say(string(p.Data))
		}
	}
	result.IsError = a.state != completed && a.state != inputRequired
	switch {
	case a.state == inputRequired:
		say(fmt.Sprintf("The agent waits for a reply. To give it, call again with the task_id %q.", a.taskID))
	case result.IsError || result.Content == nil:
		say(fmt.Sprintf("The task's state is %q. The agent's whole answer is in structuredContent.", a.state))
	}
	result.Structured.TaskID = a.taskID
	result.Structured.ContextID = a.contextID
	result.Structured.State = a.state
	result.Structured.Answer = a.text
	return json.Marshal(result, jsontext.PreserveRawStrings(true))
}
