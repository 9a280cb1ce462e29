package skill

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxNativeSize is the most bytes that a native description's JSON may have.
const MaxNativeSize = 1 << 20

// NativeProtocol is the protocol in which a skill is called.
type NativeProtocol string

// The protocols that this release describes skills in.
const (
	MCP         NativeProtocol = "mcp"
	A2A         NativeProtocol = "a2a"
	AgentSkills NativeProtocol = "agent-skills"
)

// Known reports whether this release can read a native description in the protocol.
func (p NativeProtocol) Known() bool { return p == MCP || p == A2A || p == AgentSkills }

// Native describes a skill in its own protocol's terms, which a descriptor has no members for.
type Native struct {
	Protocol NativeProtocol `json:"protocol"`

	Server jsontext.Value `json:"server,omitzero"` // MCP: in the form of a registry's server.json
	Tool   jsontext.Value `json:"tool,omitzero"`   // MCP: as the server listed it; absent if the skill is the whole server

	Card  jsontext.Value `json:"card,omitzero"`  // A2A: the agent card
	Skill string         `json:"skill,omitzero"` // A2A: the id of one of the card's skills

	Name  string `json:"name,omitzero"`  // AgentSkills: the name of its folder
	Files []File `json:"files,omitzero"` // AgentSkills: every file in that folder
}

// ParseNative reads a native description. It also returns its compact JSON, which keeps unknown
// members and the digits of numbers. Its error is a *ValidationError.
func ParseNative(data []byte) (*Native, []byte, error) {
	text, _, err := compactObject(data)
	if err != nil {
		return nil, nil, err
	}
	if len(text) > MaxNativeSize {
		return nil, nil, tooLarge("", "native description", int64(len(text)), MaxNativeSize)
	}
	var n Native
	err = json.Unmarshal(text, &n)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, nil, nativeFault(string(wrong.JSONPointer), cmp.Or(kindsOfValue[wrong.GoType], "a string"))
	}
	switch {
	case !n.Protocol.Known():
		err = nativeFault("/protocol", `"mcp", "a2a" or "agent-skills"`)
	case n.Protocol == MCP && n.Server.Kind() != '{':
		err = nativeFault("/server", "an object in the form of a registry's server.json")
	case n.Protocol == MCP && n.Tool != nil && n.Tool.Kind() != '{':
		err = nativeFault("/tool", "an object: the tool as its server lists it")
	case n.Protocol == A2A && n.Card.Kind() != '{':
		err = nativeFault("/card", "an object: the agent's card")
	case n.Protocol == AgentSkills:
		err = n.CheckManifest()
	case n.Files != nil:
		err = nativeFault("/files", `left out, unless the protocol is "agent-skills"`)
	}
	if err != nil {
		return nil, nil, err
	}
	return &n, text, nil
}

// kindsOfValue says what the members that are not strings must be.
var kindsOfValue = map[reflect.Type]string{
	reflect.TypeFor[[]File](): "a list",
	reflect.TypeFor[File]():   "an object",
	reflect.TypeFor[int]():    "a whole number",
	reflect.TypeFor[bool]():   "true or false",
	reflect.TypeFor[Digest](): "64 lower-case hex digits",
}

func nativeFault(path, expected string) error {
	return invalid(nil, Fault{
		Path:     path,
		Message:  fmt.Sprintf("in a native description this must be %s", expected),
		Expected: expected,
		Actual:   "nothing, or something else",
	})
}
