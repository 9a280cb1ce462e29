package probe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/base/loop"
)

// The transports, as a registry names them.
const (
	streamable = "streamable-http"
	sse        = "sse"
	stdio      = "stdio"
)

const (
	statelessVersion = "2026-07-28" // the first with no handshake
	handshakeVersion = "2025-11-25" // the last with one
	// discoverTimeout is short since an older server may ignore a method that it does not know.
	discoverTimeout = 5 * time.Second
	// drainTime lets the SDK read a stream to its end after the answer, so that its connection is used again.
	drainTime = time.Second
)

var (
	errNotMCP = errors.New("it closed the connection, or sent something that is not MCP")

	clientInfo = mcp.Implementation{Name: "skillnode", Version: "1"}
	// lenient leaves it to the converter to judge each tool.
	lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

// rpcError is a JSON-RPC error's code. Its message is dropped, since a server may quote credentials in it.
type rpcError int64

func (e rpcError) Error() string {
	return fmt.Sprintf("it answered with the JSON-RPC error %d", int64(e))
}

type object = map[string]any

// A session speaks MCP over one of the SDK's transports. The SDK's own client is not used: it rounds
// large numbers, caches lists, and waits for ever on a GET stream that sends no headers.
type session struct {
	transport string
	onChange  func()  // nil if nobody listens
	client    *client // nil for a command
	url       string

	conn    mcp.Connection
	tasks   *loop.Group
	ended   chan struct{}
	lastID  atomic.Int64
	pending sync.Map               // from jsonrpc.ID to chan *jsonrpc.Response
	version atomic.Pointer[string] // agreed in a handshake; nil without one
	server  greeting
}

// greeting is the result of initialize or of server/discover.
type greeting struct {
	ProtocolVersion   string                    `json:"protocolVersion"`
	SupportedVersions []string                  `json:"supportedVersions"`
	ServerInfo        jsontext.Value            `json:"serverInfo"`
	Meta              map[string]jsontext.Value `json:"_meta"`
	Instructions      string                    `json:"instructions"`
	Capabilities      struct {
		Tools struct {
			ListChanged bool `json:"listChanged"`
		} `json:"tools"`
	} `json:"capabilities"`
}

func (s *session) open(ctx context.Context, over mcp.Transport) (err error) {
	connecting, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s.conn, err = over.Connect(connecting)
	if err != nil {
		return explain(connecting, err)
	}
	s.tasks, s.ended = loop.NewGroup(), make(chan struct{})
	s.tasks.Go(s.receive)
	if err := s.greet(ctx); err != nil {
		s.close()
		return err
	}
	if s.onChange != nil && s.server.Capabilities.Tools.ListChanged {
		s.tasks.Go(s.listen)
	}
	return nil
}

func (s *session) close() {
	_ = s.conn.Close() // the server may be gone
	s.tasks.Stop()
}

// greet starts with the handshake on the older transports, where a first message of another kind crashes some servers.
func (s *session) greet(ctx context.Context) error {
	if s.transport == streamable {
		if s.discover(ctx) {
			return nil
		}
		return s.initialize(ctx)
	}
	err := s.initialize(ctx)
	if _, refused := errors.AsType[rpcError](err); refused && s.discover(ctx) {
		return nil
	}
	return err
}

func (s *session) discover(ctx context.Context) bool {
	var got greeting
	err := s.call(ctx, discoverTimeout, "server/discover", s.params(), &got)
	if err != nil || !slices.Contains(got.SupportedVersions, statelessVersion) {
		return false
	}
	got.ServerInfo, got.Meta = got.Meta[mcp.MetaKeyServerInfo], nil
	s.server = got
	return true
}

func (s *session) initialize(ctx context.Context) error {
	limit := requestTimeout
	if s.transport == stdio {
		limit = commandTimeout
	}
	err := s.call(ctx, limit, "initialize", object{"protocolVersion": handshakeVersion, "clientInfo": clientInfo, "capabilities": object{}}, &s.server)
	if err != nil {
		return err
	}
	if s.server.ProtocolVersion == "" {
		return errNotMCP
	}
	s.version.Store(&s.server.ProtocolVersion)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.conn.Write(ctx, &jsonrpc.Request{Method: "notifications/initialized"}); err != nil {
		return explain(ctx, err)
	}
	return nil
}

// params returns what every request must carry.
func (s *session) params() object {
	if s.version.Load() != nil {
		return object{}
	}
	return object{"_meta": object{
		mcp.MetaKeyProtocolVersion: statelessVersion, mcp.MetaKeyClientInfo: clientInfo, mcp.MetaKeyClientCapabilities: object{},
	}}
}

// versionedClient states the agreed version on each request, which the SDK's transport does only for its own client.
func (s *session) versionedClient() *http.Client {
	return &http.Client{Transport: s, CheckRedirect: s.client.CheckRedirect}
}

// RoundTrip implements versionedClient.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	if version := s.version.Load(); version != nil {
		req = req.Clone(req.Context())
		req.Header.Set("Mcp-Protocol-Version", *version)
	}
	return s.client.RoundTrip(req)
}

func (s *session) call(ctx context.Context, limit time.Duration, method string, params object, result any) error {
	encoded, err := json.Marshal(params)
	if err != nil {
		return err
	}
	id, _ := jsonrpc.MakeID(float64(s.lastID.Add(1))) // a number is valid
	replies := make(chan *jsonrpc.Response, 1)
	s.pending.Store(id, replies)
	defer s.pending.Delete(id)

	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request, abort := context.WithCancel(s.tasks.Context())
	defer func() { time.AfterFunc(drainTime, abort) }()
	defer context.AfterFunc(ctx, abort)()
	if err := s.conn.Write(request, &jsonrpc.Request{ID: id, Method: method, Params: encoded}); err != nil {
		return explain(ctx, err)
	}
	var reply *jsonrpc.Response
	select {
	case reply = <-replies:
	case <-ctx.Done():
		return errNoAnswer
	case <-s.ended:
		if len(replies) == 0 {
			return errNotMCP
		}
		reply = <-replies
	}
	if reply.Error != nil {
		return explain(ctx, reply.Error)
	}
	if json.Unmarshal(reply.Result, result, lenient) != nil {
		return errNotMCP
	}
	return nil
}

// explain keeps of an error only what cannot quote the server.
func explain(ctx context.Context, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return rpcError(refusal.Code)
	}
	if ctx.Err() != nil {
		return errNoAnswer
	}
	return errNotMCP
}

func (s *session) receive(ctx context.Context) {
	for {
		message, err := s.conn.Read(ctx)
		if err != nil {
			break
		}
		s.handle(ctx, message)
	}
	close(s.ended)
	// The pause keeps a server that drops every session from being asked without end.
	if s.onChange != nil && loop.Sleep(ctx, time.Second) {
		s.onChange()
	}
}

func (s *session) handle(ctx context.Context, message jsonrpc.Message) {
	switch m := message.(type) {
	case *jsonrpc.Response:
		if replies, waiting := s.pending.LoadAndDelete(m.ID); waiting {
			replies.(chan *jsonrpc.Response) <- m
		}
	case *jsonrpc.Request:
		switch {
		case m.IsCall():
			reply := &jsonrpc.Response{ID: m.ID, Result: []byte("{}")}
			if m.Method != "ping" {
				reply = &jsonrpc.Response{ID: m.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this client only lists tools"}}
			}
			_ = s.conn.Write(ctx, reply) // the next call finds out if the server is gone
		case s.onChange == nil:
		case m.Method == "notifications/tools/list_changed", m.Method == "notifications/subscriptions/acknowledged":
			s.onChange()
		}
	}
}
