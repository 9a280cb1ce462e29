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

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/upstream/remote"
)

const (
	// lingerTime is how long the rest of an answer's stream may take, so that the connection is used again.
	lingerTime = time.Second
	// noticeTime is how long a message that nobody waits for, such as a cancellation, may take to send.
	noticeTime = 10 * time.Second
)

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
	send(ctx context.Context, m *outgoing) error
	close()
}

// A Session is safe for concurrent use.
type Session struct {
	Transport serverjson.TransportType
	Server    Greeting

	link     link
	onChange func()
	tasks    *loop.Group
	ended    context.Context // done when no more answers can come
	end      context.CancelFunc
	lastID   atomic.Int64
	calls    atomic.Int64           // of tools, in flight
	pending  sync.Map               // from an id to its *waiter
	version  atomic.Pointer[string] // agreed in a handshake; nil without one
}

func newSession(transport serverjson.TransportType, onChange func()) *Session {
	s := &Session{Transport: transport, onChange: onChange, tasks: loop.NewGroup()}
	s.ended, s.end = context.WithCancel(s.tasks.Context())
	return s
}

// HasEnded reports whether the session is closed, or its command or stream has ended.
func (s *Session) HasEnded() bool { return s.ended.Err() != nil }

// IsInUse reports whether a tool is being called.
func (s *Session) IsInUse() bool { return s.calls.Load() > 0 }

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
	reply, err := s.exchange(ctx, newOutgoing(s.lastID.Add(1), method, encoded), nil)
	switch {
	case err != nil:
		return nil, explain(ctx, err)
	case reply.tooLarge:
		return nil, remote.ErrTooLarge
	case reply.malformed:
		return nil, errMalformed
	case reply.fault != nil:
		return nil, RPCError(remote.RPCCode(reply.fault))
	}
	return reply.result, nil
}

// sendSoon is for a message that nobody waits for. If the server is gone, the next call finds out.
func (s *Session) sendSoon(m *outgoing) {
	s.tasks.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, noticeTime)
		defer cancel()
		_ = s.link.send(ctx, m)
	})
}

// explain keeps of an error only what cannot quote the server.
func explain(ctx context.Context, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	if errors.Is(err, remote.ErrTooLarge) {
		return remote.ErrTooLarge
	}
	if ctx.Err() != nil {
		return remote.ErrNoAnswer
	}
	return ErrNotMCP
}

func (s *Session) isPending(id int64) bool {
	_, waiting := s.pending.Load(id)
	return waiting
}

// handle never blocks, since one stream may carry the answers of all callers.
func (s *Session) handle(m message) {
	switch {
	case m.method == "":
		if w, waiting := s.pending.LoadAndDelete(numberOf(m.id)); waiting {
			w.(*waiter).replies <- m
		}
	case m.id != nil:
		s.sendSoon(answerTo(m))
	case m.method == "notifications/progress":
		s.noteProgress(m.params)
	case m.method == "notifications/tools/list_changed", m.method == "notifications/subscriptions/acknowledged":
		s.noteChange()
	}
}

func (s *Session) noteChange() {
	if s.onChange != nil {
		s.onChange()
	}
}

// receive runs the reader of a link that has one stream for all messages. The session ends with it.
func (s *Session) receive(read func()) {
	s.tasks.Go(func(ctx context.Context) {
		read()
		s.end()
		// The pause keeps a server that drops every session from being asked without end.
		if loop.Sleep(ctx, time.Second) {
			s.noteChange()
		}
	})
}
