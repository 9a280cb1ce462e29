// Package dht moves publishers' trees between nodes over libp2p.
//
// Two paths carry them, and each covers the other's failures. Kademlia: a
// publisher provides the key of each of its types and hands its tree to the
// nodes closest to that key, where a lookup finds it. Sync: neighbours tell each
// other of every new head, and compare digests to repair what they missed.
// Either way the receiver pulls what it lacks by hash, over one stream protocol.
// A light node has only the first path, and holds nothing for others.
//
// An outside program can use [NewHost], [HostConfig], [ListenError] and
// [NewConnManager] to build a host, and [TypeKey], [KademliaProtocol] and
// [SyncProtocol] to talk to nodes. Every other export is wiring for package
// node: it needs internal types, and may change in any release.
package dht

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// Config sets up a Network.
type Config struct {
	Host    host.Host // stays open after Close
	Light   bool      // the node is in no routing table, has no neighbours, and serves only its own skills
	Replica *replica.Replica
	Blobs   BlobStore
	Shares  ShareReceiver // nil refuses what peers share
	// Search answers a light node from the public skills. A light node needs none.
	Search func(Query) (listing.Result, error)

	Seeds      []peer.AddrInfo
	Remembered []Contact
	// OnContacts is called when Contacts would answer differently.
	OnContacts func()
	// OnPresence, if set, is called with no lock held whenever Presence may answer differently for a peer.
	OnPresence func(peer.ID)

	Now    func() time.Time
	Logger *slog.Logger
}

// env is what every part of a Network runs with.
type env struct {
	self  peer.ID
	light bool
	now   func() time.Time // the wall clock; timers use the real one
	log   *slog.Logger
	tasks *loop.Group
	// peersChanged wakes membership.maintain.
	peersChanged loop.Signal
}

// Network is one node's part in the network. It is safe for concurrent use.
type Network struct {
	env

	transport  *transport
	router     *router
	presence   *presence
	checker    *checker
	neighbours *neighbours
	contacts   *contacts
	readiness  *readiness
	syncer     *syncer
	blobs      *blobs
	files      *fileFetcher
	placer     *placer
	membership *membership
	tether     *tether // stands in for most of membership on a light node
	finder     *finder
	asker      *asker
	answerer   *answerer
	shares     *shares
}

// New prepares a network. Nothing is sent until Start.
func New(cfg Config) (*Network, error) {
	e := env{self: cfg.Host.ID(), light: cfg.Light, now: cfg.Now, log: cfg.Logger, tasks: loop.NewGroup(), peersChanged: loop.NewSignal()}
	transport := newTransport(e, cfg.Host)
	router, err := newRouter(e, transport)
	if err != nil {
		return nil, fmt.Errorf("start Kademlia: %w", err)
	}
	transport.onDialFailure = router.drop
	// Each part uses only those made before it.
	n := &Network{env: e, transport: transport, router: router}
	n.presence = newPresence(e, transport, cfg.OnPresence)
	n.checker = &checker{env: e, replica: cfg.Replica, transport: transport, router: router, presence: n.presence, running: map[peer.ID]*inquiry{}}
	n.neighbours = &neighbours{transport: transport, pickedAt: map[peer.ID]time.Time{}, busy: map[peer.ID]bool{}}
	n.contacts = newContacts(e, cfg, transport, n.neighbours)
	n.readiness = newReadiness(e, cfg, transport, n.neighbours, n.contacts)
	n.syncer = &syncer{
		env: e, replica: cfg.Replica, transport: transport, router: router,
		neighbours: n.neighbours, readiness: n.readiness, claims: map[peer.ID]chan struct{}{},
	}
	n.blobs = newBlobs(e, cfg, transport, router, n.neighbours)
	n.files = &fileFetcher{blobs: n.blobs, running: map[skillFiles]chan struct{}{}}
	n.placer = &placer{
		env: e, replica: cfg.Replica, transport: transport, router: router, neighbours: n.neighbours,
		readiness: n.readiness, syncer: n.syncer, blobs: n.blobs, placements: newPlacements(e.self),
		keeper: newKeeper(e, n.blobs, n.readiness),
	}
	n.membership = &membership{
		env: e, transport: transport, router: router, neighbours: n.neighbours,
		contacts: n.contacts, readiness: n.readiness, syncer: n.syncer, presence: n.presence, onReview: n.placer.wake,
	}
	n.tether = &tether{
		env: e, transport: transport, router: router, neighbours: n.neighbours, contacts: n.contacts, readiness: n.readiness, syncer: n.syncer,
	}
	n.finder = &finder{env: e, replica: cfg.Replica, router: router, contacts: n.contacts, syncer: n.syncer}
	n.asker = &asker{env: e, replica: cfg.Replica, transport: transport, router: router, contacts: n.contacts, neighbours: n.neighbours}
	n.answerer = &answerer{replica: cfg.Replica, search: cfg.Search, searches: semaphore.NewWeighted(maxSearches)}
	n.shares = &shares{replica: cfg.Replica, receiver: cfg.Shares, transport: transport, router: router, contacts: n.contacts}
	return n, nil
}

