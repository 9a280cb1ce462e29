package a2aclient

import (
	"crypto/rand"
	"strings"
)

// A dialect has the words in which versions of A2A differ.
type dialect struct {
	version           string
	send, get, cancel string // the methods
	user              string // the role
	hasKinds          bool   // each message and part says what it is
}

var (
	version1  = dialect{version: "1.0", send: "SendMessage", get: "GetTask", cancel: "CancelTask", user: "ROLE_USER"}
	version03 = dialect{version: "0.3", send: "message/send", get: "tasks/get", cancel: "tasks/cancel", user: "user", hasKinds: true}
)

// dialectOf takes 0.2 for 0.3, which sends messages in the same way.
func dialectOf(version string) (d dialect, known bool) {
	switch version += "."; {
	case strings.HasPrefix(version, "1."):
		return version1, true
	case strings.HasPrefix(version, "0.3."), strings.HasPrefix(version, "0.2."):
		return version03, true
	}
	return dialect{}, false
}

type object = map[string]any

// sendParams asks for the answer at once if the message starts a task, so that the task's id is known in time to cancel it.
// One that goes on with a task waits, since an early answer could still show the question that it replies to.
func (d dialect) sendParams(in input) object {
	message := object{"messageId": rand.Text(), "role": d.user}
	if in.taskID != "" {
		message["taskId"] = in.taskID
	}
	if in.contextID != "" {
		message["contextId"] = in.contextID
	}
	if !d.hasKinds {
		message["parts"] = in.parts
		return object{"message": message, "configuration": object{"returnImmediately": in.taskID == ""}}
	}
	var parts []object
	for _, p := range in.parts {
		parts = append(parts, p.withKind())
	}
	message["kind"], message["parts"] = "message", parts
	return object{"message": message, "configuration": object{"blocking": in.taskID != ""}}
}

// withKind spells a part as 0.3 does.
func (p part) withKind() object {
	switch {
	case p.Text != nil:
		return object{"kind": "text", "text": *p.Text}
	case p.Data != nil:
		return object{"kind": "data", "data": p.Data}
	}
	file := struct {
		Bytes    []byte `json:"bytes"`
		Name     string `json:"name,omitzero"`
		MIMEType string `json:"mimeType,omitzero"`
	}{Bytes: p.Raw, Name: p.Filename, MIMEType: p.MediaType}
	return object{"kind": "file", "file": file}
}
