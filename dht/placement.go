package dht

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

const (
	// holderCount nodes nearest a type's key hold the tree of each of its publishers.
	// If half of all nodes stop, one publisher in 256 has lost them all.
	holderCount = 8
	// keeperCount nodes nearest a publisher hold its blobs too.
	keeperCount = 3
	keeperTag   = "skillnode-keeper"
	// keepTimeout is how long a keeper may take over a publisher's blobs.
	// What it has fetched by then carries over to the next offer.
	keepTimeout = 2 * time.Minute

	// minOfferInterval coalesces changes. Neighbours hear of each at once regardless.
	minOfferInterval = 250 * time.Millisecond
	// A peer that declined the tree or is away is passed over for longer than one whose stream failed.
	retryRefusal = time.Minute
	retryFailure = 5 * time.Second
)

// placer offers the node's own tree to its holders and keepers, and takes the offers of others.
type placer struct {
	env
	replica    *replica.Replica
	transport  *transport
	router     *router
	neighbours *neighbours
	readiness  *readiness
	syncer     *syncer
	blobs      *blobs
	keeper     *keeper

	placements []*placement // the keepers' first
}

// A placement keeps the node's own tree on the peers nearest to one key.
type placement struct {
	key        string
	capability skill.Type // empty for the keepers
	copies     int
	wake       loop.Signal // the tree or the peers may have changed
	taken      atomic.Bool // by some peer, in the last round

	// turn guards the rest. It is held for a whole round, so waiting for it can be cancelled.
	turn       *semaphore.Weighted
	active     bool           // the key's peers may hold a head that lists something, so they must be offered the next
	lookup     chan []peer.ID // set while one is under way
	found      []peer.ID      // by the last lookup
	lookupAt   time.Time
	lookupSize int // the routing table's size at that time
	held       map[peer.ID]*tree.Head
	refused    map[peer.ID]refusal
	provided   map[peer.ID]bool
}

// refusal is an offer that a peer did not take.
type refusal struct {
	until time.Time
	away  bool // it could not be reached, so its return ends the wait
}

func newPlacements(self peer.ID) []*placement {
	placements := []*placement{{key: string(self), copies: keeperCount}}
	for _, capability := range skill.Types() {
		placements = append(placements, &placement{key: routingKey(capability), capability: capability, copies: holderCount})
	}
	for _, p := range placements {
		p.wake, p.turn = loop.NewSignal(), semaphore.NewWeighted(1)
		p.held, p.refused, p.provided = map[peer.ID]*tree.Head{}, map[peer.ID]refusal{}, map[peer.ID]bool{}
	}
	return placements
}

func (p *placement) forKeepers() bool { return p.capability == "" }

// lists reports whether head has anything to be found under this key.
func (p *placement) lists(head *tree.Head) bool {
	return len(head.Pages[p.capability]) > 0 || (p.forKeepers() && len(head.Pages) > 0)
}

func (pl *placer) setPreviousHead(previous *tree.Head) {
	for _, p := range pl.placements {
		p.active = p.lists(previous)
	}
}

func (pl *placer) start() {
	for _, p := range pl.placements {
		pl.tasks.Go(func(ctx context.Context) { pl.run(ctx, p) })
	}
}

func (pl *placer) wake() {
	pl.keeper.wake.Raise()
	for _, p := range pl.placements {
		p.wake.Raise()
	}
}

// flush makes a round of every placement now, and hands on what the node keeps for others.
func (pl *placer) flush(ctx context.Context) {
	var handingOn sync.WaitGroup
	defer handingOn.Wait()
	handingOn.Go(func() { pl.keeper.flush(ctx) })
	own := pl.replica.Tree(pl.self)
	if own == nil {
		return
	}
	// One neighbour that has it will tell the rest, whatever holds up the placements.
	for _, id := range shuffled(pl.neighbours.ids()) {
		attempt, cancel := context.WithTimeout(ctx, maxClaimWait/2)
		err := offerTree(attempt, pl.transport, id, own.Head.Version, false)
		cancel()
		if err == nil {
			break
		}
	}
	inParallel(pl.placements, func(p *placement) bool { return pl.place(ctx, p) })
}

