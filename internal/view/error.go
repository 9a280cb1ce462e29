package view

import (
	"fmt"
	"net/http"

	"github.com/skillnode/skillnode/skill"
)

// Error is a refusal whose text is meant for the caller. Each view has its own body for one.
type Error struct {
	Status  int // of HTTP
	Message string
	Faults  []skill.Fault
	Reason  string // for the metrics, where the status does not say enough
}

// ErrNeedsToken and ErrNoRoute are the same for every view.
var (
	ErrNeedsToken = Errorf(http.StatusUnauthorized, "this needs a token; send it as Authorization: Bearer TOKEN, or as X-API-Key")
	ErrNoRoute    = Errorf(http.StatusNotFound, "there is nothing at this path; /openapi.json lists the routes")
)

// ErrIncomplete is for a client that cannot be told that an answer may lack something, and would take that for deleted.
var ErrIncomplete = Errorf(http.StatusServiceUnavailable,
	"the node does not have all of these skills yet; try again shortly, or see skillnode status").Because("not_ready")

// ErrConcealed reads as ErrNeedsToken does. In edition 1.0 it takes the place of 404 for an anonymous caller.
var ErrConcealed = Errorf(http.StatusUnauthorized, "%s", ErrNeedsToken.Message)

// Errorf formats a refusal.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses the member of a body, or the query parameter, at a JSON Pointer.
func Invalid(path, expected, actual, format string, args ...any) *Error {
	e := Errorf(http.StatusBadRequest, format, args...)
	e.Faults = []skill.Fault{{Path: path, Message: e.Message, Expected: expected, Actual: fmt.Sprintf("%.80s", actual)}}
	return e
}

// Because sets the reason.
func (e *Error) Because(reason string) *Error {
	e.Reason = reason
	return e
}

func (e *Error) Error() string { return e.Message }
