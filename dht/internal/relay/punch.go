package relay

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"go.uber.org/fx"

	"github.com/skillnode/skillnode/dht/internal/wire"
)

const (
	// punchTime bounds each try at a hole punch, and the plain dial that libp2p makes before the first.
	punchTime = 3 * time.Second
	// punchCheck is how often a relayed connection is looked at, until both its ends can punch.
	punchCheck = 2 * time.Second
)

// PunchHoles has a host try for a direct connection with each peer that calls it through a relay.
func PunchHoles() libp2p.Option {
	p := new(puncher)
	keepService := func(s *holepunch.Service) error {
		p.service = s
		return nil
	}
	return libp2p.ChainOptions(
		libp2p.EnableHolePunching(holepunch.DirectDialTimeout(punchTime), holepunch.WithAddrFilter(p), keepService),
		libp2p.WithFxOption(fx.Invoke(p.watch)),
	)
}

// puncher makes up for a punch that libp2p misses. That tries only as a relayed
// connection opens, and only if both ends have noticed their public addresses by then.
type puncher struct {
	host    host.Host
	service *holepunch.Service
}

func (p *puncher) watch(h host.Host) {
	p.host = h
	h.Network().Notify(&network.NotifyBundle{ConnectedF: func(_ network.Network, c network.Conn) {
		if wire.IsRelayed(c) && c.Stat().Direction == network.DirInbound {
			p.punchWhenAble(c)
		}
	}})
}

func (p *puncher) punchWhenAble(c network.Conn) {
	time.AfterFunc(punchCheck, func() {
		theirs, _ := p.host.Peerstore().FirstSupportedProtocol(c.RemotePeer(), holepunch.Protocol)
		switch {
		case c.IsClosed():
		case theirs == "" || !slices.Contains(p.host.Mux().Protocols(), holepunch.Protocol): // each lists it once it has a public address
			p.punchWhenAble(c)
		default:
			_ = p.service.DirectConnect(c.RemotePeer()) // it does nothing if a punch has succeeded, or is under way
		}
	})
}

// FilterLocal implements holepunch.AddrFilter.
func (*puncher) FilterLocal(_ peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr { return addrs }

// FilterRemote keeps a punch to public addresses. Nothing says how near a relayed peer is, so it may suggest no others.
func (*puncher) FilterRemote(_ peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr {
	return ma.FilterAddrs(addrs, manet.IsPublicAddr)
}
