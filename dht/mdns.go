package dht

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	"github.com/libp2p/zeroconf/v2"
	manet "github.com/multiformats/go-multiaddr/net"
	"golang.org/x/sync/semaphore"
)

const (
	mdnsService = "_skillnode._udp"
	// maxLocalJoins is needed because anyone on the local link can announce any number of peers.
	maxLocalJoins = 16
)

// localPeers joins the peers that mDNS finds, until the network is closed.
type localPeers struct {
	env
	transport *transport
	joins     *semaphore.Weighted
	join      joinFunc
}

// announce also browses.
func (l *localPeers) announce() error {
	service := mdns.NewMdnsService(l.transport.host, mdnsService, l)
	if err := service.Start(); err != nil {
		_ = service.Close()
		return fmt.Errorf("start mDNS: %w", err)
	}
	l.tasks.Go(func(ctx context.Context) {
		<-ctx.Done()
		_ = service.Close() // its error is always nil
	})
	return nil
}

// browse finds peers without announcing this node, which libp2p's service cannot do.
func (l *localPeers) browse(ctx context.Context) {
	entries, done := make(chan *zeroconf.ServiceEntry), make(chan error)
	go func() { done <- zeroconf.Browse(ctx, mdnsService, "local", entries) }()
	for open := entries; ; {
		select {
		case entry, ok := <-open:
			if ok {
				l.HandlePeerFound(announced(entry.Text))
			} else {
				open = nil
			}
		case err := <-done: // it leaves entries open if it fails to start
			if err != nil && ctx.Err() == nil {
				l.log.Warn("cannot look for local peers", "error", err)
			}
			return
		}
	}
}

// announced reads a peer's TXT records.
func announced(texts []string) (found peer.AddrInfo) {
	for _, text := range texts {
		if info, err := peer.AddrInfoFromString(strings.TrimPrefix(text, "dnsaddr=")); err == nil {
			found.ID, found.Addrs = info.ID, append(found.Addrs, info.Addrs...)
		}
	}
	return found
}

// HandlePeerFound implements mdns.Notifee.
func (l *localPeers) HandlePeerFound(info peer.AddrInfo) {
	info.Addrs = slices.DeleteFunc(slices.Clone(info.Addrs), manet.IsIPLoopback)
	admitted := info.ID != l.self && len(info.Addrs) > 0 && l.joins.TryAcquire(1)
	if !admitted {
		return
	}
	l.tasks.Go(func(ctx context.Context) {
		defer l.joins.Release(1)
		err := l.transport.dial(ctx, info)
		if err == nil {
			err = l.join(ctx, info.ID)
		}
		if err != nil {
			l.log.Debug("cannot join a local peer", "peer", info.ID, "error", err)
		}
	})
}
