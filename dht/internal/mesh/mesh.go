// Package mesh keeps a node in the network, and its replica in step with its peers.
//
// A full node holds links to a few neighbours, which tell each other of every new head and
// compare digests to repair what they missed. A light node only stays connected to a few full
// ones. Both remember contacts, and call them again when they are lost.
package mesh

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
)

// Config sets up a Mesh.
type Config struct {
	Replica   *replica.Replica
	Transport *wire.Transport
	Router    *kad.Router

	Seeds      []peer.AddrInfo
	Remembered []Contact
	// OnContacts is called when Contacts would answer differently.
	OnContacts func()
	// OnLost is called with a neighbour whose link ended without a goodbye.
	OnLost func(peer.ID)
	// PunchesHoles, if set, reports whether the node may need to punch a hole in a NAT.
	PunchesHoles func() bool
}

// Mesh joins contacts, makes and accepts links, and reconnects when one breaks. It is safe for concurrent use.
type Mesh struct {
	wire.Env
	transport  *wire.Transport
	router     *kad.Router
	neighbours *neighbours
	contacts   *contacts
	readiness  *readiness
	syncer     *syncer
	onLost     func(peer.ID)

	changedAt time.Time // when the peers last changed; for maintain's goroutine only

	// reviewing keeps a review from seeing a link's end half recorded.
	reviewing sync.Mutex
}

// New prepares a mesh. It calls no peer until Start.
func New(env wire.Env, cfg Config) *Mesh {
	m := &Mesh{Env: env, transport: cfg.Transport, router: cfg.Router, onLost: cfg.OnLost}
	m.neighbours = newNeighbours(cfg.Transport)
	m.contacts = newContacts(env, cfg, m.neighbours)
	m.readiness = newReadiness(env, cfg, m.neighbours, m.contacts)
	m.syncer = newSyncer(env, cfg, m.neighbours, m.readiness)
	return m
}

// Start joins the contacts in the background. It calls onReview when the peers may have changed, and every reviewInterval.
func (m *Mesh) Start(onReview func()) {
	m.transport.Watch(m.contacts.noteConnection, func(network.Conn) { m.PeersChanged.Raise() })
	join, review := m.join, m.review
	if m.Light {
		join, review = m.joinAsLight, m.reviewAsLight
	} else {
		m.Tasks.Go(m.syncer.repair)
		m.Tasks.Go(m.readiness.watchForPauses)
	}
	for _, id := range m.contacts.ids() {
		m.contacts.reconnect(id, join)
	}
	m.Tasks.Go(func(ctx context.Context) { m.maintain(ctx, review, onReview) })
}

// Leave says goodbye to the neighbours, and waits a moment for them to hang up.
// It first remembers the peers that it is connected to, since it may have met one after its last review.
func (m *Mesh) Leave() {
	for _, id := range slices.DeleteFunc(m.neighbours.peers(), m.transport.SaidGoodbye) {
		m.contacts.noteSeen(id, false)
	}
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
	defer cancel()
	m.neighbours.leave(ctx)
}

// Forget stops calling and waiting for a peer that is no member, unless it is a seed.
func (m *Mesh) Forget(id peer.ID) {
	m.router.Drop(id)
	m.contacts.forget(id)
	m.readiness.noteGoodbye(id)
	m.PeersChanged.Raise()
}

// Round moves when the node may have missed something: it lost every peer, slept, or was paused.
func (m *Mesh) Round() int { return m.readiness.currentRound() }

// SyncFrom pulls every head that a peer has and the node lacks.
func (m *Mesh) SyncFrom(ctx context.Context, id peer.ID) {
	if !m.Light && m.transport.IsFull(id) {
		m.syncer.syncFromSome(ctx, 1, []peer.ID{id}, oneWay)
	}
}

// SyncSoon has a full node pull from its neighbours the heads that it lacks, as when it has come to want more. It never blocks.
func (m *Mesh) SyncSoon() {
	if !m.Light {
		m.Tasks.Go(func(ctx context.Context) { m.syncer.syncFromSome(ctx, maxChosen, m.neighbours.ids(), oneWay) })
	}
}

