package dht

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/node/listing"
)

const (
	checkTimeout = 900 * time.Millisecond
	// witnessTimeout leaves time for a witness's answer to reach the node that is checking.
	witnessTimeout = 550 * time.Millisecond
	// headStart is how long the cheaper way to an answer has before the next is tried too.
	headStart = 150 * time.Millisecond
	// maxWitnesses is above keeperCount, because who the keepers are is a guess.
	maxWitnesses = keeperCount + 2
	// witnessCost limits a peer to about 250 questions a second.
	witnessCost = 64 << 10
)

// checker finds out whether a peer is running: by asking it, and by asking witnesses, the peers that should hear from it.
type checker struct {
	env
	replica   *replica.Replica
	transport *transport
	router    *router
	presence  *presence

	mu      sync.Mutex
	running map[peer.ID]*inquiry
}

// An inquiry is one check, which any number of callers may wait for.
type inquiry struct {
	done chan struct{}

	mu        sync.Mutex
	answered  bool // this node or a witness
	witnessed bool // a witness that should have had an answer had none
}

// note reports whether the inquiry is settled.
func (q *inquiry) note(e evidence) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.answered, q.witnessed = q.answered || e == answered, q.witnessed || e == silent
	return q.answered
}

// check records the result only if its caller waited for it.
func (c *checker) check(ctx context.Context, id peer.ID) listing.Presence {
	if id == c.self {
		return listing.Connected
	}
	q := c.await(ctx, id)
	switch {
	case q == nil:
		return listing.Unknown
	case q.answered:
		c.presence.markAlive(id)
		return listing.Connected
	case !q.witnessed && !c.expectsAnswer(id, true):
		return listing.Unknown
	}
	news := c.presence.markUnreachable(id, q.witnessed)
	if news {
		c.tasks.Go(func(ctx context.Context) { c.awaitLateAnswer(ctx, id) })
	}
	return listing.Unreachable
}

// expectsAnswer reports whether this node would have heard from the peer if it were running.
func (c *checker) expectsAnswer(id peer.ID, dialled bool) bool {
	r, met := c.transport.remotes.Peek(id)
	inTouch := met && (r.keptHere.Load() || (dialled && r.inReach.Load()))
	return !c.transport.shunned(id) && (inTouch || c.presence.of(id) != listing.Unknown)
}

// awaitLateAnswer clears a connected peer that was only slow.
func (c *checker) awaitLateAnswer(ctx context.Context, id peer.ID) {
	alive := c.transport.ping(ctx, id)
	if alive {
		c.presence.markAlive(id)
	}
}

// checkLost marks the lost neighbours that have not returned, and that nobody else hears from.
func (c *checker) checkLost(ctx context.Context) {
	for wait := noTimeout; c.presence.hasLost.Wait(ctx, wait); {
		var due []peer.ID
		due, wait = c.presence.takeLost()
		inParallel(slices.DeleteFunc(due, c.transport.connected), func(id peer.ID) bool {
			q := c.await(ctx, id)
			gone := q != nil && !q.answered && !c.transport.connected(id)
			if gone {
				c.presence.confirmDeparture(id)
				c.presence.markUnreachable(id, q.witnessed)
			}
			return gone
		})
	}
}

// await returns a finished inquiry, or nil if ctx or the network ends first.
func (c *checker) await(ctx context.Context, id peer.ID) *inquiry {
	ctx, cancel := loop.Either(ctx, c.tasks.Context())
	defer cancel()
	q := c.join(id)
	select {
	case <-q.done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil || c.tasks.Context().Err() != nil {
		return nil
	}
	return q
}

// join returns the inquiry that is running, or starts one.
func (c *checker) join(id peer.ID) *inquiry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.running[id]; q != nil {
		return q
	}
	q := &inquiry{done: make(chan struct{})}
	started := c.tasks.Go(func(ctx context.Context) {
		c.inquire(ctx, id, q)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.running, id)
		close(q.done)
	})
	if started {
		c.running[id] = q
	}
	return q
}

// inquire tries ever dearer ways to an answer, and stops at the first.
func (c *checker) inquire(ctx context.Context, id peer.ID, q *inquiry) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var attempts sync.WaitGroup
	defer attempts.Wait()
	try := func(attempt func() evidence) (done loop.Signal) {
		done = loop.NewSignal()
		attempts.Go(func() {
			defer done.Raise()
			if ctx.Err() != nil {
				return
			}
			settled := q.note(attempt())
			if settled {
				cancel()
			}
		})
		return done
	}
	ping := func() evidence {
		alive := c.transport.ping(ctx, id)
		if alive {
			return answered
		}
		return noEvidence
	}
	asked := map[peer.ID]bool{"": true, c.self: true, id: true}
	public := c.replica.Tree(id) != nil // asking after any other peer could reveal that it shares private skills
	ask := func(hops int, witnesses ...peer.ID) {
		for _, witness := range witnesses {
			if public && !asked[witness] {
				asked[witness] = true
				try(func() evidence { return c.askWitness(ctx, witness, id, hops) })
			}
		}
	}

	if c.transport.connected(id) {
		try(ping).Wait(ctx, headStart)
	}
	dialled := try(func() evidence {
		_ = c.transport.dial(ctx, peer.AddrInfo{ID: id}) // then there is no connection to ping
		return ping()
	})
	ask(maxHops, c.replica.Via(id))
	ask(0, c.likelyKeepers(id)...)
	dialled.Wait(ctx, headStart)
	try(func() evidence {
		_ = c.router.connect(ctx, id)
		return ping()
	}).Wait(ctx, headStart)
	ask(0, c.likelyKeepers(id)...) // the lookup may have met nearer ones
}

func (c *checker) likelyKeepers(id peer.ID) []peer.ID {
	near := slices.DeleteFunc(c.router.nearest(string(id)), func(other peer.ID) bool { return other == id })
	return atMost(maxWitnesses, c.router.publicFirst(near))
}

func (c *checker) askWitness(ctx context.Context, witness, about peer.ID, hops int) (e evidence) {
	req := request{Op: opWitness, Publisher: wireID(about), Hops: hops}
	err := c.transport.exchange(ctx, witness, req, func(s *stream) error { return s.receive(&e) })
	if err != nil { // as from a release that lacks the operation
		return noEvidence
	}
	return e
}

// serveWitness says whether a peer answers this node. It dials nobody.
func (c *checker) serveWitness(s *stream, about peer.ID, hops int) error {
	if err := s.charge(witnessCost); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, witnessTimeout)
	defer cancel()
	return s.send(c.witness(ctx, s.peer, about, min(hops, maxHops)))
}

func (c *checker) witness(ctx context.Context, asker, about peer.ID, hops int) evidence {
	// Connections and shares would tell of peers that publish nothing, or only in private.
	if c.replica.Tree(about) == nil {
		return noEvidence
	}
	alive := about == c.self || c.transport.ping(ctx, about)
	if alive {
		return answered
	}
	found := noEvidence
	// Heads travel over open connections, so the way back leads through any NAT.
	if next := c.replica.Via(about); hops > 0 && next != asker && next != about && c.transport.connected(next) {
		found = c.askWitness(ctx, next, about, hops-1)
	}
	if found != answered && c.expectsAnswer(about, false) {
		return silent
	}
	return found
}
