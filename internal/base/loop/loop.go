// Package loop has what background loops are made of: a group that owns them,
// a signal that wakes them, and interruptible, jittered pauses.
package loop

import (
	"context"
	"sync"
	"time"
)

// Group owns goroutines. Unlike a WaitGroup it may be given work while it
// stops, as happens when libp2p calls a handler.
type Group struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	running sync.WaitGroup
}

// NewGroup returns a group that runs until Stop.
func NewGroup() *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{ctx: ctx, cancel: cancel}
}

// Go runs f with a context that Stop cancels. After Stop it reports false instead.
func (g *Group) Go(f func(context.Context)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Go(func() { f(g.ctx) })
	return true
}

// Context ends when Stop is called.
func (g *Group) Context() context.Context { return g.ctx }

// Stop cancels every goroutine and waits for them.
func (g *Group) Stop() {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()
	g.running.Wait()
}

// Signal wakes one loop. Any number of Raise calls make one wake-up.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns once s is raised or limit has passed, and reports whether ctx is still live.
func (s Signal) Wait(ctx context.Context, limit time.Duration) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-s:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep pauses for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	return Signal(nil).Wait(ctx, d)
}

// Either returns a context with the values of ctx that also ends with other.
func Either(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(other, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}
