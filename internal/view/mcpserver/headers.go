package mcpserver

import (
	"net/http"
	"slices"

	"github.com/skillnode/skillnode/internal/mcpheader"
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
	case mcpheader.Decode(h.Get("Mcp-Name")) != m.Params.Name:
		return errorf(codeHeaderMismatch, "the header Mcp-Name must be %.200q, as in the body", m.Params.Name)
	}
	if err := tools.params(m.Params.Name).Check(h, m.Params.Arguments); err != nil {
		return errorf(codeHeaderMismatch, "%v", err)
	}
	return nil
}
