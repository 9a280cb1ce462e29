// Package dht moves publishers' trees between nodes over libp2p.
//
// Two paths carry them, and each covers the other's failures. Kademlia: a
// publisher provides the key of each of its types and hands its tree to the
// nodes closest to that key, where a lookup finds it. Sync: neighbours tell each
// other of every new head, and compare digests to repair what they missed.
// Either way the receiver pulls what it lacks by hash, over one stream protocol.
//
// Programs use package node, which wires this one to storage and queries.
package dht

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	kad "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
)

// Mode is how much of the network's work a node takes on.
type Mode int

const (
	// Full takes part in Kademlia and in sync.
	Full Mode = iota
	// KademliaOnly publishes and holds trees by type key, but has no neighbours.
	KademliaOnly
	// Client only looks up and fetches. It serves nothing, and enters no routing table.
	Client
)

// Config sets up a Network.
type Config struct {
	Host        host.Host // stays open after Close
	Mode        Mode
	Replica     *replica.Replica
	Descriptors DescriptorStore
	Shares      ShareReceiver // nil refuses what peers share

	Seeds      []peer.AddrInfo
	Remembered []Contact
	// OnContacts is called when Contacts would answer differently.
	OnContacts func()

	Now    func() time.Time
	Logger *slog.Logger
}

// Network is one node's part in the network. It is safe for concurrent use.
type Network struct {
	cfg     Config
	host    host.Host
	self    peer.ID
	replica *replica.Replica
	kad     *kad.IpfsDHT
	log     *slog.Logger
	tasks   *loop.Group

	remotes     *remotes
	claims      claims
	neighbours  neighbours
	contacts    contacts
	readiness   readiness
	placements  []*placement
	largeWrites *semaphore.Weighted

	upkeep   loop.Signal // the neighbours or the routing table changed
	notifiee network.Notifiee
	mdns     interface{ Close() error }
}

// New prepares a network. Nothing is sent until Start.
func New(cfg Config) (*Network, error) {
	n := &Network{
		cfg: cfg, host: cfg.Host, self: cfg.Host.ID(), replica: cfg.Replica, log: cfg.Logger,
		tasks: loop.NewGroup(), remotes: newRemotes(), upkeep: loop.NewSignal(),
		largeWrites: semaphore.NewWeighted(maxLargeWrites),
	}
	var err error
	if n.kad, err = n.newKademlia(); err != nil {
		return nil, fmt.Errorf("start Kademlia: %w", err)
	}
	n.contacts.init(n.self, cfg.Seeds, cfg.Remembered, cfg.Now())
	n.initReadiness()
	n.placements = newPlacements(n.self)
	n.wakePlacements()
	return n, nil
}

// Start serves peers and begins to join them. It does not wait for any.
func (n *Network) Start() {
	if n.cfg.Mode == Client {
		return
	}
	n.host.SetStreamHandler(SyncProtocol, n.handle)
	n.notifiee = &network.NotifyBundle{DisconnectedF: func(network.Network, network.Conn) { n.upkeep.Raise() }}
	n.host.Network().Notify(n.notifiee)

	for _, id := range n.contacts.ids() {
		n.pursue(id)
	}
	n.tasks.Go(n.keepUp)
	n.tasks.Go(n.refreshTable)
	if n.cfg.Mode == Full {
		n.tasks.Go(n.repair)
	}
	for _, p := range n.placements {
		n.tasks.Go(func(ctx context.Context) { n.place(ctx, p) })
	}
}

// Announce spreads a tree that the replica now holds in place of before, which may be nil.
// It never blocks, so the replica's OnChange may call it.
func (n *Network) Announce(before, after *tree.Tree) {
	if after == nil || (before != nil && before.Head == after.Head) {
		return // forgotten or expired, which every node sees for itself
	}
	var delay time.Duration
	if before != nil && after.Head.SameContent(&before.Head.Claims) {
		// A renewal can wait to share a message with others. Each hop takes a
		// small part of what is left, so none outlasts the head that it renews.
		delay = min(before.Head.ExpiresAt.Sub(n.cfg.Now())/40, maxRenewalDelay)
	}
	n.neighbours.announce(after.Head.Version, delay)
	if after.Head.Version.Publisher == n.self {
		n.wakePlacements()
	}
}

// SetPreviousHead tells the network of the node's last head from an earlier run, whose
// holders must hear of the next. It may be called only before Start.
func (n *Network) SetPreviousHead(previous *tree.Head) {
	for _, p := range n.placements {
		p.owed = p.lists(previous)
	}
}

// Flush waits until the node's own tree has been handed to those who should
// hold it, so that stopping right after a change loses nothing.
func (n *Network) Flush(ctx context.Context) {
	own := n.replica.Tree(n.self)
	if own == nil || n.cfg.Mode == Client {
		return
	}
	// One neighbour that has it will tell the rest, whatever holds up the placements.
	for _, id := range shuffled(n.neighbours.ids()) {
		attempt, cancel := context.WithTimeout(ctx, claimPatience/2)
		err := n.offer(attempt, id, own.Head.Version, false)
		cancel()
		if err == nil {
			break
		}
	}
	n.flushPlacements(ctx)
}

// Close stops all work and waits for it.
func (n *Network) Close() error {
	var err error
	if n.mdns != nil {
		err = n.mdns.Close()
	}
	if n.notifiee != nil {
		n.host.RemoveStreamHandler(SyncProtocol)
		n.host.Network().StopNotify(n.notifiee)
	}
	n.tasks.Stop()
	err = errors.Join(err, n.kad.Close())
	if n.cfg.Mode != Client {
		n.host.RemoveStreamHandler(KademliaProtocol) // the host may be the caller's, and live on
	}
	return err
}
