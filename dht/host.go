package dht

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/pnet"
	"github.com/libp2p/go-libp2p/core/protocol"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	basicconnmgr "github.com/libp2p/go-libp2p/p2p/net/connmgr"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"go.uber.org/fx"

	"github.com/skillnode/skillnode/dht/internal/calls"
	"github.com/skillnode/skillnode/dht/internal/relay"
)

// The connection manager trims idle connections long before the resource manager
// refuses any: its high mark, plus the protected links and the publishers kept here, is under maxInbound.
const (
	connectionsLow  = 48
	connectionsHigh = 96
	maxInbound      = 512
	maxOutbound     = 256

	// An office behind one NAT is one address with many honest nodes.
	maxPerAddress      = 128
	newPerAddressRate  = 20
	newPerAddressBurst = 256
)

// HostConfig sets up a libp2p host.
type HostConfig struct {
	Key        crypto.PrivKey
	Name       string // told to each peer that connects, in its agent string; may be empty
	Listen     []ma.Multiaddr
	Announce   []ma.Multiaddr // replaces the addresses that the host would name
	NetworkKey pnet.PSK
	Seeds      []peer.AddrInfo // the operator chose their DNS names, so they may lead anywhere
	// LoopbackOnly refuses every connection with another host.
	LoopbackOnly bool
	// Rules, if set, lets a team lift LoopbackOnly and bound its strangers, and a closed network relay. It is for package node.
	Rules *HostRules
}

// ListenError is an address that could not be bound.
type ListenError struct {
	Addr ma.Multiaddr
	Err  error
}

func (e *ListenError) Error() string { return fmt.Sprintf("listen on %s: %v", e.Addr, e.Err) }
func (e *ListenError) Unwrap() error { return e.Err }

// NewHost returns a host with skillnode's transports, limits and address rules.
func NewHost(cfg HostConfig) (host.Host, error) {
	resources, err := newResourceManager()
	if err != nil {
		return nil, err
	}
	connections, err := NewConnManager()
	if err != nil {
		return nil, errors.Join(err, resources.Close())
	}
	resolver := newResolver(cfg.Seeds)
	h := new(ownHost)
	options := []libp2p.Option{
		libp2p.Identity(cfg.Key),
		libp2p.NoListenAddrs,
		libp2p.UserAgent(strings.TrimSpace("skillnode " + cfg.Name)),
		libp2p.DisableRelay(),
		libp2p.ConnectionGater(addressGate{rules: cfg.Rules, loopbackOnly: cfg.LoopbackOnly}),
		libp2p.DisableMetrics(), // they would go to Prometheus's global registry
		libp2p.ResourceManager(strangerLimits{ResourceManager: resources, rules: cfg.Rules}),
		libp2p.ConnectionManager(connections),
		libp2p.MultiaddrResolver(resolver),
		closeObserverSubscription(),
		// With port reuse a second node would share a busy port instead of failing.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
	}
	if cfg.NetworkKey != nil {
		options = append(options, libp2p.PrivateNetwork(cfg.NetworkKey))
	} else {
		options = append(options, libp2p.Transport(quic.NewTransport), libp2p.WithFxOption(fx.Populate(&h.udp)))
	}
	if cfg.Rules != nil { // they keep the relay client to closed networks
		options = append(options, libp2p.EnableRelay())
	}
	if cfg.Rules != nil && cfg.NetworkKey == nil { // only QUIC can punch, since TCP would need port reuse
		options = append(options, relay.PunchHoles())
	}
	if len(cfg.Announce) > 0 {
		options = append(options, libp2p.AddrsFactory(func([]ma.Multiaddr) []ma.Multiaddr { return slices.Clone(cfg.Announce) }))
	}
	if slices.ContainsFunc(cfg.Listen, func(a ma.Multiaddr) bool { return !manet.IsIPLoopback(a) }) {
		// Lets a peer learn that it is behind a NAT, and so stay out of routing tables.
		options = append(options, libp2p.EnableNATService())
	}
	h.Host, err = libp2p.New(options...)
	if err != nil {
		return nil, errors.Join(err, connections.Close(), resources.Close())
	}
	h.Network().Notify(&network.NotifyBundle{ConnectedF: resolver.observe})
	if err := listenOnAll(h, cfg.Listen); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// listenOnAll goes one by one, because Listen is content if any succeeds.
func listenOnAll(h host.Host, addrs []ma.Multiaddr) error {
	for _, addr := range addrs {
		if err := listen(h, addr); err != nil {
			return &ListenError{Addr: addr, Err: err}
		}
	}
	return nil
}

func listen(h host.Host, addr ma.Multiaddr) error {
	if swarm, ok := h.Network().(interface{ AddListenAddr(ma.Multiaddr) error }); ok {
		return swarm.AddListenAddr(addr) // keeps the cause, which Listen flattens to text
	}
	return h.Network().Listen(addr)
}

// NewConnManager returns the connection manager that NewHost uses, for those who build their own host.
func NewConnManager() (connmgr.ConnManager, error) {
	return basicconnmgr.NewConnManager(connectionsLow, connectionsHigh, basicconnmgr.WithGracePeriod(20*time.Second))
}

func newResourceManager() (network.ResourceManager, error) {
	// Fixed, not scaled to the machine, so that they agree with the connection manager everywhere.
	streams := rcmgr.ResourceLimits{Streams: 4096, StreamsInbound: 2048, StreamsOutbound: 2048, Memory: 1 << 30}
	system := streams
	system.Conns = maxInbound + maxOutbound
	system.ConnsInbound = maxInbound
	system.ConnsOutbound = maxOutbound
	system.FD = maxInbound + maxOutbound
	limits := rcmgr.PartialLimitConfig{
		System: system,
		Transient: rcmgr.ResourceLimits{
			Conns: 384, ConnsInbound: 192, ConnsOutbound: 192, FD: 384,
			Streams: 1024, StreamsInbound: 512, StreamsOutbound: 512, Memory: 256 << 20,
		},
		ProtocolDefault: streams,
		// One peer gets an eighth of the inbound streams at most, and a sixteenth for one protocol.
		PeerDefault:         rcmgr.ResourceLimits{Streams: 512, StreamsInbound: 256, StreamsOutbound: 256, Memory: 128 << 20},
		ProtocolPeerDefault: rcmgr.ResourceLimits{Streams: 256, StreamsInbound: 128, StreamsOutbound: 128},
		// Twice the calls in flight, since the stream of a cancelled call may still count when the next one opens.
		ProtocolPeer: map[protocol.ID]rcmgr.ResourceLimits{
			calls.Protocol: {Streams: 4 * calls.MaxInFlight, StreamsInbound: 2 * calls.MaxInFlight, StreamsOutbound: 2 * calls.MaxInFlight},
		},
	}
	base := rcmgr.DefaultLimits
	libp2p.SetDefaultServiceLimits(&base)
	perAddress := rate.Limit{RPS: newPerAddressRate, Burst: newPerAddressBurst}
	return rcmgr.NewResourceManager(
		rcmgr.NewFixedLimiter(limits.Build(base.Scale(1<<30, maxInbound+maxOutbound))),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: maxPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: 2 * maxPerAddress}},
		),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			NetworkPrefixLimits: []rate.PrefixLimit{
				{Prefix: netip.MustParsePrefix("127.0.0.0/8")},
				{Prefix: netip.MustParsePrefix("::1/128")},
			},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: perAddress}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: 56, Limit: perAddress}},
				GracePeriod:      time.Minute,
			},
		}),
	)
}
