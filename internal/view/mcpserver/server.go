// Package mcpserver lets an agent search the network and call what it finds, over the Model Context
// Protocol. It knows only what a view.Caller tells it, so the bridge's access rules are its rules too.
//
// It speaks the protocol's few methods for tools itself, in both generations, since
// definitions and results must pass as their servers wrote them.
package mcpserver

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/mcpheader"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/call"
)

const (
	// From statelessVersion on there is no handshake, and each request names its revision.
	statelessVersion = "2026-07-28"
	lastHandshake    = "2025-11-25"

	// maxBatch keeps one small request, in the protocol versions that batch, from starting hundreds of searches.
	maxBatch = 16
	// maxErrorLength bounds an error's text, which may quote a peer.
	maxErrorLength = 4000
)

var versions = []string{statelessVersion, lastHandshake, "2025-06-18", "2025-03-26", "2024-11-05"}

// Tools is what a server serves to one caller: Network or Offered.
type Tools interface {
	about() about
	list(context.Context) ([]jsontext.Value, error)
	params(tool string) mcpheader.Params
	call(ctx context.Context, name string, req call.Request) ([]byte, *rpcError)
}

type about struct {
	name, instructions string
	// watch, if the list can change, calls begun once it would notice a change, and then changed after each, until ctx ends.
	watch func(ctx context.Context, begun, changed func())
}

// Server answers the clients of one bridge, or the one on standard input.
type Server struct {
	version string

	mu      sync.Mutex
	running map[requestKey]*context.CancelFunc
}

// A requestKey is how a client names a request that it cancels.
type requestKey struct{ client, id string }

// New returns a server that gives that version as its own.
func New(version string) *Server {
	return &Server{version: version, running: map[requestKey]*context.CancelFunc{}}
}

// An exchange is one message from a client, and the means to send notifications ahead of its answer.
type exchange struct {
	*message
	tools  Tools
	client string // empty if its requests cannot be told from those of others
	notify func(Text)
}

// begin takes a message in its turn, so that a cancellation finds the request that came before it.
func (s *Server) begin(ctx context.Context, x exchange) (_ context.Context, end func()) {
	switch {
	case x.client == "":
	case x.wantsAnswer():
		return s.track(ctx, requestKey{client: x.client, id: string(x.ID)})
	case x.Method == "notifications/cancelled":
		s.cancel(requestKey{client: x.client, id: string(x.Params.RequestID)})
	}
	return ctx, func() {}
}

func (s *Server) track(ctx context.Context, key requestKey) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[key] = &cancel
	return ctx, func() {
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.running[key] == &cancel { // or else the client has used the id again
			delete(s.running, key)
		}
	}
}

func (s *Server) cancel(key requestKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.running[key]; cancel != nil {
		(*cancel)()
	}
}

// answer returns the answer to a request, and the error in it if there is one.
func (s *Server) answer(ctx context.Context, x exchange) (Text, *rpcError) {
	result, failure := s.serve(ctx, x)
	if failure != nil {
		return x.withError(failure), failure
	}
	return x.withResult(result), nil
}

// answerBatch returns nil if none of the messages is a request.
func (s *Server) answerBatch(ctx context.Context, messages []*message, x exchange) (answers Text) {
	separator := "["
	for _, x.message = range messages {
		running, end := s.begin(ctx, x)
		if x.wantsAnswer() {
			text, _ := s.answer(running, x)
			answers = append(answers, []byte(separator))
			answers = append(answers, text...)
			separator = ","
		}
		end()
	}
	if answers == nil {
		return nil
	}
	return append(answers, []byte("]"))
}

