package dht

import (
	"context"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/dht/internal/wire"
)

// addressGate keeps a host from using any relay but a peer of its closed network. With loopbackOnly it also
// keeps it from calling beyond loopback, as a peer on its own machine may suggest, until it is in a team.
type addressGate struct {
	rules        *HostRules
	loopbackOnly bool
}

func (g addressGate) allows(addr ma.Multiaddr) bool {
	if wire.IsCircuit(addr) {
		return g.rules.allowsCircuit(addr)
	}
	return !g.loopbackOnly || manet.IsIPLoopback(addr) || g.rules.isGated()
}

func (g addressGate) InterceptAddrDial(_ peer.ID, to ma.Multiaddr) bool { return g.allows(to) }

func (g addressGate) InterceptAccept(c network.ConnMultiaddrs) bool {
	return g.allows(c.RemoteMultiaddr())
}

func (addressGate) InterceptPeerDial(peer.ID) bool { return true }

func (addressGate) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool {
	return true
}

func (addressGate) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }

// resolver keeps a stranger from having a private address dialled by suggesting a public
// DNS name for it. Who suggested a name is not known when it is dialled, so once any peer
// on a public address has been met, only the operator's own names may lead to addresses
// that are not public.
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
