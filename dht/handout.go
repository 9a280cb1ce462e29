package dht

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/internal/tree"
)

// handOut offers the tree to the nearest peers until enough hold it or none is left to ask.
func (n *Network) handOut(ctx context.Context, p *placement, v tree.Version) {
	maps.DeleteFunc(p.refused, func(id peer.ID, r refusal) bool {
		return time.Now().After(r.until) || (r.away && n.connected(id))
	})
	p.found = slices.DeleteFunc(p.found, func(id peer.ID) bool { return p.refused[id].away })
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
		targets := slices.DeleteFunc(n.candidates(p), func(id peer.ID) bool { return !p.refused[id].until.IsZero() })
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
	// Neighbours count too, since the routing table takes a newcomer in a moment later.
	listening := slices.DeleteFunc(n.neighbours.ids(), func(id peer.ID) bool { return !n.servesKademlia(id) })
	ids := n.nearest(p.key, slices.Concat(p.found, listening, slices.Collect(maps.Keys(p.held)))...)
	if !p.forKeepers() {
		return ids
	}
	return n.publicFirst(ids)
}

// publicFirst orders keepers. One in the publisher's own office is no use to those outside it.
func (n *Network) publicFirst(ids []peer.ID) []peer.ID {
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
		if p.offeredAt = time.Now(); err != nil {
			n.log.Debug("offer not taken", "peer", id, "error", err)
			p.refused[id], all = n.refusalFor(id, err), false
		} else {
			p.held[id] = v
		}
	})
	return all
}

func (n *Network) refusalFor(id peer.ID, err error) refusal {
	if away := !n.connected(id); away || errors.Is(err, errDeclined) {
		return refusal{time.Now().Add(retryRefusal), away}
	}
	return refusal{until: time.Now().Add(retryFailure)}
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
