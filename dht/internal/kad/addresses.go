package kad

import (
	"slices"

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/dht/internal/wire"
)

// maySuggest reports whether a peer that is connected from one address may send
// us to another. Nobody may point nearer to us than they are themselves, or a
// stranger could use this node to probe its host and its private network.
func maySuggest(from, to ma.Multiaddr) bool {
	switch {
	case wire.IsCircuit(from) || wire.IsCircuit(to): // such an address is the relay's, and says nothing of the peer
		return false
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
