package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/mcpheader"
	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/node/call"
)

// A Tool has what all calls of one tool share.
type Tool struct {
	name    string
	opening []byte // of its params, up to the arguments
	params  mcpheader.Params
}

// NewTool takes a tool's JSON, as its server listed it.
func NewTool(definition []byte) *Tool {
	var listed struct {
		Name   string         `json:"name"`
		Schema jsontext.Value `json:"inputSchema"`
	}
	_ = json.Unmarshal(definition, &listed) // what is of another shape asks for no header
	name, _ := jsontext.AppendQuote(nil, listed.Name)
	return &Tool{name: listed.Name, opening: fmt.Appendf(nil, `{"name":%s,"arguments":`, name), params: mcpheader.ParamsOf(listed.Schema)}
}

// Name is the one that its server knows it by.
func (t *Tool) Name() string { return t.name }

// A Lost is the failure of a call after which the session may be gone.
type Lost struct {
	Failure *call.Error
	Refused bool // the server answered, so if the session proves sound, that was about the call
}

func (l Lost) Error() string { return l.Failure.Error() }
func (l Lost) Unwrap() error { return l.Failure }

// CallTool returns a tool's result as the server gave it. Its error is a *call.Error, or a Lost that has one.
func (s *Session) CallTool(ctx context.Context, tool *Tool, req call.Request) ([]byte, error) {
	s.calls.Add(1)
	defer s.calls.Add(-1)
	request, err := s.toolRequest(tool, req)
	if err != nil {
		return nil, call.Refuse(call.BadRequest, "%v", err)
	}
	reply, err := s.exchange(ctx, request, req.OnProgress)
	switch {
	case err != nil:
		return nil, s.failureOf(ctx, err)
	case reply.tooLarge || len(reply.result)+len(reply.fault) > call.MaxResult:
		return nil, remote.ResultTooLarge()
	case reply.malformed:
		return nil, call.Fail(call.ServerError, call.MayHaveRun, "%v", errMalformed)
	case reply.fault != nil:
		return nil, remote.RPCFailure(reply.fault)
	case reply.result.Kind() != '{':
		return nil, call.Fail(call.ServerError, call.MayHaveRun, "the server's answer is no tool result")
	}
	return reply.result, nil
}

// failureOf takes a 400 or 404 in a session for the loss of that session, since servers say so in many ways.
func (s *Session) failureOf(ctx context.Context, err error) error {
	failure := remote.CallFailure(ctx, err)
	status, _ := errors.AsType[remote.StatusError](err)
	isRefusal := status.Code == http.StatusBadRequest || status.Code == http.StatusNotFound
	switch {
	case isRefusal && !s.isStateless():
		failure.Outcome = call.NotRun
		return Lost{Failure: failure, Refused: isRefusal}
	case failure.Reason == call.Unavailable && (isRefusal || status.Code == 0 || status.Code >= http.StatusInternalServerError):
		return Lost{Failure: failure, Refused: isRefusal}
	}
	return failure
}

// toolRequest uses the request's id as its progress token, so that no caller's own reaches the server.
func (s *Session) toolRequest(tool *Tool, req call.Request) (*outgoing, error) {
	arguments, err := objectOf("the arguments", req.Arguments)
	if err != nil {
		return nil, err
	}
	id := s.lastID.Add(1)
	var rest []byte
	switch {
	case s.isStateless():
		rest, err = statelessMembers(id, req)
	case len(req.InputResponses) > 0 || req.RequestState != "":
		err = errors.New("the server's version of MCP has no requests for input to respond to")
	case req.OnProgress != nil:
		rest = fmt.Appendf(nil, `,"_meta":{"progressToken":%d}`, id)
	}
	if err != nil {
		return nil, err
	}
	request := newOutgoing(id, "tools/call", tool.opening, arguments, rest, []byte("}"))
	if s.Transport == serverjson.Streamable && s.isStateless() {
		request.header = http.Header{"Mcp-Name": {mcpheader.Encode(tool.name)}}
		tool.params.Set(request.header, arguments)
	}
	return request, nil
}

// metaOpening is the start of a call's _meta, up to the client's capabilities.
var metaOpening = fmt.Sprintf(`,"_meta":{%q:%q,%q:{"name":%q,"version":%q},%q:`, mcp.MetaKeyProtocolVersion, statelessVersion,
	mcp.MetaKeyClientInfo, clientInfo.Name, clientInfo.Version, mcp.MetaKeyClientCapabilities)

// statelessMembers returns what follows the arguments where there is no handshake.
func statelessMembers(id int64, req call.Request) ([]byte, error) {
	capabilities, err := inputCapabilities(req.Capabilities)
	if err != nil {
		return nil, err
	}
	text := append([]byte(metaOpening), capabilities...)
	if req.OnProgress != nil {
		text = fmt.Appendf(text, `,"progressToken":%d`, id)
	}
	text = append(text, '}')
	if len(req.InputResponses) > 0 {
		responses, err := objectOf("the input responses", req.InputResponses)
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, `,"inputResponses":%s`, responses)
	}
	if req.RequestState != "" {
		return jsontext.AppendQuote(append(text, `,"requestState":`...), req.RequestState)
	}
	return text, nil
}

// inputCapabilities keeps those that requests for input need. Any other, such as tasks, would promise what a call cannot carry.
func inputCapabilities(all []byte) ([]byte, error) {
	if len(all) == 0 {
		return emptyObject, nil
	}
	var kept struct {
		Elicitation jsontext.Value `json:"elicitation,omitzero"`
		Sampling    jsontext.Value `json:"sampling,omitzero"`
		Roots       jsontext.Value `json:"roots,omitzero"`
	}
	if json.Unmarshal(all, &kept) != nil {
		return nil, errors.New("the capabilities must be a JSON object")
	}
	return json.Marshal(kept)
}

var emptyObject = []byte("{}")

// objectOf returns a caller's JSON on one line. It must be exactly one object, or it could add to the message around it.
func objectOf(what string, text jsontext.Value) ([]byte, error) {
	switch {
	case len(text) == 0 || string(text) == "null":
		return emptyObject, nil
	case text.Kind() != '{' || !text.IsValid():
		return nil, fmt.Errorf("%s must be a JSON object, in UTF-8 and with no name twice", what)
	case bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0:
		return text, nil
	}
	compact := text.Clone()
	err := compact.Compact()
	return compact, err
}
