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
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/replica/cache"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

const (
	prefetchers        = 16
	prefetchTimeout    = time.Minute // what has arrived by then is kept for the next try
	firstPrefetchRetry = 250 * time.Millisecond
	maxPrefetchRetry   = 5 * time.Minute
)

// A client of edition 1.0 reads whole descriptors from the registry's answer,
// and an answer never waits on the network. So those are fetched ahead.
func worthPrefetching(r *tree.Record) bool {
	return r.Edition == skill.SignedEdition && r.HasDescriptor()
}

// prefetcher has the publishers with such descriptors still to fetch, or with manifests that the cache awaits.
type prefetcher struct {
	replica *replica.Replica
	network *dht.Network
	cache   *cache.Cache
	wake    loop.Signal

	mu   sync.Mutex
	jobs map[peer.ID]*prefetchJob
}

func newPrefetcher(r *replica.Replica, network *dht.Network, c *cache.Cache) *prefetcher {
	return &prefetcher{replica: r, network: network, cache: c, wake: loop.NewSignal(), jobs: map[peer.ID]*prefetchJob{}}
}

type prefetchJob struct {
	at      time.Time
	retry   loop.Backoff
	running bool
	again   bool // more was listed while it ran
}

func newPrefetchJob() *prefetchJob {
	return &prefetchJob{retry: loop.Backoff{First: firstPrefetchRetry, Max: maxPrefetchRetry}}
}

// add does nothing on a light node, which has no prefetcher.
func (p *prefetcher) add(publisher peer.ID) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if job := p.jobs[publisher]; job != nil && job.running {
		job.again = true
		return
	}
	p.jobs[publisher] = newPrefetchJob()
	p.wake.Raise()
}

func (p *prefetcher) run(ctx context.Context) {
	var workers errgroup.Group
	workers.SetLimit(prefetchers)
	for ctx.Err() == nil {
		due, wait := p.takeDue()
		for _, publisher := range due {
			workers.Go(func() error {
				p.finish(publisher, p.fetch(ctx, publisher))
				return nil
			})
		}
		p.wake.Wait(ctx, wait)
	}
	_ = workers.Wait() // no worker returns an error
}

// takeDue marks the jobs that are due as running, and says how long until the next one is.
func (p *prefetcher) takeDue() (due []peer.ID, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait = time.Hour
	for publisher, job := range p.jobs {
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

func (p *prefetcher) fetch(ctx context.Context, publisher peer.ID) error {
	ctx, cancel := context.WithTimeout(ctx, prefetchTimeout)
	defer cancel()
	wanted := p.cache.Awaited(publisher)
	for r := range p.replica.Tree(publisher).Records() {
		if worthPrefetching(r) {
			wanted = append(wanted, r.Blob(tree.DescriptorBlob))
		}
	}
	return p.network.Prefetch(ctx, publisher, wanted)
}

func (p *prefetcher) finish(publisher peer.ID, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	job := p.jobs[publisher]
	job.running = false
	switch {
	case job.again:
		p.jobs[publisher] = newPrefetchJob()
	case err == nil:
		delete(p.jobs, publisher)
		return
	case errors.Is(err, dht.ErrNoRoom):
		job.at = time.Now().Add(maxPrefetchRetry)
	default:
		job.at = time.Now().Add(job.retry.Next())
	}
	p.wake.Raise()
}