func (pl *placer) run(ctx context.Context, p *placement) {
	for p.wake.Wait(ctx, noTimeout) {
		offered := pl.place(ctx, p)
		if offered {
			loop.Sleep(ctx, minOfferInterval)
		}
	}
	_ = p.turn.Acquire(context.Background(), 1) // cannot fail; never released, so no round follows
	pl.forget(p, everyone)
}

// place makes one round of providing and offering, and reports whether it made an offer.
func (pl *placer) place(ctx context.Context, p *placement) (offered bool) {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return false
	}
	defer p.turn.Release(1)
	if pl.light && p.forKeepers() { // so it meets more than its first peer, even with nothing to publish
		pl.followLookups(p)
	}
	own := pl.replica.Tree(pl.self)
	if own == nil {
		return false
	}
	lists := p.lists(own.Head)
	p.active = p.active || lists
	if !p.active {
		return false
	}
	if !p.forKeepers() { // a full node's routing table knows its own neighbourhood without asking
		pl.followLookups(p)
		if lists && !pl.light { // a provider record is an invitation to dial
			pl.provide(ctx, p)
		}
	}
	joining := pl.readiness.contacts.firstAttemptsPending() // a holder may be among them
	offered = pl.replicate(ctx, p, own.Head)
	pl.transport.keepAddrs(p.found)
	taken := len(p.held) > 0
	if was := p.taken.Swap(taken); was && !taken && p.forKeepers() {
		pl.wake() // renewals are now for the holders
	}
	if !lists && !joining && p.lookup == nil && len(p.held) > 0 {
		pl.forget(p, everyone)
		p.active = false
	}
	return offered
}

// followLookups takes in the last lookup's result, and starts another when it is
// time or the network has grown. They run in the background, because dead peers make them slow.
func (pl *placer) followLookups(p *placement) {
	select {
	case p.found = <-p.lookup:
		p.lookup, p.lookupSize = nil, pl.router.tableSize()
		clear(p.provided)
		if len(p.found) == 0 { // the node was cut off
			p.lookupAt = pl.now().Add(retryRefusal)
		}
	default:
	}
	size := pl.router.tableSize()
	if p.lookup != nil || size == 0 || (pl.now().Before(p.lookupAt) && size <= 2*p.lookupSize) {
		return
	}
	result, last, grown := make(chan []peer.ID, 1), slices.Clone(p.found), size > 2*p.lookupSize
	p.lookup, p.lookupAt = result, pl.now().Add(loop.Jitter(provideInterval))
	pl.tasks.Go(func(ctx context.Context) {
		pl.readiness.awaitFirstSync(ctx)
		defer p.wake.Raise()
		if !grown && pl.router.stillNearest(ctx, p.key, last, p.copies) {
			result <- last
		} else {
			result <- pl.router.closest(ctx, p.key)
		}
	})
}

// provide leaves a provider record with each near peer that has had none since the last lookup.
func (pl *placer) provide(ctx context.Context, p *placement) {
	near := atMost(bucketSize, pl.router.nearest(p.key, p.found...))
	near = slices.DeleteFunc(near, func(id peer.ID) bool { return p.provided[id] })
	sent := pl.router.provide(ctx, p.key, near)
	for _, id := range near {
		p.provided[id] = sent
	}
}

// replicate offers the tree to the nearest peers until enough hold it or none is left to ask.
func (pl *placer) replicate(ctx context.Context, p *placement, head *tree.Head) (offered bool) {
	maps.DeleteFunc(p.refused, func(id peer.ID, r refusal) bool {
		return time.Now().After(r.until) || (r.away && pl.transport.connected(id))
	})
	known := len(p.found)
	p.found = slices.DeleteFunc(p.found, func(id peer.ID) bool { return p.refused[id].away })
	if len(p.found) < known && len(p.found) < p.copies { // so many have gone that the rest may not be the nearest
		p.lookupAt = time.Time{}
	}
	if p.forKeepers() { // one that went away may come back without its cache
		pl.forget(p, pl.transport.away)
	}
	for ctx.Err() == nil {
		targets := slices.DeleteFunc(pl.candidates(p), func(id peer.ID) bool { return !p.refused[id].until.IsZero() })
		targets = atMost(p.copies, targets)
		lacking := slices.DeleteFunc(slices.Clone(targets), func(id peer.ID) bool { return pl.holds(p, id, head) })
		offered = offered || len(lacking) > 0
		allHold := pl.offerToAll(ctx, p, lacking, head)
		if allHold {
			pl.forget(p, func(id peer.ID) bool { return !slices.Contains(targets, id) })
			break
		}
	}
	return offered
}

