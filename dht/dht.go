// Package dht moves publishers' trees between nodes over libp2p.
//
// Two paths carry them, and each covers the other's failures. Kademlia: a
// publisher provides the key of each of its types and hands its tree to the
// nodes closest to that key, where a query finds it. Sync: neighbours tell each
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
	"time"

	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/admission"
	"github.com/skillnode/skillnode/dht/internal/blobs"
	"github.com/skillnode/skillnode/dht/internal/calls"
	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/mesh"
	"github.com/skillnode/skillnode/dht/internal/presence"
	"github.com/skillnode/skillnode/dht/internal/query"
	"github.com/skillnode/skillnode/dht/internal/relay"
	"github.com/skillnode/skillnode/dht/internal/share"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// The libp2p protocols that nodes speak. docs/reference/protocol.md specifies them.
const (
	// KademliaProtocol is that of skillnode's DHT.
	KademliaProtocol = kad.Protocol
	// SyncProtocol carries everything but Kademlia's own messages.
	SyncProtocol = wire.Protocol
)

// TypeKey returns the key that the publishers of a capability type provide.
func TypeKey(capability skill.Type) cid.Cid { return kad.TypeKey(capability) }

type (
	// BlobStore holds the blobs that public heads refer to.
	BlobStore = blobs.Store
	// Contact is a peer that a node can rejoin the network through.
	Contact = mesh.Contact
	// Sighting is what a node has seen for itself of a peer.
	Sighting = presence.Sighting

	// Query is what a light node asks a full one.
	Query = query.Query
	// Question is a Query, and what the asker does with the answers.
	Question = query.Question
	// Answer is one holder's.
	Answer = query.Answer
	// Hit is a record that a publisher's head bears out.
	Hit = query.Hit

	// Sharer describes the publisher of shared skills.
	Sharer = share.Sharer
	// ShareReceiver holds what other nodes share with this one.
	ShareReceiver = share.Receiver
	// Share is one publisher's private skills.
	Share = share.Share
	// ShareStream sends private skills to one peer.
	ShareStream = share.Stream
)

// The limits of a Query.
const (
	MaxHits   = query.MaxHits
	MaxListed = query.MaxListed
)

var (
	// ErrUnreachable means that no peer that could have answered was reached.
	ErrUnreachable = wire.ErrUnreachable
	// ErrNoRoom means that the blob budget is spent.
	ErrNoRoom = blobs.ErrNoRoom
	// ErrWithheld means that a publisher did not give this node a file of a restricted or private skill.
	ErrWithheld = blobs.ErrWithheld
)

// Config sets up a Network.
type Config struct {
	Host    host.Host // stays open after Close
	Light   bool      // the node is in no routing table, has no neighbours, and serves only its own skills
	Name    string    // told to anyone who connects, outside a team
	Replica *replica.Replica
	Blobs   BlobStore
	Shares  ShareReceiver // nil refuses what peers share
	// Search answers a light node from the public skills. A light node needs none.
	Search func(Query) (listing.Result, error)

	// Membership says who is admitted. Nil admits everyone.
	Membership *team.Membership
	// Keyed says that the host has a network key. Then, as in a team, peers relay for each other.
	Keyed bool
	// Rules are those of the host, if NewHost made it.
	Rules *HostRules
	// Run answers a peer's call. Nil serves none.
	Run calls.Runner
	// OnKnock and OnAdmitted are needed in a team. The first is told of each host that the node refuses, and of each that
	// joins through it with a reusable ticket. The second is called when a member has connected.
	OnKnock    func(host peer.ID, as team.Member, refusal error)
	OnAdmitted func()

	Seeds      []peer.AddrInfo
	Remembered []Contact
	// OnContacts is called when Contacts would answer differently.
	OnContacts func()
	// OnPresence, if set, is called with no lock held whenever Presence may answer differently for a peer.
	OnPresence func(peer.ID)

	Now    func() time.Time
	Logger *slog.Logger
}

// Network is one node's part in the network. It is safe for concurrent use.
type Network struct {
	env  wire.Env
	host host.Host

	transport *wire.Transport
	router    *kad.Router
	presence  *presence.Tracker
	checker   *presence.Checker
	mesh      *mesh.Mesh
	blobs     *blobs.Service
	placer    *blobs.Placer
	asker     *query.Asker
	answerer  *query.Answerer
	shares    *share.Service
	gate      *admission.Gate
	relay     *relay.Service
	caller    *calls.Client
	run       calls.Runner
	isClosed  func() bool // an open network may become a team
}

