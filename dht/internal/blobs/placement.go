package blobs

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

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

const (
	// flushOfferTimeout is how long a node that is stopping waits for one neighbour to take its tree.
	flushOfferTimeout = 500 * time.Millisecond
	// minOfferInterval coalesces changes. Neighbours hear of each at once regardless.
	minOfferInterval = 250 * time.Millisecond
	// A peer that declined the tree or is away is passed over for longer than one whose stream failed.
	retryRefusal = time.Minute
	retryFailure = 5 * time.Second
)

// Placer offers the node's own tree to its holders and keepers, and takes the offers of others.
type Placer struct {
	parts
	blobs  *Service
	keeper *keeper
	onKeep func(publisher peer.ID)

	placements []*placement // the keepers' first
}

// NewPlacer returns a placer that calls onKeep with each publisher that chooses this node as a keeper.
func NewPlacer(blobs *Service, onKeep func(publisher peer.ID)) *Placer {
	placements := []*placement{newPlacement(string(blobs.Self), "", kad.KeeperCount)}
	for _, capability := range skill.Types() {
		placements = append(placements, newPlacement(kad.RoutingKey(capability), capability, kad.HolderCount))
	}
	return &Placer{parts: blobs.parts, blobs: blobs, keeper: newKeeper(blobs), onKeep: onKeep, placements: placements}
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

func newPlacement(key string, capability skill.Type, copies int) *placement {
	return &placement{
		key: key, capability: capability, copies: copies, wake: loop.NewSignal(), turn: semaphore.NewWeighted(1),
		held: map[peer.ID]*tree.Head{}, refused: map[peer.ID]refusal{}, provided: map[peer.ID]bool{},
	}
}

func (p *placement) forKeepers() bool { return p.capability == "" }

// lists reports whether head has anything to be found under this key.
func (p *placement) lists(head *tree.Head) bool {
	return len(head.Pages[p.capability]) > 0 || (p.forKeepers() && len(head.Pages) > 0)
}

// SetPreviousHead takes the last head of an earlier run, whose holders must be offered the next. It must precede Start.
func (pl *Placer) SetPreviousHead(previous *tree.Head) {
	for _, p := range pl.placements {
		p.active = p.lists(previous)
	}
}

// Start keeps the node's tree placed in the background, and on a full node the blobs that it keeps for others.
func (pl *Placer) Start() {
	if !pl.Light {
		pl.keeper.start()
	}
	for _, p := range pl.placements {
		pl.Tasks.Go(func(ctx context.Context) { pl.run(ctx, p) })
	}
}

// Wake tells the placer that the node's tree or its peers may have changed.
func (pl *Placer) Wake() {
	pl.keeper.wake.Raise()
	for _, p := range pl.placements {
		p.wake.Raise()
	}
}

// Flush makes a round of every placement now, and hands on what the node keeps for others.
func (pl *Placer) Flush(ctx context.Context) {
	var handingOn sync.WaitGroup
	defer handingOn.Wait()
	handingOn.Go(func() { pl.keeper.flush(ctx) })
	own := pl.replica.Tree(pl.Self)
	if own == nil {
		return
	}
	// One neighbour that has it will tell the rest, whatever holds up the placements.
	for _, id := range xslices.Shuffle(pl.mesh.Neighbours()) {
		attempt, cancel := context.WithTimeout(ctx, flushOfferTimeout)
		err := pl.transport.Offer(attempt, id, own.Head.Version, false)
		cancel()
		if err == nil {
			break
		}
	}
	xslices.MapParallel(pl.placements, func(p *placement) bool { return pl.place(ctx, p) })
}

func (pl *Placer) run(ctx context.Context, p *placement) {
	for p.wake.Wait(ctx, wire.NoTimeout) {
		offered := pl.place(ctx, p)
		if offered {
			loop.Sleep(ctx, minOfferInterval)
		}
	}
	_ = p.turn.Acquire(context.Background(), 1) // cannot fail; never released, so no round follows
	pl.forget(p, everyone)
}

// place makes one round of providing and offering, and reports whether it made an offer.
func (pl *Placer) place(ctx context.Context, p *placement) (offered bool) {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return false
	}
	defer p.turn.Release(1)
	if pl.Light && p.forKeepers() { // so it meets more than its first peer, even with nothing to publish
		pl.followLookups(p)
	}
	own := pl.replica.Tree(pl.Self)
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
		if lists && !pl.Light { // a provider record is an invitation to dial
			pl.provide(ctx, p)
		}
	}
	joining := pl.mesh.Joining() // a holder may be among them
	offered = pl.replicate(ctx, p, own.Head)
	pl.transport.KeepAddrs(p.found)
	taken := len(p.held) > 0
	if was := p.taken.Swap(taken); was && !taken && p.forKeepers() {
		pl.Wake() // renewals are now for the holders
	}
	if !lists && !joining && p.lookup == nil && len(p.held) > 0 {
		pl.forget(p, everyone)
		p.active = false
	}
	return offered
}

// followLookups takes in the last lookup's result, and starts another when it is
// time or the network has grown. They run in the background, because dead peers make them slow.
func (pl *Placer) followLookups(p *placement) {
	select {
	case p.found = <-p.lookup:
		p.lookup = nil
		p.lookupSize = pl.router.TableSize()
		clear(p.provided)
		if len(p.found) == 0 { // the node was cut off
			p.lookupAt = pl.Now().Add(retryRefusal)
		}
	default:
	}
	size := pl.router.TableSize()
	grown := size > 2*p.lookupSize
	if p.lookup != nil || size == 0 || (pl.Now().Before(p.lookupAt) && !grown) {
		return
	}
	last := slices.Clone(p.found)
	result := make(chan []peer.ID, 1)
	p.lookup = result
	p.lookupAt = pl.Now().Add(loop.Jitter(kad.ProvideInterval))
	pl.Tasks.Go(func(ctx context.Context) {
		pl.mesh.AwaitFirstSync(ctx)
		defer p.wake.Raise()
		if !grown && pl.router.StillNearest(ctx, p.key, last, p.copies) {
			result <- last
		} else {
			result <- pl.router.Closest(ctx, p.key)
		}
	})
}

