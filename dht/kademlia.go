package dht

import (
	"context"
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
	"github.com/multiformats/go-multihash"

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

	// A provider record outlives three missed rounds of providing.
	provideInterval = 30 * time.Minute
	provideValidity = 4 * provideInterval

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

func (n *Network) newKademlia() (*kad.IpfsDHT, error) {
	role := kad.ModeAutoServer // plain ModeAuto never serves on a LAN
	if n.cfg.Mode == Client || len(n.host.Network().ListenAddresses()) == 0 {
		role = kad.ModeClient
	}
	guard := newGuard(n)
	return kad.New(guard,
		kad.Mode(role),
		kad.ProtocolPrefix("/skillnode"),
		kad.DisableValues(),
		kad.DisableAutoRefresh(), // see refreshTable
		kad.ProviderManagerOpts(records.ProvideValidity(provideValidity), records.ProviderAddrTTL(provideValidity)),
		kad.WithCustomMessageSender(func(host.Host, []protocol.ID) pb.MessageSenderWithDisconnect { return sender{n.host} }),
		kad.OnRequestHook(guard.screenRequest),
	)
}

func (n *Network) servesKademlia(id peer.ID) bool {
	speaks, _ := n.host.Peerstore().FirstSupportedProtocol(id, KademliaProtocol)
	return speaks != ""
}

// adoptConnected puts the connected DHT servers in the routing table. kad-dht does
// that after a round trip of its own, and if that fails, only two minutes later.
func (n *Network) adoptConnected() {
	for _, id := range n.host.Network().Peers() {
		if n.servesKademlia(id) {
			_, _ = n.kad.RoutingTable().TryAddPeer(id, true, true) // a full bucket has no need of it
		}
	}
}

// refreshTable fills the routing table after joining, again when it has lost half
// its peers, and otherwise rarely. It lets the first sync finish first, because
// that is what users wait for.
func (n *Network) refreshTable(ctx context.Context) {
	table := n.kad.RoutingTable()
	var filled int
	var due time.Time
	for pause := upkeepRest; loop.Sleep(ctx, pause); pause = min(2*pause, upkeepInterval) {
		if table.Size() == 0 {
			due = time.Time{}
			n.adoptConnected()
		}
		size := table.Size()
		if size == 0 || (time.Now().Before(due) && size > filled/2) {
			continue
		}
		n.awaitFirstSync(ctx)
		select {
		case err := <-n.kad.RefreshRoutingTable():
			n.log.Debug("routing table refreshed", "peers", table.Size(), "error", err)
		case <-ctx.Done():
		}
		n.upkeep.Raise()
		interval := refreshInterval
		if due.IsZero() && table.Size() < 2*bucketSize { // nodes that start together find little at the first try
			interval = secondRefresh
		}
		filled, due = table.Size(), time.Now().Add(loop.Jitter(interval))
	}
}

// closest asks the network for the live peers nearest to key, nearest first.
// If time runs out it returns those that it has found.
func (n *Network) closest(ctx context.Context, key string) []peer.ID {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, _ := n.kad.GetClosestPeers(ctx, key)
	return found
}

// nearest merges the routing table's peers near key with others, nearest first. It sends nothing.
func (n *Network) nearest(key string, others ...peer.ID) []peer.ID {
	target := kbucket.ConvertKey(key)
	peers := append(n.kad.RoutingTable().NearestPeers(target, bucketSize), others...)
	return slices.Compact(kbucket.SortClosestPeers(peers, target))
}
