package presence

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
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
	// maxWitnesses is above kad.KeeperCount, because who the keepers are is a guess.
	maxWitnesses = kad.KeeperCount + 2
	// witnessCost limits a peer to about 250 questions a second.
	witnessCost = 64 << 10
)

// evidence is what a witness says of a publisher.
type evidence int

const (
	noEvidence evidence = iota
	answered
	silent // it would have answered the witness if it were running
)

// Checker finds out whether a peer is running: by asking it, and by asking witnesses, the peers that should hear from it.
type Checker struct {
	wire.Env
	replica   *replica.Replica
	transport *wire.Transport
	router    *kad.Router
	tracker   *Tracker
	// keptHere has the publishers that have chosen this node as a keeper, and so mean to stay connected.
	keptHere wire.PerPeer[struct{}]

	mu      sync.Mutex
	running map[peer.ID]*inquiry
}

// NewChecker returns a checker that tells tracker what it finds.
func NewChecker(env wire.Env, r *replica.Replica, t *wire.Transport, router *kad.Router, tracker *Tracker) *Checker {
	return &Checker{
		Env: env, replica: r, transport: t, router: router, tracker: tracker,
		keptHere: wire.NewPerPeer(func() *struct{} { return new(struct{}) }), running: map[peer.ID]*inquiry{},
	}
}

// NoteKeptHere records that a publisher has chosen this node as a keeper. From then on its silence is evidence.
func (c *Checker) NoteKeptHere(publisher peer.ID) { c.keptHere.Get(publisher) }

// An inquiry is one check, which any number of callers may wait for.
type inquiry struct {
	done chan struct{}

	mu        sync.Mutex
	answered  bool // this node or a witness
	witnessed bool // a witness that should have had an answer had none
}

// note takes some evidence, and reports whether the peer has answered.
func (q *inquiry) note(e evidence) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.answered = q.answered || e == answered
	q.witnessed = q.witnessed || e == silent
	return q.answered
}

// Check finds out within a second whether a peer is running. It records the result only if its caller waited for it.
func (c *Checker) Check(ctx context.Context, id peer.ID) listing.Presence {
	if id == c.Self {
		return listing.Connected
	}
	q := c.await(ctx, id)
	switch {
	case q == nil:
		return listing.Unknown
	case q.answered:
		c.tracker.MarkAlive(id)
		return listing.Connected
	case !q.witnessed && !c.expectsAnswer(id, true):
		return listing.Unknown
	}
	news := c.tracker.markUnreachable(id, q.witnessed)
	if news {
		c.Tasks.Go(func(ctx context.Context) { c.awaitLateAnswer(ctx, id) })
	}
	return listing.Unreachable
}

// expectsAnswer reports whether this node would have heard from the peer if it were running.
func (c *Checker) expectsAnswer(id peer.ID, dialled bool) bool {
	_, keptHere := c.keptHere.Peek(id)
	inTouch := keptHere || (dialled && c.transport.WasDialled(id))
	return !c.transport.Shunned(id) && (inTouch || c.tracker.Of(id) != listing.Unknown)
}

// awaitLateAnswer clears a connected peer that was only slow.
func (c *Checker) awaitLateAnswer(ctx context.Context, id peer.ID) {
	alive := c.transport.Ping(ctx, id)
	if alive {
		c.tracker.MarkAlive(id)
	}
}

// CheckLost marks the lost neighbours that have not returned and that nobody else hears from, until ctx ends.
func (c *Checker) CheckLost(ctx context.Context) {
	for wait := wire.NoTimeout; c.tracker.hasLost.Wait(ctx, wait); {
		var due []peer.ID
		due, wait = c.tracker.takeLost()
		xslices.MapParallel(slices.DeleteFunc(due, c.transport.Connected), func(id peer.ID) bool {
			q := c.await(ctx, id)
			gone := q != nil && !q.answered && !c.transport.Connected(id)
			if gone {
				c.tracker.confirmDeparture(id)
				c.tracker.markUnreachable(id, q.witnessed)
			}
			return gone
		})
	}
}

