package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view/ssp"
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
	var body ssp.ErrorBody
	_ = json.UnmarshalRead(io.LimitReader(response.Body, maxErrorSize), &body) // a code is enough
	e := &Error{response.StatusCode, body.Error.Code, body.Error.Message, body.Error.Details}
	if e.Code != "" {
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
