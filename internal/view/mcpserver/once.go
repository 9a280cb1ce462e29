package mcpserver

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// sayOnce leaves out of an answer what another part of it says in full. The native
// description stays whole, and so does the descriptor of a skill that is no MCP tool or A2A skill.
func (out *getOutput) sayOnce() {
	var descriptor struct {
		Description string `json:"description"`
	}
	if json.Unmarshal(out.Descriptor, &descriptor) != nil {
		return
	}
	out.Skill.Description = ""
	out.Skill.Tags = nil

	type described struct {
		Description string `json:"description"`
	}
	var native struct {
		Tool struct {
			described
			InputSchema  jsontext.Value `json:"inputSchema"`
			OutputSchema jsontext.Value `json:"outputSchema"`
		} `json:"tool"`
		Card struct {
			Skills []described `json:"skills"`
		} `json:"card"`
	}
	if json.Unmarshal(out.Native, &native) != nil {
		return
	}
	var repeated []string
	repeats := func(d described) bool { return strings.TrimSpace(d.Description) == descriptor.Description }
	if repeats(native.Tool.described) || slices.ContainsFunc(native.Card.Skills, repeats) {
		repeated = append(repeated, "description")
	}
	if native.Tool.InputSchema != nil || out.Skill.InputSchema != nil {
		repeated = append(repeated, "id", "name", "version", "capability_type", "access", "inputs")
	}
	if native.Tool.OutputSchema != nil {
		repeated = append(repeated, "output")
	}
	if repeated != nil {
		out.Descriptor = without(out.Descriptor, append(repeated, "proof")) // which covers only the whole
	}
}

// without returns an object that has been read, less some members, and with the others as they were.
func without(object jsontext.Value, names []string) jsontext.Value {
	var kept [][]byte
	members := jsontext.NewDecoder(bytes.NewReader(object))
	_, _ = members.ReadToken()
	for members.PeekKind() == '"' {
		token, _ := members.ReadToken()
		name := token.String()
		if value, _ := members.ReadValue(); !slices.Contains(names, name) {
			kept = append(kept, slices.Concat(encode(name), []byte(":"), value))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(kept, []byte(",")), []byte("}"))
}
