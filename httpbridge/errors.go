package httpbridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// A refusal is an error as the client gets it.
type refusal struct {
	status  int
	message string
	faults  []skill.Fault
	reason  string // for the metrics, where the status does not say enough
}

func (r *refusal) Error() string { return r.message }

func refusalf(status int, format string, args ...any) *refusal {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

func (r *refusal) because(reason string) *refusal {
	r.reason = reason
	return r
}

// invalid refuses one member of a body, or one query parameter.
func invalid(path, expected, actual, format string, args ...any) *refusal {
	r := refusalf(http.StatusBadRequest, format, args...)
	r.faults = []skill.Fault{{Path: path, Message: r.message, Expected: expected, Actual: fmt.Sprintf("%.80s", actual)}}
	return r
}

var errNoRoute = refusalf(http.StatusNotFound, "there is nothing at this path; /openapi.json lists the routes")

// statusOf is the one place where the node's errors meet HTTP. It returns 0 for an error that nobody foresaw.
func statusOf(err error) int {
	var badDocument *skill.ValidationError
	switch is := func(target error) bool { return errors.Is(err, target) }; {
	case is(node.ErrBadDescriptor): // first, as it may wrap what is wrong with the publisher's document
		return http.StatusBadGateway
	case is(skill.ErrVersionIncompatible):
		return http.StatusUnprocessableEntity
	case is(skill.ErrTooLarge), is(node.ErrLimit):
		return http.StatusRequestEntityTooLarge
	case errors.As(err, &badDocument), is(node.ErrBadQuery), is(node.ErrUnpublishable), is(node.ErrBadToken):
		return http.StatusBadRequest
	case is(node.ErrNotFound), is(node.ErrLink):
		return http.StatusNotFound
	case is(node.ErrConflict), is(node.ErrTokenExists):
		return http.StatusConflict
	case is(context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case is(node.ErrClosed), is(node.ErrDiskFull), is(context.Canceled):
		return http.StatusServiceUnavailable
	case is(node.ErrUnreachable):
		return http.StatusBadGateway
	}
	return 0
}

// describe returns the protocol's code for a status, and the name that the metrics count it under.
func describe(status int) (code, reason string) {
	switch status {
	case http.StatusUnauthorized:
		return "AUTH_REQUIRED", "no_token"
	case http.StatusForbidden:
		return "PERMISSION_DENIED", "forbidden"
	case http.StatusNotFound:
		return "SKILL_NOT_FOUND", "not_found"
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return "INVOCATION_TIMEOUT", "timeout"
	case http.StatusUnprocessableEntity:
		return "VERSION_INCOMPATIBLE", "version"
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return "ENDPOINT_UNREACHABLE", "unavailable"
	case http.StatusRequestEntityTooLarge:
		return "VALIDATION_ERROR", "too_large"
	case http.StatusTooManyRequests:
		return "VALIDATION_ERROR", "busy"
	}
	return "VALIDATION_ERROR", "invalid"
}

func (b *bridge) refusalFor(c *call, route *route, err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	r := &refusal{status: statusOf(err), message: err.Error()}
	if badDocument, ok := errors.AsType[*skill.ValidationError](err); ok {
		r.faults = badDocument.Faults
	}
	if r.status == 0 {
		b.opts.Logger.Error("a request failed", "route", route.pattern, "error", err)
		if r.status = http.StatusServiceUnavailable; !c.grant.Owner {
			r.message = "the node could not answer; its log says why"
		}
	}
	return r
}

type errorBody struct {
	Code    string        `json:"code"`
	Message string        `json:"message"`
	Details []skill.Fault `json:"details,omitempty"`
	Retry   *retryAdvice  `json:"retry,omitzero"`
}

type retryAdvice struct {
	SuggestedDelayMS int `json:"suggested_delay_ms"`
	MaxAttempts      int `json:"max_attempts"`
}

// refuse sends the protocol's error body. A handler returns an error only if it has sent nothing.
func (b *bridge) refuse(c *call, route *route, err error) {
	r := b.refusalFor(c, route, err)
	code, reason := describe(r.status)
	if r.reason != "" {
		reason = r.reason
	}
	body, h := errorBody{Code: code, Message: r.message, Details: r.faults}, c.w.Header()
	if code == "VALIDATION_ERROR" && body.Details == nil {
		body.Details = []skill.Fault{{Message: r.message}}
	}
	switch r.status {
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", `Bearer realm="skillnode"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
		body.Retry = &retryAdvice{SuggestedDelayMS: 1000, MaxAttempts: 5}
	}
	if c.r.ContentLength != 0 && c.r.ProtoMajor == 1 {
		h.Set("Connection", "close") // or net/http would wait for the rest of the body before it answers
	}
	b.metrics.refused(c, reason)
	// The path, the query and the message stay out of the log: a client may have put a token in them.
	b.opts.Logger.LogAttrs(c.r.Context(), slog.LevelDebug, "request refused",
		slog.String("route", route.pattern), slog.Int("status", r.status), slog.String("reason", reason), slog.String("client", c.r.RemoteAddr))
	_ = b.sendJSON(c, r.status, map[string]errorBody{"error": body}) // strings and numbers always encode
}
