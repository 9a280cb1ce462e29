// Package kad finds peers by key. It runs libp2p's Kademlia behind a guard against what strangers
// can make it do, and has a lookup of its own that does not wait for dead peers.
package kad

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ipfs/go-cid"
	kaddht "github.com/libp2p/go-libp2p-kad-dht"
	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p-kad-dht/records"
	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/multiformats/go-multihash"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// Protocol is the libp2p protocol of skillnode's DHT.
const Protocol protocol.ID = "/skillnode/kad/1.0.0"

const (
	// BucketSize is Kademlia's k.
	BucketSize = 20
	// HolderCount nodes nearest a type's key hold the tree of each of its publishers.
	// If half of all nodes stop, one publisher in 256 has lost them all.
	HolderCount = 8
	// KeeperCount nodes nearest a publisher hold its blobs too.
	KeeperCount = 3
)

const (
	kademliaTimeout = 10 * time.Second
	lookupTimeout   = 30 * time.Second

	// ProvideInterval is how often a publisher provides its keys. A provider record outlives a missed round.
	ProvideInterval = time.Hour
	provideValidity = 2 * ProvideInterval

	// A refresh meets hundreds of peers, and so costs as much as an hour of all else.
	// In between, the table learns of newcomers when they look the node up.
	refreshInterval = 12 * time.Hour
	secondRefresh   = 15 * time.Second
	// newcomerInterval is how long a node that knows few others may go without hearing of a new one.
	newcomerInterval = 15 * time.Second
	// The size of the table is checked often at first, and then ever less often.
	firstTableCheck = 20 * time.Millisecond
	maxTableCheck   = 5 * time.Second
)

// TypeKey returns the key that the publishers of a capability type provide.
func TypeKey(capability skill.Type) cid.Cid {
	sum := tree.Sum([]byte("skillnode/v1/type/" + capability))
	hash, _ := multihash.Encode(sum[:], multihash.SHA2_256) // its error is always nil
	return cid.NewCidV1(cid.Raw, hash)
}

// RoutingKey is TypeKey as Kademlia sends it.
func RoutingKey(capability skill.Type) string { return string(TypeKey(capability).Hash()) }

// Router finds peers by key. It owns Kademlia's routing table and provider records.
type Router struct {
	wire.Env
	host      host.Host
	transport *wire.Transport
	kad       *kaddht.IpfsDHT
	messenger *pb.ProtocolMessenger
	addrs     *providerAddrs
}

// New starts Kademlia on a host. It sends nothing until a peer connects.
func New(env wire.Env, h host.Host, t *wire.Transport) (*Router, error) {
	messenger, err := pb.NewProtocolMessenger(sender{transport: t})
	if err != nil {
		return nil, err
	}
	role := kaddht.ModeAutoServer // plain ModeAuto never serves on a LAN
	if env.Light || len(wire.WithoutCircuits(h.Network().ListenAddresses())) == 0 {
		role = kaddht.ModeClient
	}
	addrs := &providerAddrs{Peerstore: h.Peerstore(), provided: pstoremem.NewAddrBook()}
	guard := newGuard(env, h, t, addrs)
	r := &Router{Env: env, host: h, transport: t, messenger: messenger, addrs: addrs}
	r.kad, err = kaddht.New(guard,
		kaddht.Mode(role),
		kaddht.ProtocolPrefix("/skillnode"),
		kaddht.DisableValues(),
		kaddht.DisableAutoRefresh(), // see KeepFresh
		kaddht.ProviderManagerOpts(records.ProvideValidity(provideValidity), records.ProviderAddrTTL(provideValidity)),
		kaddht.WithCustomMessageSender(func(host.Host, []protocol.ID) pb.MessageSenderWithDisconnect { return sender{transport: t} }),
		kaddht.OnRequestHook(guard.screenRequest),
	)
	if err != nil {
		return nil, errors.Join(err, addrs.provided.Close())
	}
	t.OnDialFailure(r.Drop)
	return r, nil
}

// Close stops Kademlia.
func (r *Router) Close() error {
	defer r.host.RemoveStreamHandler(Protocol) // the host may be the caller's, and live on
	return errors.Join(r.kad.Close(), r.addrs.provided.Close())
}

// Drop takes a peer out of the routing table, until it is next met.
func (r *Router) Drop(id peer.ID) { r.kad.RoutingTable().RemovePeer(id) }

// TableSize counts the peers in the routing table.
func (r *Router) TableSize() int { return r.kad.RoutingTable().Size() }

// TablePeers returns the peers in the routing table.
func (r *Router) TablePeers() []peer.ID { return r.kad.RoutingTable().ListPeers() }

// AddConnected puts the connected DHT servers in the routing table. kad-dht does
// that after a round trip of its own, and if that fails, only two minutes later.
func (r *Router) AddConnected() {
	for _, id := range r.transport.Peers() {
		if r.transport.Speaks(id, Protocol) {
			_, _ = r.kad.RoutingTable().TryAddPeer(id, true, true) // a full bucket has no need of it
		}
	}
}

