// Package mcpclient speaks MCP to one server: a command, or a URL over streamable HTTP or SSE, in either generation of the protocol.
//
// A Session takes any number of requests at once, and one that fails or is given up harms no other. Results stay raw JSON.
// The SDK's own client is not used: it rounds large numbers, caches lists, and ends a session at many errors.
// No error's text quotes the server, which may repeat a credential.
package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/upstream/remote"
)

// A Transport is named as in a registry.
type Transport string

// The transports.
const (
	Streamable Transport = "streamable-http"
	SSE        Transport = "sse"
	Stdio      Transport = "stdio"
)

// lingerTime is how long what follows a call may take: the rest of its
// answer's stream, so that the connection is used again, or its cancellation.
const lingerTime = time.Second

// ErrNotMCP means that a server ended, or broke the protocol.
var ErrNotMCP = errors.New("it closed the connection, or sent something that is not MCP")

// An RPCError is the code of a JSON-RPC error.
type RPCError int64

func (e RPCError) Error() string {
	return fmt.Sprintf("it answered with the JSON-RPC error %d", int64(e))
}

// Params are a request's. A jsontext.Value among them is sent as it is.
type Params map[string]any

// A link carries messages to a server, and hands what comes back to Session.handle.
type link interface {
	// send may return only once the answer has been handled.
	send(ctx context.Context, message jsonrpc.Message) error
	close()
}

// A Session is safe for concurrent use.
type Session struct {
	Transport Transport
	Server    Greeting

	link     link
	onChange func()
	tasks    *loop.Group
	ended    chan struct{} // closed when no more answers can come
	lastID   atomic.Int64
	pending  sync.Map               // from jsonrpc.ID to chan *jsonrpc.Response
	version  atomic.Pointer[string] // agreed in a handshake; nil without one
}

func newSession(transport Transport, onChange func()) *Session {
	return &Session{Transport: transport, onChange: onChange, tasks: loop.NewGroup(), ended: make(chan struct{})}
}

// Close ends the session, and a command with all that it started.
func (s *Session) Close() {
	s.link.close()
	s.tasks.Stop()
}

func (s *Session) isStateless() bool { return s.version.Load() == nil }

// Call returns a request's result. If ctx ends first, it tells the server so and fails with remote.ErrNoAnswer.
func (s *Session) Call(ctx context.Context, method string, params Params) (jsontext.Value, error) {
	all := Params{}
	if s.isStateless() && method != initialize {
		all["_meta"] = statelessMeta
	}
	maps.Copy(all, params)
	encoded, err := json.Marshal(all)
	if err != nil {
		return nil, err
	}
	id, _ := jsonrpc.MakeID(float64(s.lastID.Add(1))) // a number is valid
	reply, err := s.exchange(ctx, &jsonrpc.Request{ID: id, Method: method, Params: encoded})
	if err != nil && ctx.Err() != nil {
		s.cancel(id)
	}
	if err == nil {
		err = reply.Error
	}
	if err != nil {
		return nil, explain(ctx, err)
	}
	return jsontext.Value(reply.Result), nil
}

// exchange sends in the background, since a server may stop reading at any byte.
func (s *Session) exchange(ctx context.Context, request *jsonrpc.Request) (*jsonrpc.Response, error) {
	replies, failed := make(chan *jsonrpc.Response, 1), make(chan error, 1)
	s.pending.Store(request.ID, replies)
	defer s.pending.Delete(request.ID)
	sending, abort := context.WithCancel(s.tasks.Context())
	s.tasks.Go(func(context.Context) {
		defer abort()
		if err := s.link.send(sending, request); err != nil {
			failed <- err
		}
	})
	err := ErrNotMCP
	select {
	case reply := <-replies:
		time.AfterFunc(lingerTime, abort)
		return reply, nil
	case err = <-failed:
	case <-ctx.Done():
		err = ctx.Err()
	case <-s.ended:
	case <-s.tasks.Context().Done():
	}
	abort()
	if len(replies) > 0 {
		return <-replies, nil
	}
	return nil, err
}

// cancel has nothing to add where ending a request's stream has already said it, or before the handshake.
func (s *Session) cancel(id jsonrpc.ID) {
	if s.Transport == Streamable && s.isStateless() || s.Server.ProtocolVersion == "" {
		return
	}
	params, _ := json.Marshal(Params{"requestId": id.Raw()}) // a number
	s.sendSoon(&jsonrpc.Request{Method: "notifications/cancelled", Params: params})
}

// sendSoon is for a message that nobody waits for. If the server is gone, the next call finds out.
func (s *Session) sendSoon(message jsonrpc.Message) {
	s.tasks.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, lingerTime)
		defer cancel()
		_ = s.link.send(ctx, message)
	})
}

// explain keeps of an error only what cannot quote the server.
func explain(ctx context.Context, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return RPCError(refusal.Code)
	}
	if ctx.Err() != nil {
		return remote.ErrNoAnswer
	}
	return ErrNotMCP
}

func (s *Session) isPending(id jsonrpc.ID) bool {
	_, waiting := s.pending.Load(id)
	return waiting
}

func (s *Session) handle(message jsonrpc.Message) {
	switch m := message.(type) {
	case *jsonrpc.Response:
		if replies, waiting := s.pending.LoadAndDelete(m.ID); waiting {
			replies.(chan *jsonrpc.Response) <- m
		}
	case *jsonrpc.Request:
		switch {
		case m.IsCall() && m.Method == "ping":
			s.sendSoon(&jsonrpc.Response{ID: m.ID, Result: []byte("{}")})
		case m.IsCall():
			refusal := &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this client takes no requests"}
			s.sendSoon(&jsonrpc.Response{ID: m.ID, Error: refusal})
		case m.Method == "notifications/tools/list_changed", m.Method == "notifications/subscriptions/acknowledged":
			s.noteChange()
		}
	}
}

func (s *Session) noteChange() {
	if s.onChange != nil {
		s.onChange()
	}
}

// receive handles the messages of a link that has one stream for all of them, until that ends.
func (s *Session) receive(read func(context.Context) (jsonrpc.Message, error)) {
	s.tasks.Go(func(ctx context.Context) {
		for message, err := read(ctx); err == nil; message, err = read(ctx) {
			s.handle(message)
		}
		close(s.ended)
		// The pause keeps a server that drops every session from being asked without end.
		if loop.Sleep(ctx, time.Second) {
			s.noteChange()
		}
	})
}
