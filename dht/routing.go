package dht

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ipfs/go-cid"
	kad "github.com/libp2p/go-libp2p-kad-dht"
	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p-kad-dht/records"
	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/multiformats/go-multihash"
	"golang.org/x/time/rate"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// KademliaProtocol is the libp2p protocol of skillnode's DHT.
const KademliaProtocol protocol.ID = "/skillnode/kad/1.0.0"

const (
	bucketSize      = 20 // Kademlia's k
	kademliaTimeout = 10 * time.Second
	lookupTimeout   = 30 * time.Second

	// A provider record outlives a missed round of providing.
	provideInterval = time.Hour
	provideValidity = 2 * provideInterval

	// A refresh meets hundreds of peers, and so costs as much as an hour of all else.
	// In between, the table learns of newcomers when they look the node up.
	refreshInterval = 12 * time.Hour
	secondRefresh   = 15 * time.Second
)

// TypeKey returns the key that the publishers of a capability type provide.
func TypeKey(capability skill.Type) cid.Cid {
	sum := tree.Sum([]byte("skillnode/v1/type/" + capability))
	hash, _ := multihash.Encode(sum[:], multihash.SHA2_256) // its error is always nil
	return cid.NewCidV1(cid.Raw, hash)
}

func routingKey(capability skill.Type) string { return string(TypeKey(capability).Hash()) }

// router finds peers by key. It owns Kademlia's routing table and provider records.
type router struct {
	env
	transport *transport
	kad       *kad.IpfsDHT
	messenger *pb.ProtocolMessenger
	addrs     *providerAddrs
}

func newRouter(e env, t *transport) (*router, error) {
	messenger, err := pb.NewProtocolMessenger(sender{t.host})
	if err != nil {
		return nil, err
	}
	role := kad.ModeAutoServer // plain ModeAuto never serves on a LAN
	if e.light || len(t.host.Network().ListenAddresses()) == 0 {
		role = kad.ModeClient
	}
	addrs := &providerAddrs{Peerstore: t.host.Peerstore(), provided: pstoremem.NewAddrBook()}
	guard := &guard{Host: t.host, transport: t, addrs: addrs, providers: rate.NewLimiter(providerRate, providerBurst)}
	r := &router{env: e, transport: t, messenger: messenger, addrs: addrs}
	r.kad, err = kad.New(guard,
		kad.Mode(role),
		kad.ProtocolPrefix("/skillnode"),
		kad.DisableValues(),
		kad.DisableAutoRefresh(), // see keepFresh
		kad.ProviderManagerOpts(records.ProvideValidity(provideValidity), records.ProviderAddrTTL(provideValidity)),
		kad.WithCustomMessageSender(func(host.Host, []protocol.ID) pb.MessageSenderWithDisconnect { return sender{t.host} }),
		kad.OnRequestHook(guard.screenRequest),
	)
	if err != nil {
		return nil, errors.Join(err, addrs.provided.Close())
	}
	return r, nil
}

func (r *router) close() error { return errors.Join(r.kad.Close(), r.addrs.provided.Close()) }

// drop takes a peer out of the routing table, until it is next met.
func (r *router) drop(id peer.ID) { r.kad.RoutingTable().RemovePeer(id) }

func (r *router) tableSize() int        { return r.kad.RoutingTable().Size() }
func (r *router) tablePeers() []peer.ID { return r.kad.RoutingTable().ListPeers() }

// addConnected puts the connected DHT servers in the routing table. kad-dht does
// that after a round trip of its own, and if that fails, only two minutes later.
func (r *router) addConnected() {
	for _, id := range r.transport.host.Network().Peers() {
		if r.transport.speaks(id, KademliaProtocol) {
			_, _ = r.kad.RoutingTable().TryAddPeer(id, true, true) // a full bucket has no need of it
		}
	}
}

