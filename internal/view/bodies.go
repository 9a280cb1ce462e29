package view

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// Status is the body of GET /status.
type Status struct {
	node.Status
	Readers  Readers         `json:"readers,omitzero"`
	MayCall  bool            `json:"may_call,omitzero"` // of whoever asks
	Version  string          `json:"version,omitempty"`
	Problems []node.Problem  `json:"problems,omitzero"` // only for the owner
	Notes    []node.Problem  `json:"notes,omitempty"`   // the same
	Sources  []source.Status `json:"sources,omitempty"` // the same
	Blocked  []string        `json:"blocked,omitempty"` // the same
	Allowed  []string        `json:"allowed,omitempty"` // the same; if there are any, all others are blocked
}

// Readers says who can read a node's skills that are not private.
type Readers struct {
	Peers node.Audience `json:"peers"`
	HTTP  node.Audience `json:"http,omitzero"`
}

// ReadersOf takes who can read a node's bridge, and who can instead, if that differs, while its network is closed.
func ReadersOf(n *node.Node, overHTTP, whileClosed node.Audience) Readers {
	if door.Of(n).IsClosedNetwork() {
		overHTTP = cmp.Or(whileClosed, overHTTP)
	}
	return Readers{Peers: n.Audience(), HTTP: overHTTP}
}

// Network is the body of GET /network.
type Network struct {
	Status          Status                  `json:"status"`
	Peers           []string                `json:"peers"`
	Types           map[skill.Type]int      `json:"types"` // of all publishers, listed here or not
	Publishers      []node.PublisherSummary `json:"publishers"`
	PublishersTotal int                     `json:"publishers_total"`
	Nodes           []node.Summary          `json:"nodes"`
	NodesTotal      int                     `json:"nodes_total"`
	Tags            []node.TagCount         `json:"tags"`
	NetworkKey      bool                    `json:"network_key"` // needed to join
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

// RequestList is the body of GET /approvals.
type RequestList struct {
	Waiting []source.Request `json:"waiting"`
}

// Approval is the body of POST /approvals.
type Approval struct {
	Names []string `json:"names"`
}

// TokenList is the body of GET /tokens.
type TokenList struct {
	Tokens []node.Token `json:"tokens"`
}

// TokenRequest is the body of POST /tokens.
type TokenRequest struct {
	Name    string `json:"name"`
	Publish string `json:"publish,omitempty"`
	Call    bool   `json:"call,omitzero"`
	Expires string `json:"expires,omitempty"` // a duration
}

// IssuedToken is the answer to a TokenRequest.
type IssuedToken struct {
	TokenRequest
	Token string `json:"token"`
}

// MemberList is the body of GET /members.
type MemberList struct {
	Members []node.Member `json:"members"`
}

// InvitationRequest is the body of POST /members.
type InvitationRequest struct {
	Name     string   `json:"name"`
	Groups   []string `json:"groups,omitempty"`
	Reusable bool     `json:"reusable,omitzero"`
	Expires  string   `json:"expires,omitempty"` // a duration
}

// GroupList is the body of PUT /members/{name}/groups.
type GroupList struct {
	Groups []string `json:"groups"`
}

// Departure is the answer to DELETE /team.
type Departure struct {
	StaysInRoster bool `json:"stays_in_roster"`
}