// New prepares a network. Nothing is sent until Start.
func New(cfg Config) (*Network, error) {
	env := wire.Env{
		Self: cfg.Host.ID(), Light: cfg.Light, Now: cfg.Now, Log: cfg.Logger,
		Tasks: loop.NewGroup(), PeersChanged: loop.NewSignal(),
	}
	transport := wire.NewTransport(env, cfg.Host)
	n := &Network{env: env, host: cfg.Host, transport: transport, run: cfg.Run}
	n.gate = n.newGate(cfg) // first, since Kademlia serves at once
	transport.SetGate(n.gate)
	router, err := kad.New(env, cfg.Host, transport)
	if err != nil {
		return nil, fmt.Errorf("start Kademlia: %w", err)
	}
	n.router = router
	n.presence = presence.NewTracker(env, transport, cfg.OnPresence)
	n.checker = presence.NewChecker(env, cfg.Replica, transport, router, n.presence)
	n.mesh = mesh.New(env, mesh.Config{
		Replica: cfg.Replica, Transport: transport, Router: router,
		Seeds: cfg.Seeds, Remembered: cfg.Remembered, OnContacts: cfg.OnContacts, OnLost: n.presence.NoteLost,
		PunchesHoles: n.gate.IsGated,
	})
	n.blobs = blobs.NewService(env, blobs.Config{
		Replica: cfg.Replica, Store: cfg.Blobs, Transport: transport, Router: router, Mesh: n.mesh, Connect: n.connect,
	})
	n.isClosed = func() bool { return cfg.Keyed || n.gate.IsGated() }
	n.relay = relay.New(env, relay.Config{Host: cfg.Host, Transport: transport, Router: router, Mesh: n.mesh, IsClosed: n.isClosed})
	if cfg.Rules != nil {
		cfg.Rules.relay.Store(n.relay)
	}
	n.placer = blobs.NewPlacer(n.blobs, n.checker.NoteKeptHere)
	n.asker = query.NewAsker(env, cfg.Replica, transport, router, n.mesh)
	n.answerer = query.NewAnswerer(cfg.Replica, cfg.Search)
	n.shares = &share.Service{Transport: transport, Connect: n.connect, Receiver: cfg.Shares}
	n.caller = calls.NewClient(env, transport, n.connectToCall)
	return n, nil
}

// connect dials a peer at the addresses known for it, and failing that looks for others in the network.
// In a closed network it also looks for a relay.
func (n *Network) connect(ctx context.Context, id peer.ID) error {
	if n.relay.IsOn() {
		return n.relay.Connect(ctx, id)
	}
	if n.mesh.Dial(ctx, id) == nil {
		return nil
	}
	return n.router.Connect(ctx, id)
}

// SetPreviousHead tells the network of the node's last head from an earlier run, whose
// holders must be offered the next. It may be called only before Start.
func (n *Network) SetPreviousHead(previous *tree.Head) { n.placer.SetPreviousHead(previous) }

// Start is enough for a light node that only asks. It calls no peer.
func (n *Network) Start() {
	n.transport.Start()
	n.presence.Start()
	n.gate.Start(n.mesh)
}

// Join serves peers and begins to join them, after Start. It does not wait for any.
func (n *Network) Join() {
	n.placer.Start()
	if n.run != nil {
		calls.Serve(n.transport, n.isClosed, n.run)
	}
	if n.env.Light {
		n.transport.Serve(n.answerAsLight)
	} else {
		n.transport.Serve(n.answer)
		n.env.Tasks.Go(func(ctx context.Context) { n.router.KeepFresh(ctx, n.mesh.AwaitFirstSync) })
		n.env.Tasks.Go(n.checker.CheckLost)
	}
	n.env.Tasks.Go(n.router.MeetNewcomers)
	n.relay.Start()
	n.mesh.Start(func() {
		n.placer.Wake()
		n.relay.Wake()
	})
}

// StartMDNS announces the node on the local link, and joins the nodes found there.
// A light node does not announce itself.
func (n *Network) StartMDNS() error { return n.mesh.StartMDNS(n.host) }

// Announce spreads a tree that the replica now holds in place of before, which may be nil.
// It never blocks. Calls must come in the order of the changes, and may come a moment after them.
func (n *Network) Announce(before, after *tree.Tree) {
	if after == nil || (before != nil && before.Head == after.Head) {
		return // forgotten or expired, which every node sees for itself
	}
	n.presence.MarkAlive(after.Head.Version.Publisher)
	n.mesh.Announce(before, after)
	if after.Head.Version.Publisher == n.env.Self {
		n.placer.Wake()
	}
}

