package dht

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"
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
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-msgio/pbio"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"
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

// router finds peers by key. It owns Kademlia's routing table and provider records.
type router struct {
	env
	transport *transport
	kad       *kad.IpfsDHT
	messenger *pb.ProtocolMessenger
}

func newRouter(e env, t *transport, mode Mode) (*router, error) {
	messenger, err := pb.NewProtocolMessenger(sender{t.host})
	if err != nil {
		return nil, err
	}
	role := kad.ModeAutoServer // plain ModeAuto never serves on a LAN
	if mode == Client || len(t.host.Network().ListenAddresses()) == 0 {
		role = kad.ModeClient
	}
	guard := &guard{Host: t.host, transport: t, providers: rate.NewLimiter(providerRate, providerBurst)}
	r := &router{env: e, transport: t, messenger: messenger}
	r.kad, err = kad.New(guard,
		kad.Mode(role),
		kad.ProtocolPrefix("/skillnode"),
		kad.DisableValues(),
		kad.DisableAutoRefresh(), // see keepFresh
		kad.ProviderManagerOpts(records.ProvideValidity(provideValidity), records.ProviderAddrTTL(provideValidity)),
		kad.WithCustomMessageSender(func(host.Host, []protocol.ID) pb.MessageSenderWithDisconnect { return sender{t.host} }),
		kad.OnRequestHook(guard.screenRequest),
	)
	return r, err
}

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

// nearest merges the routing table's peers near key with others, nearest first. It sends nothing.
func (r *router) nearest(key string, others ...peer.ID) []peer.ID {
	target := kbucket.ConvertKey(key)
	peers := append(r.kad.RoutingTable().NearestPeers(target, bucketSize), others...)
	return slices.Compact(kbucket.SortClosestPeers(peers, target))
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

// providers asks some peers for their provider records of key. A provider may come more than once.
func (r *router) providers(ctx context.Context, key string, from []peer.ID) []*peer.AddrInfo {
	return slices.Concat(inParallel(from, func(id peer.ID) []*peer.AddrInfo {
		providers, _, _ := r.messenger.GetProviders(ctx, id, []byte(key)) // the others have the same
		return providers
	})...)
}

const (
	// maxKademliaRequest has room for a key and a provider's addresses. kad-dht alone would take 4 MiB.
	maxKademliaRequest = 8 << 10
	// A list of providers is the one large reply.
	providersCost = 1 << 20

	// Provider records are kept in memory. This rate is twice what the most
	// publishers that a cache takes would send, and bounds them to about 200,000.
	providerRate     = 25
	providerBurst    = 4000
	maxProviderAddrs = 16
)

// guard is the host as kad-dht sees it. That library lets a peer use any amount of
// memory and time, and have any address dialled, so requests are screened here.
type guard struct {
	host.Host
	transport *transport
	providers *rate.Limiter
}

func (g *guard) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	g.Host.SetStreamHandler(id, func(raw network.Stream) {
		frames := g.transport.wrap(g.transport.tasks.Context(), raw)
		defer frames.detach()
		handle(&guardedStream{Stream: raw, frames: frames})
	})
}

// guardedStream applies our limits on size, time and rate to each request.
type guardedStream struct {
	network.Stream
	frames *stream
	unread bytes.Buffer
}

func (s *guardedStream) Read(p []byte) (int, error) {
	if s.unread.Len() == 0 {
		frame, err := s.frames.readFrame(maxKademliaRequest)
		if err != nil {
			return 0, err
		}
		s.unread.Write(append(binary.AppendUvarint(nil, uint64(len(frame))), frame...))
	}
	return s.unread.Read(p)
}

// screenRequest refuses a request by removing its key, which kad-dht answers with a reset.
func (g *guard) screenRequest(ctx context.Context, s network.Stream, m *pb.Message) {
	screenAddresses(s.Conn().RemoteMultiaddr(), m)
	from, cost, allowed := g.transport.remote(s.Conn().RemotePeer()), streamCost, true
	switch m.GetType() {
	case pb.Message_GET_PROVIDERS:
		cost = providersCost
	case pb.Message_ADD_PROVIDER:
		isTypeKey := slices.ContainsFunc(skill.Types(), func(t skill.Type) bool { return routingKey(t) == string(m.GetKey()) })
		allowed = isTypeKey && len(m.GetProviderPeers()) == 1 && from.provides.Allow() && g.providers.Allow()
		if allowed {
			provider := m.GetProviderPeers()[0]
			provider.Addrs = atMost(maxProviderAddrs, provider.Addrs)
		}
	}
	allowed = allowed && from.budget.WaitN(ctx, cost) == nil
	if !allowed {
		m.Key = nil
	}
}

