package loop

import (
	"context"
	"sync/atomic"
)

// queueLength is how far a Queue may fall behind before it slows those who add to it.
const queueLength = 64

// Queue runs tasks in order on one goroutine, and so outside the locks of whoever added them.
// A task must not use its own queue, nor take a lock that is held around Add.
type Queue struct {
	tasks   chan func()
	pending atomic.Int64
	stopped <-chan struct{}
}

// NewQueue returns a queue that runs until its group stops. Tasks that are left then never run.
func NewQueue(g *Group) *Queue {
	q := &Queue{tasks: make(chan func(), queueLength), stopped: g.Context().Done()}
	g.Go(func(context.Context) {
		for {
			select {
			case task := <-q.tasks:
				task()
			case <-q.stopped:
				return
			}
		}
	})
	return q
}

// Add queues a task.
func (q *Queue) Add(task func()) {
	q.pending.Add(1)
	q.send(func() {
		task()
		q.pending.Add(-1)
	})
}

// Wait returns once the tasks added before the call have run. With none it costs one atomic load.
func (q *Queue) Wait() {
	if q.pending.Load() == 0 {
		return
	}
	reached := make(chan struct{})
	q.send(func() { close(reached) })
	select {
	case <-reached:
	case <-q.stopped:
	}
}

func (q *Queue) send(task func()) {
	select {
	case q.tasks <- task:
	case <-q.stopped:
	}
}
