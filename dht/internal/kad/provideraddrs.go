package kad

import (
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/dht/internal/wire"
)

// providerAddrs is the peerstore as kad-dht sees it. It keeps a copy of each provider's
// addresses for as long as its record, because identify cuts those in the host's
// peerstore to 15 minutes when the provider disconnects.
type providerAddrs struct {
	peerstore.Peerstore
	provided interface {
		peerstore.AddrBook
		io.Closer
	}
}

// AddAddrs knows a provider record by its TTL, which kad-dht gives to nothing else.
func (p *providerAddrs) AddAddrs(id peer.ID, addrs []ma.Multiaddr, ttl time.Duration) {
	if ttl == provideValidity {
		p.provided.ClearAddrs(id)
		p.provided.AddAddrs(id, addrs, ttl)
	}
	p.Peerstore.AddAddrs(id, addrs, ttl)
}

// PeerInfo is what kad-dht tells others of a peer.
func (p *providerAddrs) PeerInfo(id peer.ID) peer.AddrInfo {
	return peer.AddrInfo{ID: id, Addrs: wire.WithoutCircuits(ma.Unique(append(p.provided.Addrs(id), p.Addrs(id)...)))}
}
