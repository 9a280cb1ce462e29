package calls

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/node/call"
)

const (
	// MaxInFlight calls go to one publisher at once, and further ones wait their turn.
	MaxInFlight = 96
	// maxPerServer of those may be for one server, so that one that never answers leaves turns for the others.
	maxPerServer = 64
	// A new stream costs more than a small call, so up to maxIdle to each publisher wait idleTime for the next.
	maxIdle  = 16
	idleTime = 10 * time.Second
	// connectTime covers a dial, a lookup of the publisher's addresses, and a relay.
	connectTime = 30 * time.Second
	// maxQueuedProgress is how far a caller may fall behind before it misses reports.
	maxQueuedProgress = 256
)

// Client calls the skills of peers.
type Client struct {
	wire.Env
	transport *wire.Transport
	connect   func(context.Context, peer.ID) error

	publisherTurns *wire.Turns[peer.ID]
	serverTurns    *wire.Turns[server]

	mu   sync.Mutex
	idle map[peer.ID][]*line
}

// A server has those skills of a publisher whose ids are the same before the last dot.
type server struct {
	publisher peer.ID
	name      string
}

func serverOf(publisher peer.ID, id string) server {
	if dot := strings.LastIndexByte(id, '.'); dot >= 0 {
		id = id[:dot]
	}
	return server{publisher: publisher, name: id}
}

// A line is a stream to a publisher.
type line struct {
	*wire.Stream
	unprotect func()
	expiry    *time.Timer // runs while it is idle
}

// NewClient returns a client that reaches publishers with connect.
func NewClient(env wire.Env, t *wire.Transport, connect func(context.Context, peer.ID) error) *Client {
	return &Client{
		Env: env, transport: t, connect: connect, idle: map[peer.ID][]*line{},
		publisherTurns: wire.NewTurns[peer.ID](MaxInFlight), serverTurns: wire.NewTurns[server](maxPerServer),
	}
}

// Call sends a call once.
func (c *Client) Call(ctx context.Context, to peer.ID, id string, req call.Request) ([]byte, *call.Error) {
	report, finish := relay(req.OnProgress)
	defer finish() // once the turn is over, since it waits for a caller that is slow to take progress
	release, err := c.takeTurn(ctx, to, id)
	if err != nil {
		return nil, call.Refuse(call.Cancelled, "it was given up while it waited its turn")
	}
	defer release()
	for {
		l, err := c.take(ctx, to)
		if err != nil {
			return nil, brokeOff(ctx, call.NotRun, "its publisher cannot be reached: "+wire.Diagnose(to, err, nil).Message)
		}
		wasIdle := l.expiry != nil
		keepOpen := context.AfterFunc(ctx, l.Cancel)
		result, failed, inStep := l.call(ctx, requestOf(id, req), report)
		if keepOpen() && inStep {
			c.put(l)
			return result, failed
		}
		l.close()
		if !wasIdle || inStep || failed.Outcome != call.NotRun || ctx.Err() != nil { // or else it broke while it was idle
			return result, failed
		}
	}
}

// takeTurn waits for the server's turn first, so that a call which waits for that holds none of the publisher's.
func (c *Client) takeTurn(ctx context.Context, to peer.ID, id string) (release func(), err error) {
	leaveServer, err := c.serverTurns.Take(ctx, serverOf(to, id))
	if err != nil {
		return nil, err
	}
	leavePublisher, err := c.publisherTurns.Take(ctx, to)
	if err != nil {
		leaveServer()
		return nil, err
	}
	return func() {
		leavePublisher()
		leaveServer()
	}, nil
}

func brokeOff(ctx context.Context, outcome call.Outcome, message string) *call.Error {
	if ctx.Err() != nil {
		return call.Fail(call.Cancelled, outcome, "it was given up: %v", context.Cause(ctx))
	}
	return call.Fail(call.Unavailable, outcome, "%s", message)
}

// call also reports whether the line can take another.
func (l *line) call(ctx context.Context, req request, report func(call.Progress)) (result []byte, failed *call.Error, inStep bool) {
	const lost = "the connection to its publisher was lost"
	if ctx.Err() != nil || l.Send(req) != nil { // a request that is not whole is not run
		return nil, brokeOff(ctx, call.NotRun, lost), false
	}
	for {
		var r reply
		err := l.ReceiveUpTo(maxReplySize, &r)
		switch {
		case err != nil:
			return nil, brokeOff(ctx, call.MayHaveRun, lost), false
		case r.Progress != nil:
			report(call.Progress(*r.Progress))
		case r.Failure != nil:
			return nil, (*call.Error)(r.Failure), true
		default:
			if result, err = l.ReadFrame(call.MaxResult); err != nil {
				return nil, brokeOff(ctx, call.Ran, lost+" before all of the result had come"), false
			}
			return result, nil, true
		}
	}
}

// relay passes progress on from a goroutine of its own, since a stream that is not read can stall its whole connection.
func relay(onProgress func(call.Progress)) (report func(call.Progress), finish func()) {
	if onProgress == nil {
		return func(call.Progress) {}, func() {}
	}
	queue := make(chan call.Progress, maxQueuedProgress)
	var relaying sync.WaitGroup
	relaying.Go(func() {
		for p := range queue {
			onProgress(p)
		}
	})
	report = func(p call.Progress) {
		select {
		case queue <- p:
		default:
		}
	}
	return report, func() {
		close(queue)
		relaying.Wait()
	}
}

// take returns an idle line, or opens one.
func (c *Client) take(ctx context.Context, to peer.ID) (*line, error) {
	for l := c.takeIdle(to, nil); l != nil; l = c.takeIdle(to, nil) {
		l.expiry.Stop()
		if c.transport.IsPreferred(l.Conn) && c.transport.Await(ctx, l.Conn) == nil {
			return l, nil
		}
		l.close()
	}
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	if err := c.connect(ctx, to); err != nil {
		return nil, err
	}
	raw, err := c.transport.NewStream(ctx, to, Protocol)
	if err != nil {
		return nil, err
	}
	l := &line{Stream: c.transport.Wrap(c.Tasks.Context(), raw)}
	l.Unmeter()
	l.IdleTimeout = wire.NoTimeout
	l.unprotect = c.transport.ProtectStream(l.Stream)
	return l, nil
}

// takeIdle removes that line from the idle ones, or given nil the one used last. It returns nil if there is none.
func (c *Client) takeIdle(to peer.ID, wanted *line) *line {
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := c.idle[to]
	i := len(lines) - 1
	if wanted != nil {
		i = slices.Index(lines, wanted)
	}
	if i < 0 {
		return nil
	}
	l := lines[i]
	c.idle[to] = slices.Delete(lines, i, i+1)
	if len(lines) == 1 {
		delete(c.idle, to)
	}
	return l
}

func (c *Client) put(l *line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle[l.Peer]) == maxIdle {
		l.close()
		return
	}
	c.idle[l.Peer] = append(c.idle[l.Peer], l)
	l.expiry = time.AfterFunc(idleTime, func() {
		if c.takeIdle(l.Peer, l) != nil {
			l.close()
		}
	})
}

func (l *line) close() {
	l.unprotect()
	l.Close(context.Canceled)
}