func (s *Server) serve(ctx context.Context, x exchange) ([]byte, *rpcError) {
	switch meta := x.Params.Meta; {
	case x.fault != nil:
		return nil, x.fault
	case meta.Version != "" && !slices.Contains(versions, meta.Version):
		return nil, unsupported(meta.Version)
	case x.isStateless() && meta.Capabilities.Kind() != '{':
		return nil, errorf(codeInvalidParams, "_meta lacks the object io.modelcontextprotocol/clientCapabilities")
	}
	switch method, stateless := x.Method, x.isStateless(); {
	case method == "tools/call":
		return callTool(ctx, x)
	case method == "tools/list":
		return s.listTools(ctx, x)
	case method == "server/discover" && stateless:
		return encode(s.uncached(x, describe(x.tools, object{"supportedVersions": versions}))), nil
	case method == "subscriptions/listen" && stateless:
		return listen(ctx, x), nil
	case method == "initialize" && !stateless:
		agreed := x.Params.ProtocolVersion
		if agreed >= statelessVersion || !slices.Contains(versions, agreed) {
			agreed = lastHandshake
		}
		return encode(describe(x.tools, object{"protocolVersion": agreed, "serverInfo": s.info(x.tools)})), nil
	case (method == "ping" || method == "logging/setLevel") && !stateless:
		return []byte("{}"), nil
	}
	return nil, errorf(codeNoMethod, "this server has no method %.100q; it serves tools", x.Method)
}

func unsupported(version string) *rpcError {
	e := errorf(codeUnsupportedVersion, "this server does not speak the protocol version %.40q", version)
	e.Data = object{"supported": versions, "requested": version}
	return e
}

func (s *Server) info(tools Tools) object {
	return object{"name": tools.about().name, "version": s.version}
}

// describe adds to a result what both generations say of a server.
func describe(tools Tools, result object) object {
	a := tools.about()
	result["capabilities"] = object{"tools": object{"listChanged": a.watch != nil}}
	result["instructions"] = a.instructions
	return result
}

// uncached completes a result that depends on the caller's token.
func (s *Server) uncached(x exchange, result object) object {
	if x.isStateless() {
		result["ttlMs"] = 0
		result["cacheScope"] = "private"
		result["_meta"] = object{"io.modelcontextprotocol/serverInfo": s.info(x.tools)}
	}
	return result
}

func (s *Server) listTools(ctx context.Context, x exchange) ([]byte, *rpcError) {
	tools, err := x.tools.list(ctx)
	if err != nil {
		return nil, errorf(codeInternal, "%v", err)
	}
	return encode(s.uncached(x, object{"tools": tools})), nil
}

func callTool(ctx context.Context, x exchange) ([]byte, *rpcError) {
	p := &x.Params
	req := call.Request{Arguments: orNone(p.Arguments)}
	if x.isStateless() {
		req.Capabilities = p.Meta.Capabilities
		req.InputResponses = orNone(p.InputResponses)
		req.RequestState = p.RequestState
	}
	if isName(p.Meta.ProgressToken) {
		req.OnProgress = x.reportProgress
	}
	result, failure := x.tools.call(ctx, p.Name, req)
	if failure == nil && !x.isStateless() && view.VerdictOf(result).NeedsInput() {
		return failedCall(view.ErrNeedsInput), nil
	}
	return result, failure
}

func (x exchange) reportProgress(p call.Progress) {
	if sum := p.Progress + p.Total; math.IsNaN(sum) || math.IsInf(sum, 0) { // JSON has no such numbers
		return
	}
	x.notify(notification("notifications/progress", struct {
		Token jsontext.Value `json:"progressToken"`
		view.Progress
	}{x.Params.Meta.ProgressToken, view.Progress(p)}))
}

const listChanged = "notifications/tools/list_changed"

// listen reports changes to the list of tools until the client gives up, or returns at once if there can be none.
func listen(ctx context.Context, x exchange) []byte {
	watch := x.tools.about().watch
	granted := subscriptions{Tools: x.Params.Notifications.Tools && watch != nil}
	meta := object{"io.modelcontextprotocol/subscriptionId": x.ID}
	acknowledge := func() {
		x.notify(notification("notifications/subscriptions/acknowledged", object{"_meta": meta, "notifications": granted}))
	}
	if granted.Tools {
		watch(ctx, acknowledge, func() { x.notify(notification(listChanged, object{"_meta": meta})) })
	} else {
		acknowledge()
	}
	return encode(object{"_meta": meta})
}

// Watch is listen for the revisions before 2026, in which no request asks for it. It calls begun once it would notice a change.
func Watch(ctx context.Context, tools Tools, begun func(), notify func(Text)) {
	if watch := tools.about().watch; watch != nil {
		watch(ctx, begun, func() { notify(notification(listChanged, object{})) })
	}
}
