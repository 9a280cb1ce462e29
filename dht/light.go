package dht

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/node/problem"
)

const (
	// idleTime is how long a light node keeps a connection that it has no lasting use for.
	// Every light node calls the same few holders, which have room for some hundreds at once.
	idleTime = 15 * time.Second
	// A configured peer that keeps dropping a light node has too many, so the pause before calling it doubles up to this.
	maxRecallPause = 30 * time.Minute
)

var errLight = errors.New("it is a light node, which cannot be joined; name a full one")

// tether keeps a light node connected to a few full ones, as membership keeps a full node linked.
type tether struct {
	env
	transport  *transport
	router     *router
	neighbours *neighbours
	contacts   *contacts
	readiness  *readiness
	syncer     *syncer
}

// join connects to a full node, and takes from it the last head of this node's earlier run.
func (t *tether) join(ctx context.Context, id peer.ID) error {
	if t.contacts.get(id).seed == nil && t.transport.away(id) && !t.alone() {
		return errNeedless
	}
	if err := t.contacts.call(ctx, id); err != nil {
		return err
	}
	if t.transport.isLight(id) {
		return errLight
	}
	if err := t.syncer.fetch(ctx, id, []peer.ID{t.self}); err != nil {
		return err
	}
	t.router.addConnected()
	t.contacts.noteSeen(id, true)
	t.readiness.markFirstSync()
	t.readiness.markJoined()
	return nil
}

func (t *tether) alone() bool { return len(t.neighbours.peers()) == 0 }

// review calls the peers that are missed, and hangs up on those that are not needed.
func (t *tether) review() {
	peers := t.neighbours.peers()
	for _, c := range t.contacts.where(func(*contact) bool { return true }) {
		recall := c.seed != nil && t.transport.away(c.ID) && time.Since(c.joinedAt) > min(time.Second<<min(c.joins, 16), maxRecallPause)
		if recall || len(peers) == 0 {
			t.contacts.reconnect(c.ID, t.join)
		}
	}
	if !t.readiness.hasSeeds && !t.contacts.firstAttemptsPending() {
		t.readiness.markJoined() // no remembered peer answers, and none was configured
	}
	t.transport.keepAddrs(t.router.tablePeers())
	// Those nearest to it stay, as they are its keepers if it publishes. So light nodes spread evenly over full ones.
	near := slices.DeleteFunc(t.router.publicFirst(t.router.nearest(string(t.self), peers...)), t.transport.away)
	for i, id := range near {
		t.contacts.noteSeen(id, false)
		if i >= keeperCount && t.contacts.get(id).seed == nil {
			t.transport.hangUpIfIdle(id)
		}
	}
}

func (t *tether) incomplete() []problem.Problem {
	if !t.alone() {
		return nil
	}
	return []problem.Problem{problem.New(problem.NoFullNode, "", "this light node has reached no full node, so it can neither ask nor publish")}
}

// answerAsLight serves the node's own skills, and nothing else. What it holds of others would tell what it has asked for.
func (n *Network) answerAsLight(s *stream, req *request) error {
	n.presence.markAlive(s.peer)
	self := wireID(n.self)
	switch {
	case req.Op == opFetch && !slices.ContainsFunc(req.Publishers, func(id wireID) bool { return id != self }),
		req.Op == opBlobs && req.Publisher == self, req.Op == opShare:
		req.Hops = 0
		return n.answer(s, req)
	case req.Op == opOffer && req.Version != nil && req.Version.Publisher == self: // see tellTwins
		return errors.Join(n.syncer.fetch(s.ctx, s.peer, []peer.ID{n.self}), s.send(false))
	case req.Op == opOffer, req.Op == opLink:
		return s.send(false)
	default:
		return errLight
	}
}

// tellTwins offers a light publisher's head back to it, if it has several connections. They may
// lead to two processes with one identity, and without links neither would hear of the other.
func (n *Network) tellTwins(v version) {
	id := peer.ID(v.Publisher)
	conns := n.transport.host.Network().ConnsToPeer(id)
	if len(conns) < 2 || !n.transport.isLight(id) {
		return
	}
	n.tasks.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, staleTimeout)
		defer cancel()
		inParallel(conns, func(c network.Conn) error { return offerTree(over(ctx, c), n.transport, id, v.local(), false) })
	})
}
