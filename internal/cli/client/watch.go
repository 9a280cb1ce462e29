package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/node"
)

// maxEventSize holds the largest entry with every byte escaped.
const maxEventSize = 1 << 20

// Stream is an open watch. It does not reconnect.
type Stream struct {
	ctx   context.Context
	body  io.ReadCloser
	lines *bufio.Scanner
}

// Watch follows the skills that q selects, ignoring its Text, Limit and Cursor. Every
// change after it returns is reported, so to follow a list, call Watch and then Find.
func (c *Client) Watch(ctx context.Context, q node.Query) (*Stream, error) {
	q.Text, q.Limit, q.Cursor = "", 0, ""
	answer, err := c.open(ctx, http.MethodGet, "/events", parameters(q, ""), nil) //nolint:bodyclose // Stream.Close does
	if err != nil {
		return nil, err
	}
	return newStream(ctx, answer.Body), nil
}

func newStream(ctx context.Context, body io.ReadCloser) *Stream {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventSize)
	return &Stream{ctx, body, lines}
}

// Next waits for an event. It returns io.EOF once the bridge has ended the stream.
func (s *Stream) Next() (node.Event, error) {
	var kind node.EventKind
	var data []byte // a bridge sends it on one line
	for s.lines.Scan() {
		field, value, _ := bytes.Cut(s.lines.Bytes(), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); {
		case string(field) == "event":
			kind = node.EventKind(value)
		case string(field) == "data":
			data = bytes.Clone(value)
		case len(s.lines.Bytes()) == 0 && data != nil:
			event := node.Event{Kind: kind}
			if err := json.Unmarshal(data, &event.Skill); err != nil {
				return node.Event{}, fmt.Errorf("cannot read an event from the bridge: %w", err)
			}
			return event, nil
		}
	}
	// Cancelling can make the bridge end the stream cleanly before our side has closed.
	return node.Event{}, cmp.Or(s.ctx.Err(), s.lines.Err(), io.EOF)
}

// Close ends the watch.
func (s *Stream) Close() error { return s.body.Close() }
