package dht

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/skill"
)

const (
	upkeepInterval = 5 * time.Second
	// upkeepRest makes a burst of connections coming and going cost one round.
	upkeepRest = 20 * time.Millisecond
	// reviewInterval is how often placements and contacts are looked over when nothing has happened.
	reviewInterval = 30 * time.Second

	// Notices carry every change, so repair is only for what they missed. It
	// hurries while the node knows that it lacks something, or has no link.
	repairInterval    = 5 * time.Minute
	incompleteRepair  = 15 * time.Second
	maxHurriedRepair  = 3 * time.Second
	firstRepair       = 50 * time.Millisecond
	repairsPerLookup  = 12
	repairSyncTimeout = time.Minute
)

// keepUp reacts to peers coming and going.
func (n *Network) keepUp(ctx context.Context) {
	// The routing table has no event to subscribe to, and takes a peer in a moment
	// after it connects. So rounds follow each other closely after any event.
	var tableSize int
	var reviewedAt time.Time
	for pause := upkeepRest; ; pause = min(2*pause, upkeepInterval) {
		if n.cfg.Mode == Full {
			n.checkCompany()
			if n.ready() || !n.contacts.firstAttemptsPending() || pause == upkeepInterval {
				n.chooseNeighbours()
			}
		}
		if size := n.kad.RoutingTable().Size(); size != tableSize || pause == upkeepRest || time.Since(reviewedAt) > reviewInterval {
			tableSize, reviewedAt = size, time.Now()
			n.wakePlacements()
			for _, id := range n.neighbours.ids() {
				n.noteSeen(id, false)
			}
		}
		select {
		case <-n.upkeep:
			pause = upkeepRest / 2
			loop.Sleep(ctx, upkeepRest)
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// repair compares with a random peer now and then, and once in a while with the
// holders of a type's key, whom every publisher of that type reaches directly.
func (n *Network) repair(ctx context.Context) {
	routineAt, hurriedAt := time.Now().Add(loop.Jitter(repairInterval)), time.Now()
	for pause := firstRepair; loop.Sleep(ctx, loop.Jitter(pause)); pause = min(2*pause, maxHurriedRepair) {
		switch links := n.neighbours.ids(); {
		case len(links) == 0:
			n.syncFromSome(ctx, 1, n.Peers(), mutual)
		case !n.ready():
			n.syncFromSome(ctx, maxChosen, links, oneWay)
		case time.Now().After(routineAt):
			n.syncFromSome(ctx, 1, n.repairCandidates(ctx), oneWay)
			routineAt = time.Now().Add(loop.Jitter(repairInterval))
		case time.Now().After(hurriedAt) && !n.replica.Complete():
			n.syncFromSome(ctx, 1, links, oneWay)
			hurriedAt = time.Now().Add(incompleteRepair)
		}
	}
}

func (n *Network) repairCandidates(ctx context.Context) []peer.ID {
	if rand.N(repairsPerLookup) == 0 {
		holders := n.closest(ctx, routingKey(shuffled(skill.Types())[0]))
		return holders[:min(len(holders), holderCount)]
	}
	return append(n.kad.RoutingTable().ListPeers(), n.neighbours.ids()...)
}

func (n *Network) syncFromSome(ctx context.Context, count int, ids []peer.ID, way direction) {
	ids = shuffled(ids)[:min(len(ids), count)]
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
