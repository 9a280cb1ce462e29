package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/upstream/remote"
)

const (
	goodbyeTimeout = time.Second
	// maxResumes ends a call whose stream is taken up again so often with nothing new.
	maxResumes = 5
)

// Dial opens a session over Streamable or SSE. Unless onChange is nil, it is called from another goroutine
// when the server announces that its tools have changed, or may have done so unheard. It must not block.
func Dial(ctx context.Context, client *remote.Client, url string, transport serverjson.TransportType, onChange func()) (*Session, error) {
	s := newSession(transport, onChange)
	if transport == serverjson.Streamable {
		s.link = &streamableLink{session: s, client: client, url: url}
		return s.open(ctx, Stateless)
	}
	if err := s.openSSE(ctx, client, url); err != nil {
		s.tasks.Stop()
		return nil, explain(ctx, err)
	}
	return s.open(ctx, Handshake)
}

// streamableLink posts each message, and reads what comes back from that request alone.
type streamableLink struct {
	session *Session
	client  *remote.Client
	url     string
	id      atomic.Pointer[string] // of the session, if the server keeps one
}

func (l *streamableLink) send(ctx context.Context, m *outgoing) error {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if m.method != "" && m.method != initialize && l.session.isStateless() { // so that a proxy can route it
		header.Set("Mcp-Protocol-Version", statelessVersion)
		header.Set("Mcp-Method", m.method)
		maps.Copy(header, m.header)
	}
	resp, err := l.do(ctx, http.MethodPost, header, m.body())
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if m.id == 0 {
		return nil
	}
	if id := resp.Header.Get("Mcp-Session-Id"); id != "" && m.method == initialize {
		l.id.Store(&id)
	}
	return l.readAnswer(ctx, m.id, resp)
}

// readAnswer takes a stream up again where the server ends it before the answer, and says where it left off.
func (l *streamableLink) readAnswer(ctx context.Context, id int64, resp *http.Response) error {
	var at position
	if remote.IsEventStream(resp) {
		at.readEvents(resp.Body, l.session.handle)
	} else {
		var body spool
		_, err := io.Copy(&body, resp.Body)
		l.session.handle(body.take())
		if errors.Is(err, remote.ErrTooLarge) {
			return err
		}
	}
	for idle := 0; l.session.isPending(id); idle++ {
		before := at.lastEventID
		if before == "" || idle == maxResumes || !loop.Sleep(ctx, cmp.Or(at.retry, time.Second)) {
			return ErrNotMCP
		}
		if l.get(ctx, &at, func() {}) != nil {
			return ErrNotMCP // its cause would pass for that of the request, which has arrived
		}
		if at.lastEventID != before {
			idle = 0
		}
	}
	return nil
}

// get handles the messages of one GET stream, and calls opened first. It fails only if the stream does not open.
func (l *streamableLink) get(ctx context.Context, at *position, opened func()) error {
	header := http.Header{"Accept": {"text/event-stream"}}
	if at.lastEventID != "" {
		header.Set("Last-Event-Id", at.lastEventID)
	}
	resp, err := l.do(ctx, http.MethodGet, header, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if !remote.IsEventStream(resp) {
		return remote.StatusError{Code: http.StatusMethodNotAllowed}
	}
	opened()
	at.readEvents(resp.Body, l.session.handle)
	return nil
}

func (l *streamableLink) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	if version := l.session.version.Load(); version != nil {
		header.Set("Mcp-Protocol-Version", *version)
	}
	if id := l.id.Load(); id != nil {
		header.Set("Mcp-Session-Id", *id)
	}
	return l.client.Send(ctx, method, l.url, header, body)
}

func (l *streamableLink) close() {
	if l.id.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
	defer cancel()
	if resp, err := l.do(ctx, http.MethodDelete, http.Header{}, nil); err == nil { // the server may be gone
		resp.Body.Close()
	}
}
