package view

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
)

// Status is the body of GET /status.
type Status struct {
	node.Status
	Version  string          `json:"version,omitempty"`
	Problems []node.Problem  `json:"problems,omitzero"` // only for the owner
	Notes    []node.Problem  `json:"notes,omitempty"`   // the same
	Sources  []source.Status `json:"sources,omitempty"` // the same
}

// Presence is the body of GET /peers/{peer}/presence.
type Presence struct {
	Presence node.Presence `json:"presence"`
}

// NativeSkill is the body of PUT /skills/{id} for a skill that has a native description.
type NativeSkill struct {
	Descriptor jsontext.Value `json:"descriptor"`
	Native     jsontext.Value `json:"native"`
}

// TokenList is the body of GET /tokens.
type TokenList struct {
	Tokens []node.Token `json:"tokens"`
}

// TokenRequest is the body of POST /tokens.
type TokenRequest struct {
	Name    string `json:"name"`
	Publish string `json:"publish,omitempty"`
}

// IssuedToken is the answer to a TokenRequest.
type IssuedToken struct {
	TokenRequest
	Token string `json:"token"`
}