// provide leaves a provider record with each near peer that has had none since the last lookup.
func (pl *Placer) provide(ctx context.Context, p *placement) {
	near := xslices.AtMost(kad.BucketSize, pl.router.Nearest(p.key, p.found...))
	near = slices.DeleteFunc(near, func(id peer.ID) bool { return p.provided[id] })
	sent := pl.router.Provide(ctx, p.key, near)
	for _, id := range near {
		p.provided[id] = sent
	}
}

// replicate offers the tree to the nearest peers until enough hold it or none is left to ask.
func (pl *Placer) replicate(ctx context.Context, p *placement, head *tree.Head) (offered bool) {
	maps.DeleteFunc(p.refused, func(id peer.ID, r refusal) bool {
		return time.Now().After(r.until) || (r.away && pl.transport.Connected(id))
	})
	known := len(p.found)
	p.found = slices.DeleteFunc(p.found, func(id peer.ID) bool { return p.refused[id].away })
	if len(p.found) < known && len(p.found) < p.copies { // so many have gone that the rest may not be the nearest
		p.lookupAt = time.Time{}
	}
	if p.forKeepers() { // one that went away may come back without its cache
		pl.forget(p, pl.transport.Away)
	}
	for ctx.Err() == nil {
		targets := slices.DeleteFunc(pl.candidates(p), func(id peer.ID) bool { return !p.refused[id].until.IsZero() })
		targets = xslices.AtMost(p.copies, targets)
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
func (pl *Placer) holds(p *placement, id peer.ID, head *tree.Head) bool {
	last := p.held[id]
	return last == head || last != nil && !p.forKeepers() && pl.placements[0].taken.Load() && head.SameContent(&last.Claims)
}

// candidates returns who should hold the tree, best first.
func (pl *Placer) candidates(p *placement) []peer.ID {
	// Neighbours count too, since the routing table takes a newcomer in a moment later.
	listening := slices.DeleteFunc(pl.mesh.Neighbours(), func(id peer.ID) bool { return !pl.transport.Speaks(id, kad.Protocol) })
	if pl.Light { // it has reached them, even if they are in no routing table
		listening = pl.mesh.Peers()
	}
	ids := pl.router.Nearest(p.key, slices.Concat(p.found, listening, slices.Collect(maps.Keys(p.held)))...)
	if !p.forKeepers() {
		return ids
	}
	return pl.router.PublicFirst(ids)
}

// offerToAll offers head to every target at once, and reports whether they all hold it now.
func (pl *Placer) offerToAll(ctx context.Context, p *placement, targets []peer.ID, head *tree.Head) bool {
	all := true
	errs := xslices.MapParallel(targets, func(id peer.ID) error { return pl.transport.Offer(ctx, id, head.Version, p.forKeepers()) })
	for i, id := range targets {
		if errs[i] == nil {
			p.held[id] = head
			if p.forKeepers() { // so that it can reach a publisher that cannot be dialled
				pl.transport.Protect(id, wire.KeeperTag)
			}
			continue
		}
		pl.Log.Debug("offer not taken", "peer", id, "error", errs[i])
		wait, away := retryFailure, !pl.transport.Connected(id)
		if away || errors.Is(errs[i], wire.ErrDeclined) {
			wait = retryRefusal
		}
		p.refused[id] = refusal{until: time.Now().Add(wait), away: away}
		all = false
	}
	return all
}

// forget drops the record that some peers hold the tree, and lets a keeper's connection close.
func (pl *Placer) forget(p *placement, drop func(peer.ID) bool) {
	maps.DeleteFunc(p.held, func(id peer.ID, _ *tree.Head) bool {
		dropped := drop(id)
		if dropped && p.forKeepers() {
			pl.transport.Unprotect(id, wire.KeeperTag)
		}
		return dropped
	})
}

func everyone(peer.ID) bool { return true }

// ServeOffer takes a peer's offer of its own tree, or of one whose blobs it hands on.
func (pl *Placer) ServeOffer(s *wire.Stream, offered *wire.Version, keep bool) error {
	if offered == nil {
		return s.Send(false)
	}
	v := offered.Local()
	switch {
	case v.Publisher == s.Peer && keep && !pl.keeper.hasRoomFor(s.Peer):
		return s.Send(false)
	case v.Publisher == s.Peer && keep:
		pl.onKeep(s.Peer)
	case v.Publisher != s.Peer && (!keep || v.Publisher == "" || v.Publisher == pl.Self):
		return s.Send(false)
	}
	if err := pl.mesh.Pull(s.Context(), s.Peer, v); err != nil {
		return err
	}
	t := pl.replica.Tree(v.Publisher)
	if t == nil || v.After(t.Head.Version) {
		return s.Send(false)
	}
	if keep {
		if err := s.Charge(wire.ScanCost); err != nil {
			return err
		}
		kept := pl.blobs.keep(s.Context(), s.Peer, t)
		adopted := pl.keeper.adopt(v.Publisher, s.Peer) // even a part is worth handing on
		return s.Send(kept && adopted)
	}
	return s.Send(true)
}
