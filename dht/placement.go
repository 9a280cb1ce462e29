package dht

import (
	"context"
	"slices"
	"time"

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

const (
	// holderCount nodes nearest a type's key hold the tree of each of its publishers.
	// If half of all nodes stop, one publisher in 256 has lost them all.
	holderCount = 8
	// keeperCount nodes nearest a publisher hold its descriptors too.
	keeperCount = 3
	keeperTag   = "skillnode-keeper"

	// placementRest coalesces changes. Neighbours hear of each at once regardless.
	placementRest = 250 * time.Millisecond
	// A peer that declined the tree or is away is passed over for longer than one whose stream failed.
	retryRefusal = time.Minute
	retryFailure = 5 * time.Second
)

// A placement keeps the node's own tree on the peers nearest to one key.
type placement struct {
	key        string
	capability skill.Type // empty for the keepers
	copies     int
	wake       loop.Signal // the tree or the peers may have changed
	flush      chan chan struct{}

	// These belong to the placement's goroutine.
	owed      bool           // the key's peers hold a head that lists something, so they are owed the next
	lookup    chan []peer.ID // set while one is under way
	found     []peer.ID      // by the last lookup
	lookupAt  time.Time
	lookupOf  int // the routing table's size at that time
	held      map[peer.ID]tree.Version
	refused   map[peer.ID]refusal
	provided  map[peer.ID]bool
	offeredAt time.Time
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
		p.wake, p.flush = loop.NewSignal(), make(chan chan struct{})
		p.held, p.refused, p.provided = map[peer.ID]tree.Version{}, map[peer.ID]refusal{}, map[peer.ID]bool{}
	}
	return placements
}

func (p *placement) forKeepers() bool { return p.capability == "" }

// lists reports whether head has anything to be found under this key.
func (p *placement) lists(head *tree.Head) bool {
	return len(head.Pages[p.capability]) > 0 || (p.forKeepers() && len(head.Pages) > 0)
}

func (n *Network) wakePlacements() {
	for _, p := range n.placements {
		p.wake.Raise()
	}
}

func (n *Network) place(ctx context.Context, p *placement) {
	defer n.protectKeepers(p, nil)
	for {
		var flushed chan struct{}
		wake, rested := p.wake, (<-chan time.Time)(nil)
		if rest := time.Until(p.offeredAt.Add(placementRest)); rest > 0 {
			wake, rested = nil, time.After(rest)
		}
		select {
		case <-rested:
			continue
		case <-wake:
		case flushed = <-p.flush:
		case <-ctx.Done():
			return
		}
		if own := n.replica.Tree(n.self); own != nil {
			n.placeOnce(ctx, p, own.Head)
		}
		if flushed != nil {
			close(flushed)
		}
	}
}

// flushPlacements returns once each placement has made a round that began after the call.
func (n *Network) flushPlacements(ctx context.Context) {
	inParallel(n.placements, len(n.placements), func(p *placement) {
		flushed := make(chan struct{})
		select {
		case p.flush <- flushed:
		case <-ctx.Done():
		}
		select {
		case <-flushed:
		case <-ctx.Done():
		}
	})
}

func (n *Network) placeOnce(ctx context.Context, p *placement, head *tree.Head) {
	lists := p.lists(head)
	if p.owed = p.owed || lists; !p.owed {
		return
	}
	if !p.forKeepers() { // a routing table knows its own neighbourhood without asking
		n.followLookups(p)
		if lists {
			n.provide(ctx, p)
		}
	}
	n.handOut(ctx, p, head.Version)
	if !lists && p.lookup == nil && len(p.held) > 0 {
		n.protectKeepers(p, nil)
		clear(p.held)
		p.owed = false
	}
}

// followLookups takes in the last lookup's result, and starts another when it is
// time or the network has grown. They run aside, because dead peers make them slow.
func (n *Network) followLookups(p *placement) {
	select {
	case p.found = <-p.lookup:
		p.lookup, p.lookupOf = nil, n.kad.RoutingTable().Size()
		clear(p.provided)
	default:
	}
	size := n.kad.RoutingTable().Size()
	if p.lookup != nil || size == 0 || (n.cfg.Now().Before(p.lookupAt) && size <= 2*p.lookupOf) {
		return
	}
	result := make(chan []peer.ID, 1)
	p.lookup, p.lookupAt = result, n.cfg.Now().Add(loop.Jitter(provideInterval))
	n.tasks.Go(func(ctx context.Context) {
		n.awaitFirstSync(ctx)
		result <- n.closest(ctx, p.key)
		p.wake.Raise()
	})
}

// provide leaves a provider record with each near peer that has had none since the last lookup.
func (n *Network) provide(ctx context.Context, p *placement) {
	near := n.nearest(p.key, p.found...)
	near = slices.DeleteFunc(near[:min(len(near), bucketSize)], func(id peer.ID) bool { return p.provided[id] })
	self := peer.AddrInfo{ID: n.self, Addrs: n.kad.FilteredAddrs()}
	messenger, err := pb.NewProtocolMessenger(n.kad.MessageSender())
	if err != nil || len(self.Addrs) == 0 {
		return // a provider record is an address, and this node has none
	}
	// Its own record answers a client that has found no other node.
	if err := n.kad.ProviderStore().AddProvider(ctx, []byte(p.key), self); err != nil {
		n.log.Debug("provider record not kept", "error", err)
	}
	for _, id := range near {
		p.provided[id] = true
		n.tasks.Go(func(ctx context.Context) {
			if err := messenger.PutProviderAddrs(ctx, id, []byte(p.key), self); err != nil {
				n.log.Debug("provider record not taken", "peer", id, "error", err)
			}
		})
	}
}
