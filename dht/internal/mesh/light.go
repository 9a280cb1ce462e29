package mesh

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
)

// maxRedialDelay bounds redialDelay.
const maxRedialDelay = 30 * time.Minute

// redialDelay is how long after its last join a light node may call a seed again: 2^joins seconds.
// A seed that keeps dropping light nodes has too many.
func redialDelay(joins int) time.Duration { return min(time.Second<<min(joins, 16), maxRedialDelay) }

// ErrLight means that a light node was asked for what only a full one does.
var ErrLight = errors.New("it is a light node, which cannot be joined; name a full one")

// joinAsLight connects to a full node, and takes from it the last head of this node's earlier run.
func (m *Mesh) joinAsLight(ctx context.Context, id peer.ID) error {
	if m.contacts.get(id).seed == nil && m.transport.Away(id) && !m.alone() {
		return errNeedless
	}
	if err := m.contacts.dial(ctx, id); err != nil {
		return err
	}
	if m.transport.IsLight(id) {
		return ErrLight
	}
	if err := m.Fetch(ctx, id, m.Self); err != nil {
		return err
	}
	m.router.AddConnected()
	m.contacts.noteSeen(id, true)
	m.readiness.markFirstSync()
	m.readiness.markJoined()
	return nil
}

func (m *Mesh) alone() bool { return len(m.neighbours.peers()) == 0 }

// reviewAsLight calls the peers that are missed, and hangs up on those that are not needed.
func (m *Mesh) reviewAsLight() {
	peers := m.neighbours.peers()
	for _, c := range m.contacts.where(func(*contact) bool { return true }) {
		seedDue := c.seed != nil && m.transport.Away(c.ID) && time.Since(c.joinedAt) > redialDelay(c.joins)
		if seedDue || len(peers) == 0 {
			m.contacts.reconnect(c.ID, m.joinAsLight)
		}
	}
	if !m.readiness.hasSeeds && !m.contacts.firstAttemptsPending() {
		m.readiness.markJoined() // no remembered peer answers, and none was configured
	}
	m.transport.KeepAddrs(m.router.TablePeers())
	// Those nearest to it stay, as they are its keepers if it publishes. So light nodes spread evenly over full ones.
	near := slices.DeleteFunc(m.router.LikelyKeepers(m.Self, peers...), m.transport.Away)
	for i, id := range near {
		m.contacts.noteSeen(id, false)
		if i >= kad.KeeperCount && m.contacts.get(id).seed == nil {
			m.transport.HangUpIfIdle(id)
		}
	}
}

func (m *Mesh) incompleteAsLight() []problem.Problem {
	if !m.alone() {
		return nil
	}
	return []problem.Problem{
		problem.New(problem.NoFullNode, "", "this light node has reached no full node, so it can neither ask nor publish"),
	}
}

// echoToLightPublisher offers a light publisher's head back to it, if it has several connections. They may
// lead to two processes with one identity, and without links neither would hear of the other.
func (m *Mesh) echoToLightPublisher(v tree.Version) {
	conns := m.transport.Conns(v.Publisher)
	if len(conns) < 2 || !m.transport.IsLight(v.Publisher) {
		return
	}
	m.Tasks.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, staleTimeout)
		defer cancel()
		xslices.MapParallel(conns, func(c network.Conn) error { return m.transport.Offer(wire.Over(ctx, c), v.Publisher, v, false) })
	})
}
