package mesh

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	"github.com/libp2p/zeroconf/v2"
	manet "github.com/multiformats/go-multiaddr/net"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/dht/internal/wire"
)

const (
	mdnsService = "_skillnode._udp"
	// maxLocalJoins is needed because anyone on the local link can announce any number of peers.
	maxLocalJoins = 16
)

// localPeers joins the peers that mDNS finds, until the network is closed.
type localPeers struct {
	wire.Env
	transport *wire.Transport
	joins     *semaphore.Weighted
	join      joinFunc
}

// StartMDNS announces the host on the local link, and joins the nodes found there. A light node does not announce itself.
func (m *Mesh) StartMDNS(h host.Host) error {
	l := &localPeers{Env: m.Env, transport: m.transport, joins: semaphore.NewWeighted(maxLocalJoins), join: m.joinIfNew}
	if m.Light {
		l.join = m.joinAsLight
		l.Tasks.Go(l.browse)
		return nil
	}
	service := mdns.NewMdnsService(h, mdnsService, l)
	if err := service.Start(); err != nil {
		_ = service.Close()
		return fmt.Errorf("start mDNS: %w", err)
	}
	l.Tasks.Go(func(ctx context.Context) {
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
				l.Log.Warn("cannot look for local peers", "error", err)
			}
			return
		}
	}
}

// announced reads a peer's TXT records.
func announced(texts []string) (found peer.AddrInfo) {
	for _, text := range texts {
		if info, err := peer.AddrInfoFromString(strings.TrimPrefix(text, "dnsaddr=")); err == nil {
			found.ID = info.ID
			found.Addrs = append(found.Addrs, info.Addrs...)
		}
	}
	return found
}

// HandlePeerFound implements mdns.Notifee.
func (l *localPeers) HandlePeerFound(info peer.AddrInfo) {
	info.Addrs = slices.DeleteFunc(slices.Clone(info.Addrs), manet.IsIPLoopback)
	admitted := info.ID != l.Self && len(info.Addrs) > 0 && l.joins.TryAcquire(1)
	if !admitted {
		return
	}
	l.Tasks.Go(func(ctx context.Context) {
		defer l.joins.Release(1)
		err := l.transport.Dial(ctx, info)
		if err == nil {
			err = l.join(ctx, info.ID)
		}
		if err != nil {
			l.Log.Debug("cannot join a local peer", "peer", info.ID, "error", err)
		}
	})
}
