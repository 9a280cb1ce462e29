package dht

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/internal/loop"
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
	// retryRefusal is how long a peer that did not take the tree is passed over.
	retryRefusal = time.Minute
)

// A placement keeps the node's own tree on the peers nearest to one key.
type placement struct {
	key        string
	capability skill.Type // empty for the keepers
	copies     int
	wake       loop.Signal // the tree or the peers may have changed
	hurry      loop.Signal // somebody waits for it

	// These belong to the placement's goroutine.
	lookup   chan []peer.ID // set while one is under way
	found    []peer.ID      // by the last lookup
	lookupAt time.Time
	lookupOf int // the routing table's size at that time
	held     map[peer.ID]tree.Version
	refused  map[peer.ID]time.Time
	provided map[peer.ID]bool

	mu     sync.Mutex
	placed tree.Version  // handed to all who could take it
	moved  chan struct{} // closed when placed changes
}

func newPlacements(self peer.ID) []*placement {
	placements := []*placement{{key: string(self), copies: keeperCount}}
	for _, capability := range skill.Types() {
		placements = append(placements, &placement{key: routingKey(capability), capability: capability, copies: holderCount})
	}
	for _, p := range placements {
		p.wake, p.hurry, p.moved = loop.NewSignal(), loop.NewSignal(), make(chan struct{})
		p.held, p.refused, p.provided = map[peer.ID]tree.Version{}, map[peer.ID]time.Time{}, map[peer.ID]bool{}
	}
	return placements
}

func (p *placement) forKeepers() bool { return p.capability == "" }

// lists reports whether head has anything to be found under this key.
func (p *placement) lists(head *tree.Head) bool {
	return len(head.Pages[p.capability]) > 0 || (p.forKeepers() && len(head.Pages) > 0)
}

func (n *Network) place(ctx context.Context, p *placement) {
	defer n.protectKeepers(p, nil)
	for {
		if own := n.replica.Tree(n.self); own != nil {
			n.placeOnce(ctx, p, own.Head)
			p.markPlaced(own.Head.Version)
		}
		p.hurry.Wait(ctx, placementRest)
		select {
		case <-p.wake:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Network) placeOnce(ctx context.Context, p *placement, head *tree.Head) {
	if !p.lists(head) {
		// Those who hold the last head that did list something must hear that it is over.
		n.offerToAll(ctx, p, slices.Collect(maps.Keys(p.held)), head.Version)
		n.protectKeepers(p, nil)
		clear(p.held)
		return
	}
	n.followLookups(p)
	if !p.forKeepers() {
		n.provide(p)
	}
	n.handOut(ctx, p, head.Version)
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

// handOut offers the tree to the nearest peers until enough hold it or none is left to ask.
func (n *Network) handOut(ctx context.Context, p *placement, v tree.Version) {
	maps.DeleteFunc(p.refused, func(_ peer.ID, at time.Time) bool { return time.Since(at) > retryRefusal })
	if p.forKeepers() { // one that went away may come back without its cache
		maps.DeleteFunc(p.held, func(id peer.ID, _ tree.Version) bool {
			gone := !n.connected(id)
			if gone {
				n.host.ConnManager().Unprotect(id, keeperTag)
			}
			return gone
		})
	}
	for ctx.Err() == nil {
		targets := slices.DeleteFunc(n.candidates(p), func(id peer.ID) bool { return !p.refused[id].IsZero() })
		targets = targets[:min(len(targets), p.copies)]
		if n.offerToAll(ctx, p, targets, v) {
			n.protectKeepers(p, targets)
			maps.DeleteFunc(p.held, func(id peer.ID, _ tree.Version) bool { return !slices.Contains(targets, id) })
			return
		}
	}
}

// candidates returns who should hold the tree, best first.
func (n *Network) candidates(p *placement) []peer.ID {
	ids := n.nearest(p.key, slices.Concat(p.found, slices.Collect(maps.Keys(p.held)))...)
	if !p.forKeepers() {
		return ids
	}
	// A keeper in the publisher's own office is no use to those outside it.
	var public, others []peer.ID
	for _, id := range ids {
		if slices.ContainsFunc(n.host.Peerstore().Addrs(id), manet.IsPublicAddr) {
			public = append(public, id)
		} else {
			others = append(others, id)
		}
	}
	return append(public, others...)
}

// offerToAll reports whether every target now holds v.
func (n *Network) offerToAll(ctx context.Context, p *placement, targets []peer.ID, v tree.Version) bool {
	var mu sync.Mutex
	all := true
	lacking := slices.DeleteFunc(slices.Clone(targets), func(id peer.ID) bool { return p.held[id] == v })
	inParallel(lacking, len(lacking), func(id peer.ID) {
		err := n.offer(ctx, id, v, p.forKeepers())
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			n.log.Debug("offer not taken", "peer", id, "error", err)
			p.refused[id], all = time.Now(), false
		} else {
			p.held[id] = v
		}
	})
	return all
}

// protectKeepers keeps connections open to these keepers and no others, so that
// they can reach a publisher that cannot be dialled.
func (n *Network) protectKeepers(p *placement, keepers []peer.ID) {
	if !p.forKeepers() {
		return
	}
	for id := range p.held {
		if slices.Contains(keepers, id) {
			n.host.ConnManager().Protect(id, keeperTag)
		} else {
			n.host.ConnManager().Unprotect(id, keeperTag)
		}
	}
}

// provide leaves a provider record with each near peer that has had none since the last lookup.
func (n *Network) provide(p *placement) {
	near := n.nearest(p.key, p.found...)
	near = slices.DeleteFunc(near[:min(len(near), bucketSize)], func(id peer.ID) bool { return p.provided[id] })
	self := peer.AddrInfo{ID: n.self, Addrs: n.kad.FilteredAddrs()}
	messenger, err := pb.NewProtocolMessenger(n.kad.MessageSender())
	if err != nil || len(self.Addrs) == 0 {
		return // a provider record is an address, and this node has none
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

func (p *placement) markPlaced(v tree.Version) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.placed != v {
		close(p.moved)
		p.placed, p.moved = v, make(chan struct{})
	}
}

func (n *Network) awaitPlacements(ctx context.Context, v tree.Version) {
	for _, p := range n.placements {
		p.hurry.Raise()
	}
	for _, p := range n.placements {
		for {
			p.mu.Lock()
			behind, moved := v.After(p.placed), p.moved
			p.mu.Unlock()
			if !behind {
				break
			}
			select {
			case <-moved:
			case <-ctx.Done():
				return
			}
		}
	}
}
