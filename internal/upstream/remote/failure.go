package remote

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/node/call"
)

// ErrUnsent matches the failure of a request that cannot have reached its server.
var ErrUnsent = errors.New("it was not sent")

type unsentError struct{ error }

func (e unsentError) Unwrap() error      { return e.error }
func (unsentError) Is(target error) bool { return target == ErrUnsent }

// Unsent returns an error that reads as err, and also matches ErrUnsent.
func Unsent(err error) error { return unsentError{err} }

// CallFailure says what a request's error means for a call. Its text goes to other hosts, so it takes none from err.
func CallFailure(ctx context.Context, err error) *call.Error {
	outcome := call.MayHaveRun
	status, answered := errors.AsType[StatusError](err)
	if errors.Is(err, ErrUnsent) || answered && status.Code < http.StatusInternalServerError {
		outcome = call.NotRun
	}
	switch {
	case status.rpc != "":
		return RPCFailure([]byte(status.rpc))
	case answered:
		return call.Fail(call.Unavailable, outcome, "the server answered its publisher with %d %s", status.Code, http.StatusText(status.Code))
	case errors.Is(err, ErrTooLarge):
		return ResultTooLarge()
	case ctx.Err() != nil:
		return call.Fail(call.Cancelled, outcome, "the call was given up")
	case outcome == call.NotRun:
		return call.Refuse(call.Unavailable, "the server cannot be reached")
	}
	return call.Fail(call.Unavailable, outcome, "the server went away without an answer")
}

// ResultTooLarge is the failure of a call whose result is over call.MaxResult.
func ResultTooLarge() *call.Error {
	return call.Fail(call.TooLarge, call.Ran, "the result is over the limit of %d MiB", call.MaxResult>>20)
}

// refusals are the JSON-RPC errors that come before a tool runs: a message that cannot be parsed, is no request or has an unknown
// method, and MCP's wrong headers and version. Invalid params is not one, since servers also give it for a tool's invalid output.
var refusals = []int64{-32700, -32600, -32601, -32020, -32022}

// RPCFailure is the failure of a call that was answered with that JSON-RPC error object.
func RPCFailure(object []byte) *call.Error {
	code := RPCCode(object)
	failure := call.Fail(call.ServerError, call.MayHaveRun, "the server answered with the JSON-RPC error %d", code)
	if slices.Contains(refusals, code) {
		failure.Outcome = call.NotRun
	}
	failure.RPC = object
	return failure
}

// RPCCode returns the code of a JSON-RPC error object, or zero.
func RPCCode(object []byte) int64 {
	var fault struct {
		Code int64 `json:"code"`
	}
	_ = json.Unmarshal(object, &fault, jsontext.AllowInvalidUTF8(true)) // another shape has no code
	return fault.Code
}

// maxErrorSize bounds what is read of an answer of 400 or above.
const maxErrorSize = 1 << 20

// rpcErrorIn returns the JSON-RPC error object in an answer to a POST, or nothing.
// A refusal of credentials is for the owner alone, as it may quote them.
func rpcErrorIn(resp *http.Response) string {
	isJSON := strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json")
	if !isJSON || resp.Request.Method != http.MethodPost || (StatusError{Code: resp.StatusCode}).WantsCredentials() {
		return ""
	}
	var answer struct {
		Version string         `json:"jsonrpc"`
		Error   jsontext.Value `json:"error"`
	}
	if json.UnmarshalRead(io.LimitReader(resp.Body, maxErrorSize), &answer) != nil || answer.Version != "2.0" || answer.Error.Kind() != '{' {
		return ""
	}
	return string(answer.Error)
}
