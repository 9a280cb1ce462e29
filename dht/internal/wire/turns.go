package wire

import (
	"context"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"
)

// Turns bounds how much of some work goes on for each peer at once. A peer with none costs no memory.
type Turns struct {
	atOnce int64

	mu     sync.Mutex
	queues map[peer.ID]*queue
}

type queue struct {
	*semaphore.Weighted
	users int // that have a turn, or wait for one
}

// NewTurns returns turns of which each peer may have atOnce.
func NewTurns(atOnce int64) *Turns { return &Turns{atOnce: atOnce, queues: map[peer.ID]*queue{}} }

// Take waits for a turn, in order of arrival.
func (t *Turns) Take(ctx context.Context, id peer.ID) (release func(), err error) {
	q := t.join(id)
	if err := q.Acquire(ctx, 1); err != nil {
		t.leave(id, q)
		return nil, err
	}
	return t.releaser(id, q), nil
}

// TryTake takes a turn if one is free.
func (t *Turns) TryTake(id peer.ID) (release func(), ok bool) {
	q := t.join(id)
	if !q.TryAcquire(1) {
		t.leave(id, q)
		return nil, false
	}
	return t.releaser(id, q), true
}

func (t *Turns) releaser(id peer.ID, q *queue) func() {
	return func() {
		q.Release(1)
		t.leave(id, q)
	}
}

func (t *Turns) join(id peer.ID) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.queues[id]
	if q == nil {
		q = &queue{Weighted: semaphore.NewWeighted(t.atOnce)}
		t.queues[id] = q
	}
	q.users++
	return q
}

func (t *Turns) leave(id peer.ID, q *queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	q.users--
	if q.users == 0 {
		delete(t.queues, id)
	}
}
