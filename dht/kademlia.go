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
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-msgio/pbio"
	"github.com/multiformats/go-multihash"

	"github.com/skillnode/skillnode/internal/loop"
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

	// A refresh meets dozens of peers, which makes it most of an idle node's traffic.
	firstRefreshInterval = 15 * time.Second
	maxRefreshInterval   = 2 * time.Hour
)

// TypeKey returns the key that the publishers of a capability type provide.
func TypeKey(capability skill.Type) cid.Cid {
	sum := tree.Sum([]byte("skillnode/v1/type/" + capability))
	hash, _ := multihash.Encode(sum[:], multihash.SHA2_256) // its error is always nil
	return cid.NewCidV1(cid.Raw, hash)
}

func routingKey(capability skill.Type) string { return string(TypeKey(capability).Hash()) }

func newKademlia(h host.Host, mode Mode) (*kad.IpfsDHT, error) {
	role := kad.ModeAutoServer // plain ModeAuto never serves on a LAN
	if mode == Client || len(h.Network().ListenAddresses()) == 0 {
		role = kad.ModeClient
	}
	return kad.New(h,
		kad.Mode(role),
		kad.ProtocolPrefix("/skillnode"),
		kad.DisableValues(),
		kad.DisableAutoRefresh(), // see refreshTable
		kad.ProviderManagerOpts(records.ProvideValidity(provideValidity), records.ProviderAddrTTL(provideValidity)),
		kad.WithCustomMessageSender(func(h host.Host, _ []protocol.ID) pb.MessageSenderWithDisconnect { return sender{h} }),
		kad.OnRequestHook(func(_ context.Context, s network.Stream, m *pb.Message) {
			screenAddresses(s.Conn().RemoteMultiaddr(), m)
		}),
	)
}

// sender replaces kad-dht's own, which does not say where a reply came from,
// so that the addresses in replies can be screened.
type sender struct{ host host.Host }

func (s sender) SendRequest(ctx context.Context, to peer.ID, m *pb.Message) (*pb.Message, error) {
	reply := new(pb.Message)
	return reply, s.send(ctx, to, m, func(stream network.Stream) error {
		if err := pbio.NewDelimitedReader(stream, network.MessageSizeMax).ReadMsg(reply); err != nil {
			return err
		}
		screenAddresses(stream.Conn().RemoteMultiaddr(), reply)
		return nil
	})
}

func (s sender) SendMessage(ctx context.Context, to peer.ID, m *pb.Message) error {
	return s.send(ctx, to, m, func(network.Stream) error { return nil })
}

func (s sender) send(ctx context.Context, to peer.ID, m *pb.Message, read func(network.Stream) error) error {
	ctx, cancel := context.WithTimeout(ctx, kademliaTimeout)
	defer cancel()
	stream, err := s.host.NewStream(ctx, to, KademliaProtocol)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	if err = pbio.NewDelimitedWriter(stream).WriteMsg(m); err == nil {
		err = read(stream)
	}
	if err != nil {
		_ = stream.Reset()
		return err
	}
	return stream.Close()
}

func (sender) OnDisconnect(context.Context, peer.ID) {}

// refreshTable fills the routing table after joining, and then ever less often.
// It lets the first sync finish first, because that is what users wait for.
func (n *Network) refreshTable(ctx context.Context) {
	for interval := firstRefreshInterval; ; interval = min(4*interval, maxRefreshInterval) {
		for pause := 10 * time.Millisecond; n.kad.RoutingTable().Size() == 0; pause = min(2*pause, upkeepInterval) {
			interval = firstRefreshInterval
			if !loop.Sleep(ctx, pause) {
				return
			}
		}
		n.awaitFirstSync(ctx)
		select {
		case <-n.kad.RefreshRoutingTable():
		case <-ctx.Done():
		}
		n.upkeep.Raise()
		if !loop.Sleep(ctx, loop.Jitter(interval)) {
			return
		}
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
