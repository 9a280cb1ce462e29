package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

const (
	prefetchers      = 16
	prefetchTimeout  = time.Minute // what has arrived by then is kept for the next try
	firstPrefetchGap = 250 * time.Millisecond
	maxPrefetchGap   = 5 * time.Minute
)

// A client of edition 1.0 reads whole descriptors from the registry's answer,
// and an answer never waits on the network. So those are fetched ahead.
func worthPrefetching(r *tree.Record) bool {
	return r.Edition == skill.SignedEdition && r.HasDescriptor()
}

// prefetchQueue has the publishers with such descriptors still to fetch.
type prefetchQueue struct {
	wake loop.Signal
	mu   sync.Mutex
	jobs map[peer.ID]*prefetchJob
}

type prefetchJob struct {
	at      time.Time
	gap     time.Duration // before the next try, should this one fail
	running bool
	again   bool // more was listed while it ran
}

func (q *prefetchQueue) init() { q.wake, q.jobs = loop.NewSignal(), map[peer.ID]*prefetchJob{} }

func (q *prefetchQueue) add(publisher peer.ID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if job := q.jobs[publisher]; job != nil && job.running {
		job.again = true
		return
	}
	q.jobs[publisher] = &prefetchJob{gap: firstPrefetchGap}
	q.wake.Raise()
}

// take marks the jobs that are due as running, and says how long until the next one is.
func (q *prefetchQueue) take() (due []peer.ID, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wait = time.Hour
	for publisher, job := range q.jobs {
		switch left := time.Until(job.at); {
		case job.running:
		case left <= 0:
			due, job.running = append(due, publisher), true
		default:
			wait = min(wait, left)
		}
	}
	return due, wait
}

func (q *prefetchQueue) finish(publisher peer.ID, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch job := q.jobs[publisher]; {
	case job.again:
		*job = prefetchJob{gap: firstPrefetchGap}
	case err == nil:
		delete(q.jobs, publisher)
		return
	case errors.Is(err, dht.ErrNoRoom) || errors.Is(err, tree.ErrInvalid):
		*job = prefetchJob{at: time.Now().Add(maxPrefetchGap), gap: maxPrefetchGap}
	default:
		*job = prefetchJob{at: time.Now().Add(loop.Jitter(job.gap)), gap: min(2*job.gap, maxPrefetchGap)}
	}
	q.wake.Raise()
}

func (n *Node) prefetchDescriptors(ctx context.Context) {
	var workers errgroup.Group
	workers.SetLimit(prefetchers)
	for ctx.Err() == nil {
		due, wait := n.prefetch.take()
		for _, publisher := range due {
			workers.Go(func() error {
				n.prefetch.finish(publisher, n.prefetchFrom(ctx, publisher))
				return nil
			})
		}
		n.prefetch.wake.Wait(ctx, wait)
	}
	_ = workers.Wait() // no worker returns an error
}

func (n *Node) prefetchFrom(ctx context.Context, publisher peer.ID) error {
	ctx, cancel := context.WithTimeout(ctx, prefetchTimeout)
	defer cancel()
	var records []*tree.Record
	for r := range n.replica.Tree(publisher).Records() {
		if worthPrefetching(r) {
			records = append(records, r)
		}
	}
	return n.network.Prefetch(ctx, publisher, records)
}