// KeepFresh fills the routing table after joining, again when it has lost half
// its peers, and otherwise rarely. It lets the first sync finish first, because
// that is what users wait for.
func (r *Router) KeepFresh(ctx context.Context, awaitFirstSync func(context.Context)) {
	var filled int
	var due time.Time
	pauses := loop.Backoff{First: firstTableCheck, Max: maxTableCheck}
	for pauses.Sleep(ctx) {
		if r.TableSize() == 0 {
			due = time.Time{}
			r.AddConnected()
		}
		size := r.TableSize()
		if size == 0 || (time.Now().Before(due) && size > filled/2) {
			continue
		}
		awaitFirstSync(ctx)
		select {
		case err := <-r.kad.RefreshRoutingTable():
			r.Log.Debug("routing table refreshed", "peers", r.TableSize(), "error", err)
		case <-ctx.Done():
		}
		r.PeersChanged.Raise()
		interval := refreshInterval
		if due.IsZero() && r.TableSize() < 2*BucketSize { // nodes that start together find little at the first try
			interval = secondRefresh
		}
		filled = r.TableSize()
		due = time.Now().Add(loop.Jitter(interval))
	}
}

// MeetNewcomers has a node that knows fewer peers than it needs keepers ask them for more, until ctx ends.
// A newcomer makes itself known only to those that it can dial, and the rest would be cut off with their first peer.
func (r *Router) MeetNewcomers(ctx context.Context) {
	for loop.Sleep(ctx, loop.Jitter(newcomerInterval)) {
		if size := r.TableSize(); size > 0 && size < KeeperCount {
			r.Closest(ctx, string(r.Self)) // those that answer enter the table
		}
	}
}

// Closest asks the network for the live peers nearest to key, nearest first.
// If time runs out it returns those that it has found.
func (r *Router) Closest(ctx context.Context, key string) []peer.ID {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, _ := r.kad.GetClosestPeers(ctx, key)
	return found
}

// StillNearest asks one of the peers that Closest found, and reports whether it knows of none that would be among the first count.
// A new walk would call them all, and every publisher of a type calls the same ones.
func (r *Router) StillNearest(ctx context.Context, key string, found []peer.ID, count int) bool {
	if len(found) < count {
		return false
	}
	closer, err := r.messenger.GetClosestPeers(ctx, found[rand.N(len(found))], peer.ID(key))
	return err == nil && !slices.ContainsFunc(closer, func(info *peer.AddrInfo) bool {
		return info.ID != r.Self && kbucket.Closer(info.ID, found[count-1], key) && !slices.Contains(found, info.ID)
	})
}

// Nearest merges the routing table's peers near key with others, nearest first. It sends nothing.
func (r *Router) Nearest(key string, others ...peer.ID) []peer.ID {
	target := kbucket.ConvertKey(key)
	peers := append(r.kad.RoutingTable().NearestPeers(target, BucketSize), others...)
	return slices.Compact(kbucket.SortClosestPeers(slices.DeleteFunc(peers, r.transport.SaidGoodbye), target))
}

// PublicFirst puts peers with a public address first. Keepers are chosen in this
// order, since one in the publisher's own office is no use to those outside it.
func (r *Router) PublicFirst(ids []peer.ID) []peer.ID {
	return xslices.Prefer(ids, func(id peer.ID) bool {
		return slices.ContainsFunc(wire.WithoutCircuits(r.host.Peerstore().Addrs(id)), manet.IsPublicAddr)
	})
}

// LikelyKeepers merges the known peers near a publisher with others, in the order that it would choose its keepers.
func (r *Router) LikelyKeepers(publisher peer.ID, others ...peer.ID) []peer.ID {
	return r.PublicFirst(r.Nearest(string(publisher), others...))
}

// Connect finds a peer's addresses in the network, and dials it.
func (r *Router) Connect(ctx context.Context, id peer.ID) error {
	findCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	info, err := r.kad.FindPeer(findCtx, id)
	if err != nil {
		return err
	}
	return r.transport.Dial(ctx, info)
}

// Provide leaves this node's provider record for key with some peers, in the background.
// It reports false if the node has no address to put in one.
func (r *Router) Provide(ctx context.Context, key string, to []peer.ID) bool {
	self := peer.AddrInfo{ID: r.Self, Addrs: r.kad.FilteredAddrs()}
	if len(self.Addrs) == 0 {
		return false
	}
	// Its own record answers a client that has found no other node.
	if err := r.kad.ProviderStore().AddProvider(ctx, []byte(key), self); err != nil {
		r.Log.Debug("provider record not kept", "error", err)
	}
	for _, id := range to {
		r.Tasks.Go(func(ctx context.Context) {
			if err := r.messenger.PutProviderAddrs(ctx, id, []byte(key), self); err != nil {
				r.Log.Debug("provider record not taken", "peer", id, "error", err)
			}
		})
	}
	return true
}
