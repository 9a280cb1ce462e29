package mcpclient

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/skill"
)

// minReconnect holds back a server that asks to be polled without a pause.
const minReconnect = 100 * time.Millisecond

// listen keeps open the stream on which a server announces changes. After a handshake, only streamable HTTP needs one.
func (s *Session) listen(ctx context.Context) {
	link, isStreamable := s.link.(*streamableLink)
	if !isStreamable && !s.isStateless() {
		return
	}
	var at position
	backoff := loop.Backoff{First: 500 * time.Millisecond, Max: 30 * time.Second}
	for worked := false; ; {
		began := time.Now()
		var err error
		switch {
		case s.isStateless(): // it returns when the subscription ends
			_, err = s.Call(ctx, "subscriptions/listen", Params{"notifications": Params{"toolsListChanged": true}})
		case at.lastEventID == "": // nothing is replayed from before it opens
			err = link.get(ctx, &at, s.onChange)
		default:
			err = link.get(ctx, &at, func() {})
		}
		lasted := time.Since(began) > time.Second
		if worked && err != nil {
			s.onChange() // it may have restarted, and then needs a new session
		}
		worked = err == nil || lasted
		status, _ := errors.AsType[remote.StatusError](err)
		switch {
		case status.Code == http.StatusMethodNotAllowed: // it offers no stream
			return
		case err != nil:
			at = position{}
		}
		if lasted || at.lastEventID != "" {
			backoff.Reset()
		}
		if !loop.Sleep(ctx, max(cmp.Or(at.retry, backoff.Next()), status.RetryAfter)) {
			return
		}
	}
}

// A position is where in a stream of events a server left off, and how soon it wants to be asked again.
type position struct {
	lastEventID string
	retry       time.Duration
}

// readEvents handles each event's message, until the stream ends or has an event that is too large.
func (at *position) readEvents(stream io.Reader, handle func(jsonrpc.Message)) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(make([]byte, 512), skill.MaxFileSize)
	var data []byte
	for len(data) < skill.MaxFileSize && lines.Scan() {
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
			handleEncoded(data, handle)
			data = nil
		}
	}
	handleEncoded(data, handle) // some servers leave out the last blank line
}

// handleEncoded passes over what is no message, such as an event that only sets a position.
func handleEncoded(data []byte, handle func(jsonrpc.Message)) {
	if message, err := jsonrpc.DecodeMessage(data); err == nil {
		handle(message)
	}
}
