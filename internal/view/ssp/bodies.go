package ssp

import (
	"iter"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

type index struct {
	Protocol skill.Protocol `json:"protocol"`
	Provider skill.Provider `json:"provider"`
	Skills   array          `json:"skills"`
}

type registry[Skills any] struct {
	Protocol    skill.Protocol `json:"protocol"`
	Skills      Skills         `json:"skills"`
	Descriptors array          `json:"descriptors,omitzero"`
	Total       int            `json:"total"`
	Complete    bool           `json:"complete"` // after Descriptors, whose encoding may clear it
	NextCursor  string         `json:"next_cursor,omitempty"`
}

// Page is the body of GET /skills, for a client to decode.
type Page = registry[[]listing.Skill]

// array encodes one element at a time, so that a long one is never in memory whole.
type array iter.Seq[any]

func (a array) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for element := range a {
		if err := json.MarshalEncode(enc, element); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndArray)
}

func entries(found listing.Result, expand Expansion) array {
	return func(yield func(any) bool) {
		for s := range found.All() {
			if !yield(expand.Entry(s)) {
				return
			}
		}
	}
}

// Expansion is what an entry has beyond the protocol's seven members.
type Expansion struct{ Publisher, Details bool }

// Entry returns what to encode for a skill.
func (e Expansion) Entry(s listing.Skill) any {
	type publisher struct {
		listing.Publisher
		Mirrored bool `json:"mirrored,omitzero"` // it only copied the entry
	}
	var p *publisher
	if e.Publisher {
		p = &publisher{s.Publisher, s.Mirrored}
	}
	if e.Details {
		return &struct {
			listing.Skill
			Publisher *publisher `json:"publisher,omitzero"`
		}{s, p}
	}
	return &struct {
		skill.Entry
		Publisher *publisher `json:"publisher,omitzero"`
	}{s.Entry, p}
}

// ErrorBody is the body of a refusal.
type ErrorBody struct {
	Error Error `json:"error"`
}

// Error is a refusal in the protocol's terms.
type Error struct {
	Code    string        `json:"code"` // such as SKILL_NOT_FOUND
	Message string        `json:"message"`
	Details []skill.Fault `json:"details,omitempty"`
	Retry   *retryAdvice  `json:"retry,omitzero"`
}

type retryAdvice struct {
	SuggestedDelayMS int `json:"suggested_delay_ms"`
	MaxAttempts      int `json:"max_attempts"`
}

// validationError is the code of every status that has no other.
const validationError = "VALIDATION_ERROR"

var errorCodes = map[int]string{
	http.StatusUnauthorized:        "AUTH_REQUIRED",
	http.StatusForbidden:           "PERMISSION_DENIED",
	http.StatusNotFound:            "SKILL_NOT_FOUND",
	http.StatusRequestTimeout:      "INVOCATION_TIMEOUT",
	http.StatusGatewayTimeout:      "INVOCATION_TIMEOUT",
	http.StatusUnprocessableEntity: "VERSION_INCOMPATIBLE",
	http.StatusBadGateway:          "ENDPOINT_UNREACHABLE",
	http.StatusServiceUnavailable:  "ENDPOINT_UNREACHABLE",
}

// Refusal returns the ErrorBody for e.
func Refusal(e *view.Error) any {
	body := Error{Code: errorCodes[e.Status], Message: e.Message, Details: e.Faults}
	if body.Code == "" {
		body.Code = validationError
		if body.Details == nil {
			body.Details = []skill.Fault{{Message: e.Message}}
		}
	}
	if e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable {
		body.Retry = &retryAdvice{SuggestedDelayMS: 1000, MaxAttempts: 5}
	}
	return ErrorBody{body}
}
