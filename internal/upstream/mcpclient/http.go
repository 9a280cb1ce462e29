package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/skill"
)

const (
	goodbyeTimeout = time.Second
	// maxResumes ends a call whose stream is taken up again so often with nothing new.
	maxResumes = 5
)

// Dial opens a session over Streamable or SSE. Unless onChange is nil, it is called from another goroutine
// when the server announces that its tools have changed, or may have done so unheard. It must not block.
func Dial(ctx context.Context, client *remote.Client, url string, transport Transport, onChange func()) (*Session, error) {
	s := newSession(transport, onChange)
	if transport == Streamable {
		s.link = &streamableLink{session: s, client: client, url: url}
		return s.open(ctx)
	}
	conn, err := (&mcp.SSEClientTransport{Endpoint: url, HTTPClient: client.Client, MaxEventSize: skill.MaxFileSize}).Connect(ctx)
	if err != nil {
		s.tasks.Stop()
		return nil, explain(ctx, err)
	}
	s.link = sseLink{conn}
	s.receive(conn.Read)
	return s.open(ctx)
}

// sseLink posts each message, and has one stream for all that comes back.
type sseLink struct{ conn mcp.Connection }

// send lets a post outlive ctx a little. Its answer has no body, so net/http may already have lent the
// connection to the next request, which an abort at that moment would cut.
func (l sseLink) send(ctx context.Context, message jsonrpc.Message) error {
	posting, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(lingerTime, abort) })
	defer stop()
	return l.conn.Write(posting, message)
}

func (l sseLink) close() { _ = l.conn.Close() } // the server may be gone

// streamableLink posts each message, and reads what comes back from that request alone.
type streamableLink struct {
	session *Session
	client  *remote.Client
	url     string
	id      atomic.Pointer[string] // of the session, if the server keeps one
}

func (l *streamableLink) send(ctx context.Context, message jsonrpc.Message) error {
	body, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	request, _ := message.(*jsonrpc.Request)
	if request != nil && request.Method != initialize && l.session.isStateless() {
		describe(header, request)
	}
	resp, err := l.do(ctx, http.MethodPost, header, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if request == nil || !request.IsCall() {
		return nil
	}
	if id := resp.Header.Get("Mcp-Session-Id"); id != "" && request.Method == initialize {
		l.id.Store(&id)
	}
	return l.readAnswer(ctx, request.ID, resp)
}

// describe repeats in headers what a request with no session is, so that a proxy can route it.
func describe(header http.Header, request *jsonrpc.Request) {
	header.Set("Mcp-Protocol-Version", statelessVersion)
	header.Set("Mcp-Method", request.Method)
	var params struct {
		Name string `json:"name"`
	}
	if json.Unmarshal(request.Params, &params) == nil && params.Name != "" {
		header.Set("Mcp-Name", params.Name)
	}
}

// readAnswer takes a stream up again where the server ends it before the answer, and says where it left off.
func (l *streamableLink) readAnswer(ctx context.Context, id jsonrpc.ID, resp *http.Response) error {
	var at position
	if remote.IsEventStream(resp) {
		at.readEvents(resp.Body, l.session.handle)
	} else if body, err := io.ReadAll(resp.Body); err == nil {
		handleEncoded(body, l.session.handle)
	}
	for idle := 0; l.session.isPending(id); idle++ {
		before := at.lastEventID
		if before == "" || idle == maxResumes || !loop.Sleep(ctx, cmp.Or(at.retry, time.Second)) {
			return ErrNotMCP
		}
		if err := l.get(ctx, &at, func() {}); err != nil {
			return err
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
	req, err := http.NewRequestWithContext(ctx, method, l.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = header
	if version := l.session.version.Load(); version != nil {
		header.Set("Mcp-Protocol-Version", *version)
	}
	if id := l.id.Load(); id != nil {
		header.Set("Mcp-Session-Id", *id)
	}
	return l.client.Do(req)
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
