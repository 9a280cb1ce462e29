package relay

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
)

const (
	nearTag = "skillnode-relay"
	// The pause after a dial grows while dials keep being needed, since a relay that drops the node has too many peers.
	firstRedial = 100 * time.Millisecond
	maxRedial   = time.Minute
)

// Start keeps the node where callers will look for it.
func (sv *Service) Start() {
	sv.Transport.Watch(func(network.Conn) {}, func(c network.Conn) {
		if sv.Transport.IsFull(c.RemotePeer()) {
			sv.lostPeer.Store(true)
		}
	})
	sv.Tasks.Go(sv.stayNear)
}

// Wake says that the node's peers may have changed.
func (sv *Service) Wake() { sv.wake.Raise() }

// stayNear keeps the node connected to those that would be its keepers, even if it has nothing public for them to keep.
func (sv *Service) stayNear(ctx context.Context) {
	var (
		near        []peer.ID
		needsLookup bool // peers were lost, so the routing table may lack the nearest
		repairedAt  time.Time
	)
	defer func() { sv.moveProtection(near, nil) }()
	pauses := loop.Backoff{First: firstRedial, Max: maxRedial}
	for sv.wake.Wait(ctx, wire.NoTimeout) {
		if !sv.IsOn() {
			continue
		}
		lostPeer := sv.lostPeer.Swap(false)
		sv.Router.AddConnected() // so that they are still known if they hang up
		before := near
		near = xslices.AtMost(kad.KeeperCount, sv.likelyRelays(sv.Self))
		sv.moveProtection(before, near)
		needsLookup = needsLookup || lostPeer && len(near) < kad.KeeperCount
		if !needsLookup && !slices.ContainsFunc(near, sv.Transport.Away) {
			continue
		}
		if time.Since(repairedAt) > 2*maxRedial {
			pauses.Reset()
		}
		repairedAt = time.Now()
		if answered := sv.dialOrDrop(ctx, near); needsLookup || !answered {
			needsLookup = len(sv.Router.Closest(ctx, string(sv.Self))) == 0
			sv.Wake()
		}
		pauses.Sleep(ctx)
	}
}

// dialOrDrop takes the peers that cannot be dialled out of the routing table, and reports whether there were none.
func (sv *Service) dialOrDrop(ctx context.Context, ids []peer.ID) bool {
	return !slices.Contains(xslices.MapParallel(ids, func(id peer.ID) bool {
		err := sv.Mesh.Dial(ctx, id)
		if err != nil {
			sv.Router.Drop(id)
		}
		return err == nil
	}), false)
}

// likelyRelays returns the full nodes that this one knows near a peer, best first.
func (sv *Service) likelyRelays(of peer.ID) []peer.ID {
	ids := slices.DeleteFunc(sv.Router.LikelyKeepers(of, sv.Mesh.Peers()...), func(id peer.ID) bool { return id == of })
	// One that has left Kademlia has found that it cannot be dialled.
	return xslices.Prefer(ids, func(id peer.ID) bool { return sv.Transport.Away(id) || sv.Transport.Speaks(id, kad.Protocol) })
}

func (sv *Service) moveProtection(from, to []peer.ID) {
	for _, id := range to {
		sv.Transport.Protect(id, nearTag)
	}
	for _, id := range from {
		if !slices.Contains(to, id) {
			sv.Transport.Unprotect(id, nearTag)
		}
	}
}