// SetPreviousHead tells the network of the node's last head from an earlier run, whose
// holders must be offered the next. It may be called only before Start.
func (n *Network) SetPreviousHead(previous *tree.Head) { n.placer.setPreviousHead(previous) }

// Start is enough for a light node that only asks. It calls no peer.
func (n *Network) Start() { n.presence.start() }

// Join serves peers and begins to join them, after Start. It does not wait for any.
func (n *Network) Join() {
	n.placer.start()
	if n.light {
		n.transport.start(n.answerAsLight, n.contacts.noteConnection)
		n.membership.start(n.tether.join, n.tether.review)
		return
	}
	n.transport.start(n.answer, n.contacts.noteConnection)
	n.membership.start(n.membership.join, n.membership.review)
	n.placer.keeper.start()
	n.tasks.Go(func(ctx context.Context) { n.router.keepFresh(ctx, n.readiness.awaitFirstSync) })
	n.tasks.Go(n.syncer.repair)
	n.tasks.Go(n.readiness.watchForPauses)
	n.tasks.Go(n.checker.checkLost)
}

// answer hands a stream that a peer opened to the part that serves its operation.
func (n *Network) answer(s *stream, req *request) error {
	n.presence.markAlive(s.peer)
	if (req.Op == opLink || req.Op == opCompare) && n.neighbours.isLeaving() {
		return errLeaving // or the peer would think that it had rejoined, and stop calling
	}
	switch req.Op {
	case opLink:
		return n.membership.serveLink(s, req.Spare)
	case opCompare:
		return n.syncer.serveCompare(s, req)
	case opFetch:
		return n.syncer.serveFetch(s, req.Publishers)
	case opOffer:
		return n.placer.serve(s, req.Version, req.Keep)
	case opBlobs:
		return serveBatches(s, func(ref blobRef) error { return n.blobs.serve(s, peer.ID(req.Publisher), ref, req.Hops) })
	case opShare:
		return n.shares.serve(s)
	case opWitness:
		return n.checker.serveWitness(s, peer.ID(req.Publisher), req.Hops)
	case opQuery:
		return n.answerer.serve(s, req.Query, n.transport.remote(s.peer).querying)
	default: // perhaps from a later release, so no offence
		return fmt.Errorf("unknown operation %d", req.Op)
	}
}

// StartMDNS announces the node on the local link, and joins the nodes found there.
// A light node does not announce itself.
func (n *Network) StartMDNS() error {
	local := &localPeers{env: n.env, transport: n.transport, joins: semaphore.NewWeighted(maxLocalJoins), join: n.membership.joinIfNew}
	if n.light {
		local.join = n.tether.join
		n.tasks.Go(local.browse)
		return nil
	}
	return local.announce()
}

// Announce spreads a tree that the replica now holds in place of before, which may be nil.
// It never blocks. Calls must come in the order of the changes, and may come a moment after them.
func (n *Network) Announce(before, after *tree.Tree) {
	if after == nil || (before != nil && before.Head == after.Head) {
		return // forgotten or expired, which every node sees for itself
	}
	n.presence.markAlive(after.Head.Version.Publisher)
	var delay time.Duration
	if before != nil && after.Head.SameContent(&before.Head.Claims) {
		// A renewal can wait to share a message with others. Each hop takes a
		// small part of what is left, so none outlasts the head that it renews.
		delay = min(before.Head.ExpiresAt.Sub(n.now())/40, maxRenewalDelay)
	}
	n.neighbours.announce(after.Head.Version, delay)
	if after.Head.Version.Publisher == n.self {
		n.placer.wake()
	} else {
		n.tellTwins(toWire(after.Head.Version))
	}
}

// Flush waits until the node's own tree has been handed to those who should
// hold it, so that stopping right after a change loses nothing.
func (n *Network) Flush(ctx context.Context) { n.placer.flush(ctx) }

// Close says goodbye to the neighbours, stops all work and waits for it.
func (n *Network) Close() error {
	n.membership.leave()
	n.transport.stop()
	n.presence.stop()
	n.tasks.Stop()
	err := n.router.close()
	n.transport.host.RemoveStreamHandler(KademliaProtocol) // the host may be the caller's, and live on
	return err
}