// Announce tells the neighbours of a head that replaces before, which may be nil. It never blocks.
func (m *Mesh) Announce(before, after *tree.Tree) {
	var delay time.Duration
	if before != nil && after.Head.SameContent(&before.Head.Claims) {
		delay = renewalDelay(before.Head.ExpiresAt.Sub(m.Now()))
	}
	m.neighbours.announce(after.Head.Version, delay)
	if after.Head.Version.Publisher != m.Self {
		m.echoToLightPublisher(after.Head.Version)
	}
}

// renewalDelay is how long a renewal may wait to share a message with others. Each hop takes
// a small part of the time that the old head has left, so the renewal arrives before that ends.
func renewalDelay(left time.Duration) time.Duration { return min(left/40, maxRenewalDelay) }

// ServeCompare answers a peer's comparison of digests.
func (m *Mesh) ServeCompare(s *wire.Stream, req *wire.Request) error {
	if m.neighbours.isLeaving() {
		awaitEnds(s.Context(), m.neighbours.linksWith(s.Peer)) // a refusal would end them before the goodbye is read
		return errLeaving
	}
	return m.syncer.serveCompare(s, req)
}

// ServeFetch sends the heads of some publishers, and then the pages that the peer asks for.
func (m *Mesh) ServeFetch(s *wire.Stream, publishers []wire.ID) error {
	return m.syncer.serveFetch(s, publishers)
}

// Pull returns once a version is held, outdated or refused, or the peer has failed to supply it.
func (m *Mesh) Pull(ctx context.Context, from peer.ID, v tree.Version) error {
	return m.syncer.pull(ctx, from, []tree.Version{v})
}

// Fetch gets whatever tree a peer has of a publisher.
func (m *Mesh) Fetch(ctx context.Context, from, publisher peer.ID) error {
	return m.syncer.fetch(ctx, from, []peer.ID{publisher})
}

// Dial connects to a peer, at the addresses remembered for it too if it is a contact.
func (m *Mesh) Dial(ctx context.Context, id peer.ID) error { return m.contacts.dial(ctx, id) }

// Peers returns the connected peers that are full nodes.
func (m *Mesh) Peers() []peer.ID { return m.neighbours.peers() }

// Neighbours returns the peers that the node has links with.
func (m *Mesh) Neighbours() []peer.ID { return m.neighbours.ids() }

// ContactIDs returns the seeds and the remembered peers.
func (m *Mesh) ContactIDs() []peer.ID { return m.contacts.ids() }

// Contacts returns the peers worth remembering across a restart.
func (m *Mesh) Contacts() []Contact { return m.contacts.toRemember() }

// Joining reports whether some contact may yet answer its first call.
func (m *Mesh) Joining() bool { return m.contacts.firstAttemptsPending() }

// Joined is closed when the node has first synced, or found that it has nobody to join.
func (m *Mesh) Joined() <-chan struct{} { return m.readiness.joined.Done() }

// AwaitFirstSync holds background lookups back briefly, so that they do not slow the first sync.
func (m *Mesh) AwaitFirstSync(ctx context.Context) {
	select {
	case <-m.readiness.firstSync.Done():
	case <-time.After(firstSyncWait):
	case <-ctx.Done():
	}
}

// Incomplete returns the reasons to think that the node lacks part of the network.
func (m *Mesh) Incomplete() []problem.Problem {
	if m.Light {
		return m.incompleteAsLight()
	}
	return m.readiness.incomplete()
}

// Problems says why the node is alone, or lacks something that peers should have given it.
func (m *Mesh) Problems() []problem.Problem {
	peers := m.Peers()
	problems := m.contacts.failures(len(peers) == 0)
	if m.Light {
		problems = append(problems, m.incompleteAsLight()...)
	} else if ready, waiting := m.readiness.state(); !ready && len(waiting) > 0 && len(problems) == 0 {
		problems = append(problems, problem.New(problem.NotJoined, "",
			"the peers reached so far have not joined the network themselves; their status says why"))
	}
	return append(problems, m.transport.Problems(peers)...)
}
