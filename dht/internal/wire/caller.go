package wire

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/base/loop"
)

const (
	// Peers differ more on slow links, so the margin of a dial grows with the slowest, up to this.
	maxDialMargin = 900 * time.Millisecond
	// dialRoundTrips are those of TCP, negotiation, TLS and identify.
	dialRoundTrips = 4
)

// ErrSilent means that a peer was given up for taking too long.
var ErrSilent = fmt.Errorf("the peer fell silent: %w", os.ErrDeadlineExceeded)

type waitKind int

const (
	forDial waitKind = iota
	forReply
)

// Margins say how much longer than the slowest so far each kind of wait may take. A silent
// peer cannot be told from a distant one, so the peers that do answer set the scale.
type Margins struct{ Dial, Reply time.Duration }

var (
	// Brief is enough when others hold the same as a peer that is given up.
	Brief = Margins{Dial: 500 * time.Millisecond, Reply: 800 * time.Millisecond}
	// Patient lets a distant peer answer although the first was near.
	Patient = Margins{Dial: 2 * time.Second, Reply: 5 * time.Second}
)

// Caller talks to peers of which many may be dead or frozen, for the length of one lookup.
// It dials each once, and ends all talk with one that falls silent.
type Caller struct {
	transport *Transport
	dial      func(context.Context, peer.ID) error
	margins   map[waitKind]time.Duration
	dials     *loop.Group
	// slots keeps dials out of libp2p's own queue, where their time would run before they began.
	slots  *semaphore.Weighted
	gaveUp atomic.Bool

	mu      sync.Mutex
	callees map[peer.ID]*callee
	slowest map[waitKind]time.Duration // of the waits that were answered
}

type callee struct {
	ctx     context.Context // ends when the peer is given up
	cancel  context.CancelCauseFunc
	dialled chan struct{}
	err     error     // of the dial
	heardAt time.Time // on any stream, since a reply may queue behind a transfer
}

// NewCaller returns a caller that connects with dial. It must be closed.
func (t *Transport) NewCaller(m Margins, dial func(context.Context, peer.ID) error) *Caller {
	return &Caller{
		transport: t, dial: dial, margins: map[waitKind]time.Duration{forDial: m.Dial, forReply: m.Reply},
		dials: loop.NewGroup(), slots: semaphore.NewWeighted(swarm.ConcurrentFdDials),
		callees: map[peer.ID]*callee{}, slowest: map[waitKind]time.Duration{},
	}
}

// Close abandons the dials that are pending.
func (c *Caller) Close() { c.dials.Stop() }

// GaveUp reports whether some peer fell silent.
func (c *Caller) GaveUp() bool { return c.gaveUp.Load() }

// Call connects to a peer, and runs talk with a context that ends if the peer falls silent.
func (c *Caller) Call(ctx context.Context, id peer.ID, talk func(context.Context) error) error {
	to := c.callee(id)
	select {
	case <-to.dialled:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := cmp.Or(context.Cause(to.ctx), to.err); err != nil {
		return err
	}
	ctx, cancel := loop.Either(ctx, to.ctx)
	defer cancel()
	if err := talk(context.WithValue(ctx, callKey{}, activeCall{caller: c, to: to})); err != nil {
		return cmp.Or(context.Cause(to.ctx), err)
	}
	return nil
}

func (c *Caller) callee(id peer.ID) *callee {
	c.mu.Lock()
	defer c.mu.Unlock()
	if to := c.callees[id]; to != nil {
		return to
	}
	to := &callee{dialled: make(chan struct{})}
	to.ctx, to.cancel = context.WithCancelCause(c.dials.Context())
	c.callees[id] = to
	c.dials.Go(func(context.Context) {
		defer close(to.dialled)
		to.err = c.connect(id, to)
	})
	return to
}

func (c *Caller) connect(id peer.ID, to *callee) error {
	if c.transport.Connected(id) {
		return nil
	}
	if err := c.slots.Acquire(to.ctx, 1); err != nil {
		return err
	}
	defer c.slots.Release(1)
	done := c.await(to, forDial)
	err := c.dial(to.ctx, id)
	done(err == nil)
	return err
}

// await gives a peer up if it stays silent past the limit, from now until done.
func (c *Caller) await(to *callee, kind waitKind) (done func(answered bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	silence := func() time.Duration { return min(time.Since(began), time.Since(to.heardAt)) }
	var timer *time.Timer // nil once done
	timer = time.AfterFunc(c.margins[kind], func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch left := c.limit(kind) - silence(); {
		case timer == nil:
		case left > 0:
			timer.Reset(min(left, c.margins[kind])) // there may be no limit yet
		default:
			c.gaveUp.Store(true)
			to.cancel(ErrSilent)
		}
	})
	return func(answered bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		timer.Stop()
		timer = nil
		if answered {
			c.slowest[kind] = max(c.slowest[kind], silence())
			to.heardAt = time.Now()
		}
	}
}

// limit returns how long a peer may be silent. It is NoTimeout until some peer has answered.
func (c *Caller) limit(kind waitKind) time.Duration {
	slowest, known := c.slowest[kind]
	if !known && kind == forDial { // those that answered were connected already
		slowest, known = c.slowest[forReply]
		slowest *= dialRoundTrips
	}
	if !known {
		return NoTimeout
	}
	if kind == forDial {
		return slowest + max(c.margins[kind], min(3*slowest, maxDialMargin))
	}
	return slowest + c.margins[kind]
}

// callKey is the context key of an activeCall.
type callKey struct{}

type activeCall struct {
	caller *Caller
	to     *callee
}

// AwaitPeer marks the start of a wait for the other end of a stream. It does nothing outside a call.
func AwaitPeer(ctx context.Context) (done func(answered bool)) {
	if call, ok := ctx.Value(callKey{}).(activeCall); ok {
		return call.caller.await(call.to, forReply)
	}
	return func(bool) {}
}

// WatchReads applies AwaitPeer to each read on its own, so a transfer may take any time while bytes keep coming.
func WatchReads(ctx context.Context, r io.Reader) io.Reader {
	return watchedReader{ctx: ctx, Reader: r}
}

type watchedReader struct {
	ctx context.Context
	io.Reader
}

func (r watchedReader) Read(p []byte) (int, error) {
	done := AwaitPeer(r.ctx)
	n, err := r.Reader.Read(p)
	done(n > 0)
	return n, err
}