// Flush waits until the node's own tree has been handed to those who should
// hold it, so that stopping right after a change loses nothing.
func (n *Network) Flush(ctx context.Context) { n.placer.Flush(ctx) }

// Close says goodbye to the neighbours, stops all work and waits for it.
func (n *Network) Close() error {
	n.mesh.Leave()
	n.transport.Stop()
	n.gate.Stop()
	n.env.Tasks.Stop()
	return n.router.Close()
}

// Ask puts a question to the full nodes nearest a key, checks their hits, and keeps the heads and pages
// that prove them. At least one answer is sound, or it fails with ErrUnreachable.
func (n *Network) Ask(ctx context.Context, q Question) ([]Answer, error) { return n.asker.Ask(ctx, q) }

// FetchBlob gets a blob from whoever has it: the publisher, its
// keepers, or failing those the peers that its head came through.
func (n *Network) FetchBlob(ctx context.Context, publisher peer.ID, b tree.Blob) ([]byte, error) {
	return n.blobs.Fetch(ctx, publisher, b)
}

// FetchFile is FetchBlob for a file. With readAhead, the other files of a public skill follow in the background.
func (n *Network) FetchFile(ctx context.Context, publisher peer.ID, b tree.Blob, readAhead bool) ([]byte, error) {
	return n.blobs.FetchFile(ctx, publisher, b, readAhead)
}

// FetchEarlierFile asks a publisher for a file that an earlier version of its skill listed. It is nil if none is given.
func (n *Network) FetchEarlierFile(ctx context.Context, publisher peer.ID, id string, hash tree.Hash) ([]byte, error) {
	return n.blobs.FetchEarlierFile(ctx, publisher, id, hash)
}

// Prefetch gets many blobs of one publisher, in bulk where it can.
func (n *Network) Prefetch(ctx context.Context, publisher peer.ID, wanted []tree.Blob) error {
	return n.blobs.Prefetch(ctx, publisher, wanted)
}

// OpenShare finds the peer and starts sharing with it. The stream lives no longer than ctx.
func (n *Network) OpenShare(ctx context.Context, to peer.ID) (*ShareStream, error) {
	return n.shares.Open(ctx, to)
}

// Call has a publisher run one of its skills. It sends the call at most once.
func (n *Network) Call(ctx context.Context, publisher peer.ID, id string, req call.Request) ([]byte, *call.Error) {
	return n.caller.Call(ctx, publisher, id, req)
}

// Presence says from memory whether a peer is Connected, Unreachable or Unknown.
// It never blocks, and takes none of the replica's locks.
func (n *Network) Presence(id peer.ID) listing.Presence { return n.presence.Of(id) }

// Check finds out within a second whether a peer is running, and updates Presence. Connected means
// that it answered, perhaps only to other nodes. Unknown means no evidence, or that ctx ended.
func (n *Network) Check(ctx context.Context, id peer.ID) listing.Presence {
	return n.checker.Check(ctx, id)
}

// Sightings returns the peers that are connected, and those that were lately.
func (n *Network) Sightings() map[peer.ID]Sighting { return n.presence.Sightings() }

// AddrsOf returns some of the addresses that the node has for a peer.
func (n *Network) AddrsOf(id peer.ID) peer.AddrInfo { return n.presence.AddrsOf(id) }

// Joined is closed when the node has first synced, or found that it has nobody to join.
// A light node need only reach a full one.
func (n *Network) Joined() <-chan struct{} { return n.mesh.Joined() }

// Incomplete returns the reasons to think that the node lacks part of the network.
// They name no skill. It allocates nothing if there is none.
func (n *Network) Incomplete() []problem.Problem { return n.mesh.Incomplete() }

// Problems says why the node is alone, or lacks something that peers should have given it.
func (n *Network) Problems() []problem.Problem { return n.mesh.Problems() }

// Peers returns the connected peers that are full nodes; the host may have others.
func (n *Network) Peers() []peer.ID { return n.mesh.Peers() }

// Neighbours returns the peers that the node exchanges notices with.
func (n *Network) Neighbours() []peer.ID { return n.mesh.Neighbours() }

// Contacts returns the peers worth remembering across a restart.
func (n *Network) Contacts() []Contact { return n.mesh.Contacts() }

// Offences counts the times that a peer was shunned for breaking the protocol.
func (n *Network) Offences() int { return n.transport.Offences() }