// holds reports whether a peer needs no offer of head. Every publisher of a type has the same holders, so
// they are spared a bare renewal while there is a keeper to take it. It reaches them by sync from there.
func (pl *placer) holds(p *placement, id peer.ID, head *tree.Head) bool {
	last := p.held[id]
	return last == head || last != nil && !p.forKeepers() && pl.placements[0].taken.Load() && head.SameContent(&last.Claims)
}

// candidates returns who should hold the tree, best first.
func (pl *placer) candidates(p *placement) []peer.ID {
	// Neighbours count too, since the routing table takes a newcomer in a moment later.
	listening := slices.DeleteFunc(pl.neighbours.ids(), func(id peer.ID) bool { return !pl.transport.speaks(id, KademliaProtocol) })
	if pl.light { // it has reached them, even if they are in no routing table
		listening = pl.neighbours.peers()
	}
	ids := pl.router.nearest(p.key, slices.Concat(p.found, listening, slices.Collect(maps.Keys(p.held)))...)
	if !p.forKeepers() {
		return ids
	}
	return pl.router.publicFirst(ids)
}

// offerToAll reports whether every target now holds head.
func (pl *placer) offerToAll(ctx context.Context, p *placement, targets []peer.ID, head *tree.Head) bool {
	all := true
	errs := inParallel(targets, func(id peer.ID) error { return offerTree(ctx, pl.transport, id, head.Version, p.forKeepers()) })
	for i, id := range targets {
		if errs[i] == nil {
			p.held[id] = head
			if p.forKeepers() { // so that it can reach a publisher that cannot be dialled
				pl.transport.host.ConnManager().Protect(id, keeperTag)
			}
			continue
		}
		pl.log.Debug("offer not taken", "peer", id, "error", errs[i])
		wait, away := retryFailure, !pl.transport.connected(id)
		if away || errors.Is(errs[i], errDeclined) {
			wait = retryRefusal
		}
		p.refused[id], all = refusal{time.Now().Add(wait), away}, false
	}
	return all
}

// forget drops the record that some peers hold the tree, and lets a keeper's connection close.
func (pl *placer) forget(p *placement, drop func(peer.ID) bool) {
	maps.DeleteFunc(p.held, func(id peer.ID, _ *tree.Head) bool {
		dropped := drop(id)
		if dropped && p.forKeepers() {
			pl.transport.host.ConnManager().Unprotect(id, keeperTag)
		}
		return dropped
	})
}

func everyone(peer.ID) bool { return true }

// offerTree asks a peer to hold a tree, and with keep its blobs, and returns once it does.
func offerTree(ctx context.Context, t *transport, to peer.ID, v tree.Version, keep bool) error {
	return t.exchange(ctx, to, request{Op: opOffer, Version: new(toWire(v)), Keep: keep}, func(s *stream) error {
		if keep {
			s.idleTimeout = keepTimeout
		}
		return s.receiveConsent()
	})
}

// serve takes a peer's offer of its own tree, or of one whose blobs it hands on.
func (pl *placer) serve(s *stream, offered *version, keep bool) error {
	if offered == nil {
		return s.send(false)
	}
	v := offered.local()
	switch {
	case v.Publisher == s.peer && keep && !pl.keeper.hasRoomFor(s.peer):
		return s.send(false)
	case v.Publisher == s.peer && keep:
		pl.transport.remote(s.peer).keptHere.Store(true)
	case v.Publisher != s.peer && (!keep || v.Publisher == "" || v.Publisher == pl.self):
		return s.send(false)
	}
	if err := pl.syncer.pull(s.ctx, s.peer, []tree.Version{v}); err != nil {
		return err
	}
	t := pl.replica.Tree(v.Publisher)
	if t == nil || v.After(t.Head.Version) {
		return s.send(false)
	}
	if keep {
		if err := s.charge(scanCost); err != nil {
			return err
		}
		kept := pl.blobs.keep(s.ctx, s.peer, t)
		adopted := pl.keeper.adopt(v.Publisher, s.peer) // even a part is worth handing on
		return s.send(kept && adopted)
	}
	return s.send(true)
}