// keepFresh fills the routing table after joining, again when it has lost half
// its peers, and otherwise rarely. It lets the first sync finish first, because
// that is what users wait for.
func (r *router) keepFresh(ctx context.Context, awaitFirstSync func(context.Context)) {
	var filled int
	var due time.Time
	pauses := loop.Backoff{First: minCheckInterval, Max: maxCheckInterval}
	for pauses.Sleep(ctx) {
		if r.tableSize() == 0 {
			due = time.Time{}
			r.addConnected()
		}
		size := r.tableSize()
		if size == 0 || (time.Now().Before(due) && size > filled/2) {
			continue
		}
		awaitFirstSync(ctx)
		select {
		case err := <-r.kad.RefreshRoutingTable():
			r.log.Debug("routing table refreshed", "peers", r.tableSize(), "error", err)
		case <-ctx.Done():
		}
		r.peersChanged.Raise()
		interval := refreshInterval
		if due.IsZero() && r.tableSize() < 2*bucketSize { // nodes that start together find little at the first try
			interval = secondRefresh
		}
		filled, due = r.tableSize(), time.Now().Add(loop.Jitter(interval))
	}
}

// closest asks the network for the live peers nearest to key, nearest first.
// If time runs out it returns those that it has found.
func (r *router) closest(ctx context.Context, key string) []peer.ID {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, _ := r.kad.GetClosestPeers(ctx, key)
	return found
}

// stillNearest asks one of the peers that closest found, and reports whether it knows of none that would be among the first count.
// A new walk would call them all, and every publisher of a type calls the same ones.
func (r *router) stillNearest(ctx context.Context, key string, found []peer.ID, count int) bool {
	if len(found) < count {
		return false
	}
	closer, err := r.messenger.GetClosestPeers(ctx, found[rand.N(len(found))], peer.ID(key))
	return err == nil && !slices.ContainsFunc(closer, func(info *peer.AddrInfo) bool {
		return info.ID != r.self && kbucket.Closer(info.ID, found[count-1], key) && !slices.Contains(found, info.ID)
	})
}

// nearest merges the routing table's peers near key with others, nearest first. It sends nothing.
func (r *router) nearest(key string, others ...peer.ID) []peer.ID {
	target := kbucket.ConvertKey(key)
	peers := append(r.kad.RoutingTable().NearestPeers(target, bucketSize), others...)
	return slices.Compact(kbucket.SortClosestPeers(slices.DeleteFunc(peers, r.transport.saidGoodbye), target))
}

// publicFirst puts peers with a public address first. Keepers are chosen in this
// order, since one in the publisher's own office is no use to those outside it.
func (r *router) publicFirst(ids []peer.ID) []peer.ID {
	return preferring(ids, func(id peer.ID) bool {
		return slices.ContainsFunc(r.transport.host.Peerstore().Addrs(id), manet.IsPublicAddr)
	})
}

// connect finds a peer's addresses in the network, and dials it.
func (r *router) connect(ctx context.Context, id peer.ID) error {
	findCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	info, err := r.kad.FindPeer(findCtx, id)
	if err != nil {
		return err
	}
	return r.transport.dial(ctx, info)
}

// provide leaves this node's provider record for key with some peers, in the background.
// It reports false if the node has no address to put in one.
func (r *router) provide(ctx context.Context, key string, to []peer.ID) bool {
	self := peer.AddrInfo{ID: r.self, Addrs: r.kad.FilteredAddrs()}
	if len(self.Addrs) == 0 {
		return false
	}
	// Its own record answers a client that has found no other node.
	if err := r.kad.ProviderStore().AddProvider(ctx, []byte(key), self); err != nil {
		r.log.Debug("provider record not kept", "error", err)
	}
	for _, id := range to {
		r.tasks.Go(func(ctx context.Context) {
			if err := r.messenger.PutProviderAddrs(ctx, id, []byte(key), self); err != nil {
				r.log.Debug("provider record not taken", "peer", id, "error", err)
			}
		})
	}
	return true
}
