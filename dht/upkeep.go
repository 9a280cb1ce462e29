package dht

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/loop"
	"github.com/skillnode/skillnode/skill"
)

const (
	upkeepInterval = 5 * time.Second
	// upkeepRest makes a burst of connections coming and going cost one round.
	upkeepRest = 20 * time.Millisecond

	// Notices carry every change, so repair is only for what they missed. It
	// hurries while the node knows that it lacks something, or has no link.
	repairInterval    = 5 * time.Minute
	maxHurriedRepair  = 3 * time.Second
	firstRepair       = 50 * time.Millisecond
	repairsPerLookup  = 12
	repairSyncTimeout = time.Minute
)

// keepUp reacts to peers coming and going.
func (n *Network) keepUp(ctx context.Context) {
	// The routing table has no event to subscribe to, and takes a peer in a moment
	// after it connects. So rounds follow each other closely after any event.
	for pause := upkeepRest; ; pause = min(2*pause, upkeepInterval) {
		for _, id := range n.neighbours.ids() {
			n.noteSeen(id, false)
		}
		if n.cfg.Mode == Full {
			n.checkCompany()
			if n.Ready() || !n.contacts.firstAttemptsPending() || pause == upkeepInterval {
				n.chooseNeighbours()
			}
		}
		for _, p := range n.placements {
			p.wake.Raise()
		}
		if !loop.Sleep(ctx, upkeepRest) {
			return
		}
		select {
		case <-n.upkeep:
			pause = upkeepRest
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// repair compares with a random peer now and then, and once in a while with the
// holders of a type's key, whom every publisher of that type reaches directly.
func (n *Network) repair(ctx context.Context) {
	pause, due := firstRepair, time.Now().Add(loop.Jitter(repairInterval))
	for loop.Sleep(ctx, loop.Jitter(pause)) {
		pause = min(2*pause, maxHurriedRepair)
		var candidates []peer.ID
		way := oneWay
		switch links := n.neighbours.ids(); {
		case len(links) == 0:
			candidates, way = n.Peers(), mutual
		case !n.Ready():
			n.syncFromEach(ctx, shuffled(links)[:min(len(links), maxChosen)], oneWay)
		case !n.replica.Complete() && rand.N(4) == 0:
			candidates = links
		case time.Now().After(due):
			due = time.Now().Add(loop.Jitter(repairInterval))
			candidates = n.repairCandidates(ctx)
		}
		n.syncFromEach(ctx, shuffled(candidates)[:min(len(candidates), 1)], way)
	}
}

func (n *Network) repairCandidates(ctx context.Context) []peer.ID {
	if rand.N(repairsPerLookup) == 0 {
		holders := n.closest(ctx, routingKey(shuffled(skill.Types())[0]))
		return holders[:min(len(holders), holderCount)]
	}
	return append(n.kad.RoutingTable().ListPeers(), n.neighbours.ids()...)
}

func (n *Network) syncFromEach(ctx context.Context, ids []peer.ID, way direction) {
	ctx, cancel := context.WithTimeout(ctx, repairSyncTimeout)
	defer cancel()
	inParallel(ids, len(ids), func(id peer.ID) { n.trySync(ctx, id, way) })
}

func inParallel[T any](items []T, limit int, do func(T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // no task returns an error
}
