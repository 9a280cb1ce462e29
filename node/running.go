package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
)

var errWithdrawn = errors.New("the skill is no longer offered to this caller")

// runningCalls ends each call in flight as soon as it loses its grant.
type runningCalls struct {
	mu      sync.Mutex
	calls   map[*runningCall]struct{}
	stopped bool
}

type runningCall struct {
	check  func() error
	cancel context.CancelCauseFunc
}

// add returns a context that ends, with the cause, once a review finds that check fails.
func (r *runningCalls) add(ctx context.Context, check func() error) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &runningCall{check: check, cancel: cancel}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		cancel(ErrClosed)
	}
	r.calls[c] = struct{}{}
	return ctx, func() {
		cancel(nil)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.calls, c)
	}
}

func (r *runningCalls) all() []*runningCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.calls))
}

// review follows a change to the node's skills, team or tokens.
func (r *runningCalls) review() {
	for _, c := range r.all() {
		if err := c.check(); err != nil {
			c.cancel(err)
		}
	}
}

// stop ends every call, and those to come.
func (r *runningCalls) stop() {
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	for _, c := range r.all() {
		c.cancel(ErrClosed)
	}
}
