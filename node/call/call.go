// Package call declares a call of a skill, and how it fails. The caller's node, the
// publisher and the source that runs it all use these same types.
//
// A result is the JSON of an MCP tool result, as its server gave it. One with isError set is
// no error here, nor is one that asks for input.
package call

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
)

// The limits of one call.
const (
	MaxArguments = 4 << 20 // bytes, with the input responses and the request state
	MaxResult    = 32 << 20
	MaxTime      = time.Hour
)

// Everyone stands for every member, among those that a skill is offered to.
const Everyone = "*"

// Request is what a caller gives. It cannot name a command, a URL or a header.
type Request struct {
	// Arguments is a JSON object. Empty is {}.
	Arguments []byte
	// ReadOnly has the publisher refuse a skill that is not read-only.
	ReadOnly bool
	// Pin is that of the definition which the caller has read. Empty takes the one that its node lists.
	Pin string

	// Capabilities is the JSON of the MCP client capabilities of a caller that can answer a request for input.
	Capabilities []byte
	// InputResponses and RequestState repeat a call whose result asked for input.
	InputResponses []byte
	RequestState   string

	// OnProgress, if set, is called one report at a time, and not after the call has returned.
	OnProgress func(Progress)
}

// Progress is a server's word on how far a call has come.
type Progress struct {
	Progress float64
	Total    float64 // zero if unknown
	Message  string
}

// Effect is what a skill says that it does. Most say nothing.
type Effect string

// The effects.
const (
	ReadOnly    Effect = "read_only"
	Destructive Effect = "destructive"
)

// EffectOf reads the annotations in the JSON of an MCP tool.
func EffectOf(tool []byte) Effect {
	var t struct {
		Annotations struct {
			ReadOnly    any `json:"readOnlyHint"`
			Destructive any `json:"destructiveHint"`
		} `json:"annotations"`
	}
	_ = json.Unmarshal(tool, &t) // annotations of another shape say nothing
	switch {
	case t.Annotations.ReadOnly == true:
		return ReadOnly
	case t.Annotations.Destructive == true:
		return Destructive
	}
	return ""
}

// Outcome says whether a call that failed had its effects.
type Outcome string

// The outcomes.
const (
	NotRun     Outcome = "not_run"
	Ran        Outcome = "ran"
	MayHaveRun Outcome = "unknown"
)

// Reason is why a call failed.
type Reason string

// The reasons.
const (
	NotFound    Reason = "not_found"     // there is no such skill, or none that the caller may see
	Ambiguous   Reason = "ambiguous"     // several hosts offer the id
	NotOffered  Reason = "not_offered"   // to this caller, or no longer
	NotReadOnly Reason = "not_read_only" // and the request said ReadOnly
	Changed     Reason = "changed"       // the definition no longer has the pin
	BadRequest  Reason = "bad_request"
	TooLarge    Reason = "too_large"
	Unavailable Reason = "unavailable"  // the publisher or its server could not be reached, or went away
	ServerError Reason = "server_error" // the server answered with an error in place of a result
	Cancelled   Reason = "cancelled"    // the caller gave up, or the time ran out
)

// Error is every failure of a call. Its text may be a peer's or a server's, and is not safe to print raw.
type Error struct {
	Reason  Reason
	Outcome Outcome
	Message string
	// RPC is the JSON-RPC error object of a ServerError, as the server gave it.
	RPC []byte
}

// Fail returns an *Error.
func Fail(reason Reason, outcome Outcome, format string, args ...any) *Error {
	return &Error{Reason: reason, Outcome: outcome, Message: fmt.Sprintf(format, args...)}
}

// Refuse returns the *Error of a call that did not run.
func Refuse(reason Reason, format string, args ...any) *Error {
	return Fail(reason, NotRun, format, args...)
}

func (e *Error) Error() string {
	switch e.Outcome {
	case NotRun:
		return e.Message + "; the call did not run"
	case Ran:
		return e.Message + "; the call ran"
	}
	return e.Message + "; the outcome is unknown: the call may have run"
}
