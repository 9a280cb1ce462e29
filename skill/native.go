package skill

import "github.com/go-json-experiment/json/jsontext"

// MaxNativeSize is the most bytes that a native description's JSON may have.
const MaxNativeSize = 1 << 20

// NativeProtocol is the protocol in which a skill is called.
type NativeProtocol string

// The protocols that this release describes skills in.
const (
	MCP NativeProtocol = "mcp"
	A2A NativeProtocol = "a2a"
)

// Native describes a skill in its own protocol's terms, which a descriptor has no members for.
type Native struct {
	Protocol NativeProtocol `json:"protocol"`

	Server jsontext.Value `json:"server,omitzero"` // MCP: in the form of a registry's server.json
	Tool   jsontext.Value `json:"tool,omitzero"`   // MCP: as the server listed it; absent if the skill is the whole server

	Card  jsontext.Value `json:"card,omitzero"`  // A2A: the agent card
	Skill string         `json:"skill,omitzero"` // A2A: the id of one of the card's skills
}
