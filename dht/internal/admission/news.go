package admission

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/team"
)

// pollTime is how long the members that the node remembers have to answer.
const pollTime = 3 * time.Second

// A poll is one try at comparing rosters with every member that the node remembers.
type poll struct {
	round int // the mesh's
	done  bool
}

// AwaitNews returns once the node would know if a member had been removed: since it started or was cut off, it has
// compared rosters with some other member that it is still connected to, or it has tried all that it remembers.
func (g *Gate) AwaitNews(ctx context.Context, of team.Member) error {
	if !g.gated.Load() {
		return nil
	}
	for {
		round := g.mesh.Round()
		g.mu.Lock()
		informed, changed := g.hasWitness(of.Key, round), g.changed
		if !informed {
			informed = g.pollOf(round).done
		}
		g.mu.Unlock()
		if informed {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// hasWitness needs mu.
func (g *Gate) hasWitness(against team.Key, round int) bool {
	for _, p := range g.passes {
		if p.admitted && p.refusal == nil && p.round == round && p.member.Key != against {
			return true
		}
	}
	return false
}

// pollOf starts the poll of a round, unless that has begun. It needs mu.
func (g *Gate) pollOf(round int) *poll {
	if g.poll != nil && g.poll.round == round {
		return g.poll
	}
	started := &poll{round: round}
	g.poll = started
	for _, p := range g.passes {
		p.told = 0 // so that Await compares again
	}
	g.Tasks.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, pollTime)
		defer cancel()
		ids := slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.mesh.ContactIDs(), g.Transport.Peers()))))
		xslices.MapParallel(ids, func(id peer.ID) error { return g.compareWith(ctx, id) })
		g.mu.Lock()
		defer g.mu.Unlock()
		started.done = true
		g.wake()
	})
	return started
}

func (g *Gate) compareWith(ctx context.Context, id peer.ID) error {
	err := g.mesh.Dial(ctx, id)
	for _, c := range g.Transport.Conns(id) {
		err = g.Await(ctx, c)
	}
	return err
}
