package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

const maxErrorSize = 1 << 20

// ErrNoAnswer wraps a failure to connect, or to get any answer at all.
var ErrNoAnswer = errors.New("no answer from the bridge")

// Error is an answer other than success. Its text is the bridge's, and is not safe to print raw.
type Error struct {
	Status  int
	Code    string // such as SKILL_NOT_FOUND; empty if the answer was not the protocol's
	Message string
	Details []skill.Fault
}

func (e *Error) Error() string { return e.Message }

func refusal(response *http.Response) *Error {
	var body struct {
		Error struct {
			Code    string         `json:"code"`
			Message string         `json:"message"`
			Details jsontext.Value `json:"details"`
		} `json:"error"`
	}
	e := &Error{Status: response.StatusCode}
	if json.UnmarshalRead(io.LimitReader(response.Body, maxErrorSize), &body) == nil && body.Error.Code != "" {
		e.Code, e.Message = body.Error.Code, body.Error.Message
		_ = json.Unmarshal(body.Error.Details, &e.Details) // only a validation error has a list
		return e
	}
	e.Message = fmt.Sprintf("the server answered %d %s", e.Status, http.StatusText(e.Status))
	if location := response.Header.Get("Location"); location != "" {
		e.Message += fmt.Sprintf(" and points to %.200q; name the bridge by its final URL", location)
	} else {
		e.Message += ", and not as a bridge does; check the URL"
	}
	return e
}