// await returns a finished inquiry, or nil if ctx or the network ends first.
func (c *Checker) await(ctx context.Context, id peer.ID) *inquiry {
	ctx, cancel := loop.Either(ctx, c.Tasks.Context())
	defer cancel()
	q := c.join(id)
	select {
	case <-q.done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil || c.Tasks.Context().Err() != nil {
		return nil
	}
	return q
}

// join returns the inquiry that is running, or starts one.
func (c *Checker) join(id peer.ID) *inquiry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.running[id]; q != nil {
		return q
	}
	q := &inquiry{done: make(chan struct{})}
	started := c.Tasks.Go(func(ctx context.Context) {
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
func (c *Checker) inquire(ctx context.Context, id peer.ID, q *inquiry) {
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
			alive := q.note(attempt())
			if alive {
				cancel()
			}
		})
		return done
	}
	ping := func() evidence {
		alive := c.transport.Ping(ctx, id)
		if alive {
			return answered
		}
		return noEvidence
	}
	asked := map[peer.ID]bool{"": true, c.Self: true, id: true}
	public := c.replica.Tree(id) != nil // asking after any other peer could reveal that it shares private skills
	ask := func(hops int, witnesses ...peer.ID) {
		for _, witness := range witnesses {
			if public && !asked[witness] {
				asked[witness] = true
				try(func() evidence { return c.askWitness(ctx, witness, id, hops) })
			}
		}
	}

	if c.transport.Connected(id) {
		try(ping).Wait(ctx, headStart)
	}
	dialled := try(func() evidence {
		_ = c.transport.Dial(ctx, peer.AddrInfo{ID: id}) // then there is no connection to ping
		return ping()
	})
	ask(wire.MaxHops, c.replica.Via(id))
	ask(0, c.likelyKeepers(id)...)
	dialled.Wait(ctx, headStart)
	try(func() evidence {
		_ = c.router.Connect(ctx, id)
		return ping()
	}).Wait(ctx, headStart)
	ask(0, c.likelyKeepers(id)...) // the lookup may have met nearer ones
}

func (c *Checker) likelyKeepers(id peer.ID) []peer.ID {
	near := slices.DeleteFunc(c.router.LikelyKeepers(id), func(other peer.ID) bool { return other == id })
	return xslices.AtMost(maxWitnesses, near)
}

func (c *Checker) askWitness(ctx context.Context, witness, about peer.ID, hops int) (e evidence) {
	req := wire.Request{Op: wire.OpWitness, Publisher: wire.ID(about), Hops: hops}
	err := c.transport.Exchange(ctx, witness, req, func(s *wire.Stream) error { return s.Receive(&e) })
	if err != nil {
		return noEvidence
	}
	return e
}

// ServeWitness says whether a peer answers this node. It dials nobody.
func (c *Checker) ServeWitness(s *wire.Stream, about peer.ID, hops int) error {
	if err := s.Charge(witnessCost); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.Context(), witnessTimeout)
	defer cancel()
	return s.Send(c.witness(ctx, s.Peer, about, min(hops, wire.MaxHops)))
}

func (c *Checker) witness(ctx context.Context, asker, about peer.ID, hops int) evidence {
	// Connections and shares would tell of peers that publish nothing, or only in private.
	if c.replica.Tree(about) == nil {
		return noEvidence
	}
	alive := about == c.Self || c.transport.Ping(ctx, about)
	if alive {
		return answered
	}
	found := noEvidence
	// Heads travel over open connections, so the way back leads through any NAT.
	if next := c.replica.Via(about); hops > 0 && next != asker && next != about && c.transport.Connected(next) {
		found = c.askWitness(ctx, next, about, hops-1)
	}
	if found != answered && c.expectsAnswer(about, false) {
		return silent
	}
	return found
}
