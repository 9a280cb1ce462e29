package probe

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/skillnode/skillnode/internal/base/loop"
)

const (
	// maxNotice is far above any notification, and a longer event only restarts the stream.
	maxNotice = 1 << 20
	// minReconnect holds back a server that asks to be polled without a pause.
	minReconnect = 100 * time.Millisecond
)

// A position is where in its GET stream a server left off, and how soon it wants to be asked again.
type position struct {
	lastEventID string
	retry       time.Duration
}

// listen keeps open the stream on which a server announces changes. Over SSE, that is the session itself.
func (s *session) listen(ctx context.Context) {
	stateless := s.version.Load() == nil
	if s.transport == sse && !stateless {
		return
	}
	var at position
	backoff := loop.Backoff{First: 500 * time.Millisecond, Max: 30 * time.Second}
	for worked := false; ; {
		began := time.Now()
		var err error
		if stateless {
			err = s.subscribe(ctx)
		} else {
			err = s.readEvents(ctx, &at)
		}
		lasted := time.Since(began) > time.Second
		if worked && err != nil {
			s.onChange() // it may have restarted, and then needs a new session
		}
		worked = err == nil || lasted
		status, _ := errors.AsType[statusError](err)
		switch {
		case status.code == http.StatusMethodNotAllowed: // it offers no stream
			return
		case err != nil:
			at = position{}
		}
		if lasted || at.lastEventID != "" {
			backoff.Reset()
		}
		if !loop.Sleep(ctx, max(cmp.Or(at.retry, backoff.Next()), status.retryAfter)) {
			return
		}
	}
}

// subscribe returns when the subscription ends. Its notifications come through receive.
func (s *session) subscribe(ctx context.Context) error {
	params := s.params()
	params["notifications"] = object{"toolsListChanged": true}
	return s.call(ctx, math.MaxInt64, "subscriptions/listen", params, &struct{}{})
}

// readEvents handles the messages of one GET. It fails only if the stream does not open.
func (s *session) readEvents(ctx context.Context, at *position) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "text/event-stream")
	for name, value := range map[string]string{"Mcp-Session-Id": s.conn.SessionID(), "Last-Event-Id": at.lastEventID} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	resp, err := s.versionedClient().Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if !isEventStream(resp) {
		return statusError{code: http.StatusMethodNotAllowed}
	}
	if at.lastEventID == "" {
		s.onChange() // nothing is replayed from before it opened
	}
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(make([]byte, 512), maxNotice)
	var data []byte
	for len(data) < maxNotice && lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			data = append(append(data, value...), '\n')
		case "id":
			at.lastEventID = string(value)
		case "retry":
			milliseconds, _ := strconv.ParseInt(string(value), 10, 32)
			at.retry = max(time.Duration(milliseconds)*time.Millisecond, minReconnect)
		}
		if len(lines.Bytes()) == 0 { // the end of an event
			if message, err := jsonrpc.DecodeMessage(data); err == nil {
				s.handle(ctx, message)
			}
			data = nil
		}
	}
	return nil
}
