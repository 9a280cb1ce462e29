package httpbridge

import (
	"context"
	"errors"
	"net/http"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// refusalFor returns an error as the client gets it. The status is 0 for one that nobody foresaw.
func refusalFor(err error) *view.Error {
	if refusal, ok := errors.AsType[*view.Error](err); ok {
		return refusal
	}
	refusal := &view.Error{Status: statusOf(err), Message: err.Error()}
	if badDocument, ok := errors.AsType[*skill.ValidationError](err); ok {
		refusal.Faults = badDocument.Faults
	}
	return refusal
}

// isAbsence reports whether an error says that the caller can see nothing at a path.
func isAbsence(err error) bool {
	return errors.Is(err, view.ErrConcealed) || refusalFor(err).Status == http.StatusNotFound
}

// statusOf is the one place where the node's errors meet HTTP.
func statusOf(err error) int {
	var badDocument *skill.ValidationError
	is := func(target error) bool { return errors.Is(err, target) }
	switch {
	case is(node.ErrBadDescriptor): // first, as it may wrap what is wrong with the publisher's document
		return http.StatusBadGateway
	case is(skill.ErrVersionIncompatible):
		return http.StatusUnprocessableEntity
	case is(skill.ErrTooLarge), is(node.ErrLimit):
		return http.StatusRequestEntityTooLarge
	case errors.As(err, &badDocument), is(node.ErrBadQuery), is(node.ErrUnpublishable), is(node.ErrBadToken), is(node.ErrBadName):
		return http.StatusBadRequest
	case is(node.ErrNotFound), is(node.ErrLink), is(node.ErrNoNative), is(node.ErrNoFile), is(node.ErrNoMember), is(node.ErrNoTeam):
		return http.StatusNotFound
	case is(node.ErrLight):
		return http.StatusNotImplemented
	case is(node.ErrWithheld):
		return http.StatusForbidden
	case is(node.ErrConflict), is(node.ErrTokenExists),
		is(node.ErrCannotInvite), is(node.ErrNotFounder), is(node.ErrFounder), is(node.ErrLeft):
		return http.StatusConflict
	case is(context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case is(node.ErrClosed), is(node.ErrDiskFull), is(node.ErrFileChanged), is(context.Canceled):
		return http.StatusServiceUnavailable
	case is(node.ErrUnreachable):
		return http.StatusBadGateway
	}
	return 0
}

// reasons has the names that the metrics count refusals under.
var reasons = map[int]string{
	http.StatusUnauthorized:          "no_token",
	http.StatusForbidden:             "forbidden",
	http.StatusNotFound:              "not_found",
	http.StatusRequestTimeout:        "timeout",
	http.StatusGatewayTimeout:        "timeout",
	http.StatusRequestEntityTooLarge: "too_large",
	http.StatusUnprocessableEntity:   "version",
	http.StatusTooManyRequests:       "busy",
	http.StatusBadGateway:            "unavailable",
	http.StatusServiceUnavailable:    "unavailable",
}
