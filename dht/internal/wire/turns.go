package wire

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Turns bounds how much of some work goes on for each key, such as a peer, at once. A key with none costs no memory.
type Turns[K comparable] struct {
	atOnce int64

	mu     sync.Mutex
	queues map[K]*queue
}

type queue struct {
	*semaphore.Weighted
	users int // that have a turn, or wait for one
}

// NewTurns returns turns of which each key may have atOnce.
func NewTurns[K comparable](atOnce int64) *Turns[K] {
	return &Turns[K]{atOnce: atOnce, queues: map[K]*queue{}}
}

// Take waits for a turn, in order of arrival.
func (t *Turns[K]) Take(ctx context.Context, id K) (release func(), err error) {
	q := t.join(id)
	if err := q.Acquire(ctx, 1); err != nil {
		t.leave(id, q)
		return nil, err
	}
	return t.releaser(id, q), nil
}

// TryTake takes a turn if one is free.
func (t *Turns[K]) TryTake(id K) (release func(), ok bool) {
	q := t.join(id)
	if !q.TryAcquire(1) {
		t.leave(id, q)
		return nil, false
	}
	return t.releaser(id, q), true
}

func (t *Turns[K]) releaser(id K, q *queue) func() {
	return func() {
		q.Release(1)
		t.leave(id, q)
	}
}

func (t *Turns[K]) join(id K) *queue {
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

func (t *Turns[K]) leave(id K, q *queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	q.users--
	if q.users == 0 {
		delete(t.queues, id)
	}
}