// Lookup brings in the trees of some types' publishers by their keys alone: from
// the nodes nearest each key, and then from the providers that those did not cover.
func (n *Network) Lookup(ctx context.Context, types []skill.Type) error {
	return n.finder.lookUp(ctx, types)
}

// Ask puts a question to the full nodes nearest a key, checks their hits, and keeps the heads and pages
// that prove them. At least one answer is sound, or it fails with ErrNoQueries or ErrUnreachable.
func (n *Network) Ask(ctx context.Context, q Question) ([]Answer, error) { return n.asker.ask(ctx, q) }

// FetchBlob gets a blob from whoever has it: the publisher, its
// keepers, or failing those the peers that its head came through.
func (n *Network) FetchBlob(ctx context.Context, publisher peer.ID, b tree.Blob) ([]byte, error) {
	data, _, err := n.blobs.fetch(ctx, publisher, b)
	return data, err
}

// FetchFile is FetchBlob for a file. With readAhead, the other files of a public skill follow in the background.
func (n *Network) FetchFile(ctx context.Context, publisher peer.ID, b tree.Blob, readAhead bool) ([]byte, error) {
	return n.files.fetchFile(ctx, publisher, b, readAhead)
}

// Prefetch gets many blobs of one publisher, in bulk where it can.
func (n *Network) Prefetch(ctx context.Context, publisher peer.ID, wanted []tree.Blob) error {
	return n.blobs.prefetch(ctx, publisher, wanted)
}

// OpenShare finds the peer and starts sharing with it. The stream lives no longer than ctx.
func (n *Network) OpenShare(ctx context.Context, to peer.ID) (*ShareStream, error) {
	return n.shares.open(ctx, to)
}

// Presence says from memory whether a peer is Connected, Unreachable or Unknown.
// It never blocks, and takes none of the replica's locks.
func (n *Network) Presence(id peer.ID) listing.Presence { return n.presence.of(id) }

// Check finds out within a second whether a peer is running, and updates Presence. Connected means
// that it answered, perhaps only to other nodes. Unknown means no evidence, or that ctx ended.
func (n *Network) Check(ctx context.Context, id peer.ID) listing.Presence {
	return n.checker.check(ctx, id)
}

// Joined is closed when the node has first synced, or found that it has nobody to join.
// A light node need only reach a full one.
func (n *Network) Joined() <-chan struct{} { return n.readiness.joined.Done() }

// Incomplete returns the reasons to think that the node lacks part of the network.
// They name no skill. It allocates nothing if there is none.
func (n *Network) Incomplete() []problem.Problem {
	if n.light {
		return n.tether.incomplete()
	}
	return n.readiness.incomplete()
}

// Problems says why the node is alone, or lacks something that peers should have given it.
func (n *Network) Problems() []problem.Problem {
	peers := n.Peers()
	problems := n.contacts.failures(len(peers) == 0)
	if n.light {
		problems = append(problems, n.tether.incomplete()...)
	} else if ready, waiting := n.readiness.state(); !ready && len(waiting) > 0 && len(problems) == 0 {
		problems = append(problems, problem.New(problem.NotJoined, "",
			"the peers reached so far have not joined the network themselves; their status says why"))
	}
	return append(problems, n.transport.problems(peers)...)
}

// Peers returns the connected peers that are full nodes; the host may have others.
func (n *Network) Peers() []peer.ID { return n.neighbours.peers() }

// Neighbours returns the peers that the node exchanges notices with.
func (n *Network) Neighbours() []peer.ID { return n.neighbours.ids() }

// Contacts returns the peers worth remembering across a restart.
func (n *Network) Contacts() []Contact { return n.contacts.toRemember() }

// Offences counts the times that a peer was shunned for breaking the protocol.
func (n *Network) Offences() int { return int(n.transport.offences.Load()) }

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// inParallel is mapped with a goroutine for each item.
func inParallel[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { converted[i] = convert(item) })
	}
	running.Wait()
	return converted
}

// atMost returns the first limit items, or all of them.
func atMost[T any](limit int, items []T) []T { return items[:min(len(items), limit)] }

func shuffled[T any](items []T) []T {
	rand.Shuffle(len(items), func(a, b int) { items[a], items[b] = items[b], items[a] })
	return items
}

// preferring returns the items that pass test, and then the rest, each in their order.
func preferring[T any](items []T, test func(T) bool) []T {
	var first, rest []T
	for _, item := range items {
		if test(item) {
			first = append(first, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(first, rest...)
}
