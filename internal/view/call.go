package view

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/listing"
)

// MaxCallRequest bounds the message that carries a call: its arguments, and what a protocol puts around them.
const MaxCallRequest = call.MaxArguments + 64<<10

// AsGiven reads and writes JSON as leniently as a caller or a server may have written it.
var AsGiven = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ErrMayNotCall refuses a caller who has no right to call.
var ErrMayNotCall = call.Refuse(call.NotOffered, "a call needs the owner's token, or one made with `skillnode token add NAME --call`")

// Caller is a Reader through which skills are called too. Every way of calling goes through one.
type Caller interface {
	Reader
	// MayCall reports whether the caller has the right to call at all.
	MayCall(context.Context) (bool, error)
	// Call is node.Call, among the skills that the caller sees. The publisher may be empty. Its error wraps a *call.Error.
	Call(ctx context.Context, publisher, id string, req call.Request) ([]byte, error)
}

// AllowCalls lets the caller call whatever its grant says, and returns r. It sees no more than it did.
func (r *NodeReader) AllowCalls() *NodeReader {
	r.mayCall = true
	return r
}

// MayCall implements Caller.
func (r *NodeReader) MayCall(context.Context) (bool, error) { return r.mayCall, nil }

// Call implements Caller.
func (r *NodeReader) Call(ctx context.Context, publisher, id string, req call.Request) ([]byte, error) {
	if !r.mayCall {
		return nil, ErrMayNotCall
	}
	result, err := r.door.Call(ctx, listing.Ref{ID: id, Publisher: publisher, Private: r.grant.Private}, req, r.token)
	if failure, ok := errors.AsType[*call.Error](err); ok {
		return nil, withServersWords(*failure)
	}
	return result, err
}

// withServersWords adds the message of a server's error to a failure's, for callers who see only text.
func withServersWords(failure call.Error) *call.Error {
	var rpc struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(failure.RPC, &rpc, AsGiven) == nil && !strings.Contains(failure.Message, rpc.Message) {
		failure.Message += fmt.Sprintf(": %.2000s", rpc.Message)
	}
	return &failure
}

// CallRequest is the body of POST /calls.
type CallRequest struct {
	ID        string         `json:"id"`
	Publisher string         `json:"publisher,omitempty"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	ReadOnly  bool           `json:"read_only,omitzero"`
	Pin       string         `json:"pin,omitempty"`
	Progress  bool           `json:"progress,omitzero"`

	Capabilities   jsontext.Value `json:"capabilities,omitzero"`
	InputResponses jsontext.Value `json:"input_responses,omitzero"`
	RequestState   string         `json:"request_state,omitempty"`
}

// CallEvent is one line of the answer to POST /calls, and has one of its members. A result or a failure is the last.
type CallEvent struct {
	Progress *Progress      `json:"progress,omitzero"`
	Failure  *Failure       `json:"failure,omitzero"`
	Result   jsontext.Value `json:"result,omitzero"`
}

// Progress is a call.Progress in JSON.
type Progress struct {
	Progress float64 `json:"progress"`
	Total    float64 `json:"total,omitzero"`
	Message  string  `json:"message,omitempty"`
}

// Failure is a call.Error in JSON.
type Failure struct {
	Reason  call.Reason    `json:"reason"`
	Outcome call.Outcome   `json:"outcome"`
	Message string         `json:"message"`
	RPC     jsontext.Value `json:"rpc,omitzero"`
}

// FailureOf returns the failure in the error of Caller.Call. It drops an RPC, which a peer wrote, that is no JSON-RPC error.
func FailureOf(err error) *Failure {
	failed := call.Fail(call.Unavailable, call.MayHaveRun, "%v", err)
	errors.As(err, &failed)
	f := &Failure{Reason: failed.Reason, Outcome: failed.Outcome, Message: failed.Message}
	var rpc struct {
		Code *int64 `json:"code"`
	}
	if json.Unmarshal(failed.RPC, &rpc, AsGiven) == nil && rpc.Code != nil {
		f.RPC = failed.RPC
	}
	return f
}

// Err returns the failure as a node gives it.
func (f *Failure) Err() *call.Error {
	return &call.Error{Reason: f.Reason, Outcome: f.Outcome, Message: f.Message, RPC: f.RPC}
}