// sender replaces kad-dht's own, which does not say where a reply came from,
// so that the addresses in replies can be screened.
type sender struct{ host host.Host }

func (s sender) SendRequest(ctx context.Context, to peer.ID, m *pb.Message) (*pb.Message, error) {
	reply := new(pb.Message)
	return reply, s.send(ctx, to, m, reply)
}

func (s sender) SendMessage(ctx context.Context, to peer.ID, m *pb.Message) error {
	return s.send(ctx, to, m, nil)
}

func (s sender) send(ctx context.Context, to peer.ID, m, reply *pb.Message) error {
	ctx, cancel := context.WithTimeout(ctx, kademliaTimeout)
	defer cancel()
	stream, err := s.host.NewStream(ctx, to, KademliaProtocol)
	if err != nil {
		return err
	}
	defer resetWhenDone(ctx, stream)()
	err = pbio.NewDelimitedWriter(stream).WriteMsg(m)
	if err == nil && reply != nil {
		err = pbio.NewDelimitedReader(stream, network.MessageSizeMax).ReadMsg(reply)
		screenAddresses(stream.Conn().RemoteMultiaddr(), reply)
	}
	if err != nil {
		_ = stream.Reset()
		return err
	}
	return stream.Close()
}

func (sender) OnDisconnect(context.Context, peer.ID) {}

// maySuggest reports whether a peer that is connected from one address may send
// us to another. Nobody may point nearer to us than they are themselves, or a
// stranger could use this node to probe its host and its private network.
func maySuggest(from, to ma.Multiaddr) bool {
	switch {
	case manet.IsIPLoopback(from):
		return true
	case manet.IsIPLoopback(to) || manet.IsIPUnspecified(to):
		return false
	case manet.IsPrivateAddr(from):
		return true
	case manet.IsPublicAddr(from):
		return manet.IsPublicAddr(to)
	default: // a reserved range, as in a lab
		return !manet.IsPrivateAddr(to)
	}
}

// screenAddresses removes from a Kademlia message the addresses that its sender may not suggest.
func screenAddresses(from ma.Multiaddr, m *pb.Message) {
	for _, p := range slices.Concat(m.GetCloserPeers(), m.GetProviderPeers()) {
		p.Addrs = slices.DeleteFunc(p.Addrs, func(raw []byte) bool {
			to, err := ma.NewMultiaddrBytes(raw)
			return err != nil || !maySuggest(from, to)
		})
	}
}

// resolver keeps a peer from evading maySuggest with a public DNS name for a
// private address. Who suggested a name is not known when it is dialled, so once
// any peer on a public address has been met, only the operator's own names may
// lead to addresses that are not public.
type resolver struct {
	network.MultiaddrDNSResolver
	chosen    map[string]bool
	metPublic atomic.Bool
}

func newResolver(seeds []peer.AddrInfo) *resolver {
	r := &resolver{MultiaddrDNSResolver: swarm.ResolverFromMaDNS{Resolver: madns.DefaultResolver}, chosen: map[string]bool{}}
	for _, seed := range seeds {
		for _, addr := range seed.Addrs {
			r.chosen[addr.String()] = true
		}
	}
	return r
}

func (r *resolver) observe(_ network.Network, c network.Conn) {
	if manet.IsPublicAddr(c.RemoteMultiaddr()) {
		r.metPublic.Store(true)
	}
}

func (r *resolver) ResolveDNSAddr(ctx context.Context, id peer.ID, name ma.Multiaddr, depth, limit int) ([]ma.Multiaddr, error) {
	addrs, err := r.MultiaddrDNSResolver.ResolveDNSAddr(ctx, id, name, depth, limit)
	return r.screen(name, addrs), err
}

func (r *resolver) ResolveDNSComponent(ctx context.Context, name ma.Multiaddr, limit int) ([]ma.Multiaddr, error) {
	addrs, err := r.MultiaddrDNSResolver.ResolveDNSComponent(ctx, name, limit)
	return r.screen(name, addrs), err
}

func (r *resolver) screen(name ma.Multiaddr, addrs []ma.Multiaddr) []ma.Multiaddr {
	if r.chosen[name.String()] || !r.metPublic.Load() {
		return addrs
	}
	return ma.FilterAddrs(addrs, manet.IsPublicAddr)
}
