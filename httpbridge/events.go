package httpbridge

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
)

// heartbeat is well inside the minute after which proxies drop a silent stream.
const heartbeat = 15 * time.Second

func serveEvents(g *gate, stopping *shutdowns) handler {
	return func(c *call) error {
		q, _, err := ssp.ParseQuery(c.Query, "type", "id", "tag", "publisher", "verified", "expand")
		if err != nil {
			return err
		}
		release, err := c.limits.streams.Take(c.r.Context(), 1)
		if err != nil {
			return err
		}
		defer release()
		ctx, _, stop := stopping.watch(c)
		defer stop()
		stream := eventStream{gate: g, call: c, reader: c.reader()}
		events, err := stream.reader.Watch(ctx, q)
		if err != nil {
			return err
		}

		h := c.setHeaders()
		h.Set("Content-Type", "text/event-stream")
		h.Set("X-Accel-Buffering", "no")
		if c.r.Method != http.MethodHead {
			stream.run(ctx, events)
		}
		return nil
	}
}

// eventStream numbers its own events, since a count across streams would give private changes away.
// There is no history to resume from; the ids are there so that a browser says when it is reconnecting.
type eventStream struct {
	gate   *gate
	call   *call
	reader *view.NodeReader
	sent   int
}

func (s *eventStream) run(ctx context.Context, events <-chan node.Event) {
	ok := s.write(ctx, "retry: 1000\nid: 0\n\n")
	if ok && s.call.r.Header.Get("Last-Event-ID") != "" {
		ok = s.send(ctx, node.Event{Kind: node.Missed})
	}
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for ok {
		select {
		case event, open := <-events:
			ok = open && s.gate.stillAdmits(s.call) && s.send(ctx, event)
		case <-ticker.C:
			ok = s.gate.stillAdmits(s.call) && s.write(ctx, ": heartbeat\n\n")
		}
	}
}

func (s *eventStream) send(ctx context.Context, event node.Event) bool {
	var payload any = struct{}{}
	if event.Kind != node.Missed {
		payload = ssp.Expansion{Publisher: true, Details: true}.Entry(s.reader.WithURL(event.Skill))
	}
	data, err := json.Marshal(payload)
	s.sent++
	return err == nil && s.write(ctx, fmt.Sprintf("id: %d\nevent: %s\ndata: %s\n\n", s.sent, event.Kind, data))
}

func (s *eventStream) write(ctx context.Context, text string) bool {
	// In this order, the short deadline that a shutdown sets is never replaced ahead of a write.
	s.call.allowWriting(writeWindow)
	s.call.paced = true
	if ctx.Err() != nil {
		return false
	}
	_, err := fmt.Fprint(s.call.w, text)
	if err == nil {
		err = http.NewResponseController(s.call.w).Flush()
	}
	return err == nil
}
