package ssp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/call"
)

// invocation is what is read of the protocol's request. Its caller is whoever holds the token, whatever it says.
type invocation struct {
	SkillID string         `json:"skill_id"`
	Inputs  jsontext.Value `json:"inputs"`
	Context struct {
		TimeoutMS *float64 `json:"timeout_ms"`
	} `json:"context"`
}

// execution is the protocol's answer, but for its output.
type execution struct {
	ID         string `json:"execution_id"`
	Status     string `json:"status"`
	SkillID    string `json:"skill_id"`
	Timestamps struct {
		Created   time.Time `json:"created_at"`
		Updated   time.Time `json:"updated_at"`
		Completed time.Time `json:"completed_at"`
	} `json:"timestamps"`
	Error *Error `json:"error,omitzero"`
}

var refusalStatus = map[call.Reason]int{
	call.NotFound:    http.StatusNotFound,
	call.Ambiguous:   http.StatusConflict,
	call.NotOffered:  http.StatusForbidden,
	call.NotReadOnly: http.StatusForbidden,
	call.Changed:     http.StatusConflict,
	call.BadRequest:  http.StatusBadRequest,
	call.TooLarge:    http.StatusRequestEntityTooLarge,
}

// Invoke runs the call in an invocation request, and returns the answer in pieces. It fails only for a call
// that did not run, since consumers repeat a request that fails; any other failure is in the answer.
func Invoke(ctx context.Context, caller view.Caller, publisher, id string, body []byte) ([][]byte, error) {
	inputs, timeout, err := readInvocation(id, body)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	e := execution{ID: rand.Text(), Status: "completed", SkillID: id}
	e.Timestamps.Created = now()
	result, err := caller.Call(ctx, publisher, id, call.Request{Arguments: inputs})
	e.Timestamps.Updated = now()
	e.Timestamps.Completed = e.Timestamps.Updated

	switch verdict := view.VerdictOf(result); {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		e.fail("timeout", http.StatusGatewayTimeout, err.Error())
	case err != nil:
		failure := view.FailureOf(err)
		status := cmp.Or(refusalStatus[failure.Reason], http.StatusBadGateway)
		if failure.Outcome == call.NotRun {
			return nil, view.Errorf(status, "%v", err)
		}
		e.fail("failed", status, err.Error())
	case verdict.NeedsInput():
		result = nil
		e.fail("failed", http.StatusBadRequest, view.ErrNeedsInput.Error())
	case verdict.Failed():
		e.fail("failed", http.StatusBadRequest, "the tool says that it failed, and output has its words; the call ran")
	}
	text, err := json.Marshal(e, view.AsGiven)
	if result == nil {
		return [][]byte{text}, err
	}
	return [][]byte{bytes.TrimSuffix(text, []byte("}")), []byte(`,"output":`), result, []byte("}")}, err
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// fail gives the execution the error that a refusal with that HTTP status has.
func (e *execution) fail(status string, like int, message string) {
	e.Status = status
	e.Error = &Error{Code: cmp.Or(errorCodes[like], validationError), Message: message}
}

func readInvocation(id string, body []byte) (inputs []byte, timeout time.Duration, err error) {
	const shape, notRun = `{"inputs": {...}}`, "; the call did not run"
	var in invocation
	err = json.Unmarshal(body, &in, view.AsGiven)
	switch limit := in.Context.TimeoutMS; {
	case err != nil:
		return nil, 0, view.Invalid("", shape, string(body), "the body must be like %s: %v"+notRun, shape, err)
	case in.Inputs.Kind() != '{':
		return nil, 0, view.Invalid("/inputs", "an object", string(in.Inputs), "inputs must be an object, the skill's arguments"+notRun)
	case in.SkillID != "" && in.SkillID != id:
		return nil, 0, view.Invalid("/skill_id", id, in.SkillID, "skill_id must be the id in the path, or be left out"+notRun)
	case limit == nil || *limit >= float64(call.MaxTime.Milliseconds()):
		return in.Inputs, call.MaxTime, nil
	case *limit < 1:
		return nil, 0, view.Invalid("/context/timeout_ms", "at least 1", fmt.Sprint(*limit), "timeout_ms must be at least 1"+notRun)
	}
	return in.Inputs, time.Duration(*in.Context.TimeoutMS * float64(time.Millisecond)), nil
}
