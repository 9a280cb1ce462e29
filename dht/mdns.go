package dht

import (
	"context"
	"fmt"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

const mdnsService = "_skillnode._udp"

// StartMDNS announces the node on the local link, and joins the nodes found there.
func (n *Network) StartMDNS() error {
	const maxJoining = 16 // anyone on the link can announce any number of peers
	service := mdns.NewMdnsService(n.host, mdnsService, &localPeers{n, make(chan struct{}, maxJoining)})
	if err := service.Start(); err != nil {
		_ = service.Close()
		return fmt.Errorf("start mDNS: %w", err)
	}
	n.mdns = service
	return nil
}

type localPeers struct {
	*Network
	joining chan struct{}
}

func (l *localPeers) HandlePeerFound(info peer.AddrInfo) {
	info.Addrs = ma.FilterAddrs(info.Addrs, func(addr ma.Multiaddr) bool { return !manet.IsIPLoopback(addr) })
	if info.ID == l.self || l.neighbours.has(info.ID) {
		return
	}
	select {
	case l.joining <- struct{}{}:
	default:
		return
	}
	l.tasks.Go(func(ctx context.Context) {
		defer func() { <-l.joining }()
		err := l.dial(ctx, info)
		if err == nil {
			err = l.join(ctx, info.ID)
		}
		if err != nil {
			l.log.Debug("cannot join a local peer", "peer", info.ID, "error", err)
		}
	})
}
