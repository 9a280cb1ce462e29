package mcpserver

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
)

// checkHeaders holds a request to what its headers say of it, which a proxy may have acted on.
func checkHeaders(h http.Header, m *message, tools Tools) *rpcError {
	inHeader, inBody := h.Get("Mcp-Protocol-Version"), m.Params.Meta.Version
	switch {
	case inBody != "" && inHeader != inBody:
		return errorf(codeHeaderMismatch, "the header Mcp-Protocol-Version must be %.40q, as in _meta", inBody)
	case inHeader != "" && !slices.Contains(versions, inHeader):
		return unsupported(inHeader)
	case inHeader < statelessVersion:
		return nil
	case inBody == "":
		m.Params.Meta.Version = inHeader // for the status of the answer
		return errorf(codeInvalidParams, "_meta lacks io.modelcontextprotocol/protocolVersion")
	case h.Get("Mcp-Method") != m.Method:
		return errorf(codeHeaderMismatch, "the header Mcp-Method must be %.100q, as in the body", m.Method)
	case m.Method != "tools/call":
		return nil
	case decodeHeader(h.Get("Mcp-Name")) != m.Params.Name:
		return errorf(codeHeaderMismatch, "the header Mcp-Name must be %.200q, as in the body", m.Params.Name)
	}
	for _, mirror := range tools.mirrors(m.Params.Name) {
		if !mirror.agrees(h, m.Params.Arguments) {
			return errorf(codeHeaderMismatch, "the header %.100s must repeat the argument %.100q", mirror.header, strings.Join(mirror.path, "."))
		}
	}
	return nil
}

// A mirror is an argument that a tool's schema asks a client to repeat in a header.
type mirror struct {
	path   []string
	header string
}

// mirrorsOf takes any decoded JSON for the schema of the value at a path.
func mirrorsOf(schema any, path []string) (mirrors []mirror) {
	members, _ := schema.(map[string]any)
	if name, ok := members["x-mcp-header"].(string); ok && path != nil {
		mirrors = append(mirrors, mirror{path: path, header: "Mcp-Param-" + name})
	}
	properties, _ := members["properties"].(map[string]any)
	for name, inner := range properties {
		mirrors = append(mirrors, mirrorsOf(inner, append(slices.Clip(path), name))...)
	}
	return mirrors
}

func (m mirror) agrees(h http.Header, arguments jsontext.Value) bool {
	argument := arguments
	for _, name := range m.path {
		var members map[string]jsontext.Value
		_ = json.Unmarshal(argument, &members, view.AsGiven) // what is no object has none
		argument = members[name]
	}
	sent := h.Values(m.header)
	if len(sent) != 1 {
		return len(sent) == 0 && orNone(argument) == nil
	}
	switch text := decodeHeader(sent[0]); argument.Kind() {
	case '"':
		unquoted, err := jsontext.AppendUnquote(nil, argument)
		return err == nil && text == string(unquoted)
	case '0':
		inHeader, err := strconv.ParseFloat(text, 64)
		inBody, _ := strconv.ParseFloat(string(argument), 64)
		return err == nil && inHeader == inBody
	case 't', 'f':
		return text == string(argument)
	}
	return false
}

// decodeHeader undoes the wrapping of a value that a header cannot carry as it is.
func decodeHeader(value string) string {
	encoded, opens := strings.CutPrefix(value, "=?base64?")
	encoded, closes := strings.CutSuffix(encoded, "?=")
	if !opens || !closes {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return value
	}
	return string(decoded)
}
