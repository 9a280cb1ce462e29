package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/call"
)

// MayCall implements view.Caller.
func (c *Client) MayCall(ctx context.Context) (bool, error) {
	status, err := c.Status(ctx)
	return err == nil && status.MayCall, err
}

// Call implements view.Caller. The bridge keeps a long call's answer alive, so only ctx limits its time.
func (c *Client) Call(ctx context.Context, publisher, id string, req call.Request) ([]byte, error) {
	body, err := json.Marshal(view.CallRequest{
		ID: id, Publisher: publisher, Arguments: req.Arguments, ReadOnly: req.ReadOnly, Pin: req.Pin, Progress: req.OnProgress != nil,
		Capabilities: req.Capabilities, InputResponses: req.InputResponses, RequestState: req.RequestState,
	}, view.AsGiven, jsontext.PreserveRawStrings(true))
	switch {
	case err != nil:
		return nil, call.Refuse(call.BadRequest, "the arguments are not JSON: %v", err)
	case len(body) > view.MaxCallRequest:
		return nil, call.Refuse(call.TooLarge, "the arguments are past the limit of %d MiB", call.MaxArguments>>20)
	}
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	answer, err := c.open(traced, http.MethodPost, "/calls", nil, body)
	if err != nil {
		return nil, failedCall(ctx, err, connected.Load())
	}
	defer answer.Body.Close()
	for events := jsontext.NewDecoder(answer.Body, view.AsGiven); ; {
		var event view.CallEvent
		if err := json.UnmarshalDecode(events, &event); err != nil {
			return nil, failedCall(ctx, fmt.Errorf("the answer of the bridge at %s broke off: %w", c.base, err), true)
		}
		if event.Progress != nil && req.OnProgress != nil {
			req.OnProgress(call.Progress(*event.Progress))
		}
		if event.Failure == nil && event.Result == nil {
			continue
		}
		_, _ = io.CopyN(io.Discard, answer.Body, maxErrorSize) // so that the connection is used again
		if event.Failure != nil {
			return nil, event.Failure.Err()
		}
		return event.Result, nil
	}
}

// failedCall explains a failure between the client and the bridge. A bridge refuses only a call that has not run.
func failedCall(ctx context.Context, cause error, sent bool) error {
	failure := call.Fail(call.Unavailable, call.MayHaveRun, "%v", cause)
	refusal, answered := errors.AsType[*Error](cause)
	if !sent || answered && (refusal.Code != "" || refusal.Status < http.StatusInternalServerError) { // a proxy's 5xx says nothing
		failure.Outcome = call.NotRun
	}
	switch {
	case answered:
		failure.Message = strings.TrimSuffix(refusal.Message, "; the call did not run")
		if refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden {
			failure.Reason = call.NotOffered
		}
	case ctx.Err() != nil:
		return call.Fail(call.Cancelled, failure.Outcome, "it was given up: %v", context.Cause(ctx))
	}
	return callError{failure: failure, cause: cause}
}

// A callError is both a *call.Error and the client's own error.
type callError struct {
	failure *call.Error
	cause   error
}

func (e callError) Error() string   { return e.failure.Error() }
func (e callError) Unwrap() []error { return []error{e.failure, e.cause} }
