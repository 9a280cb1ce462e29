package dht

import (
	"errors"
	"net"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/dht/internal/wire"
)

// ownHost is a host of NewHost's.
type ownHost struct {
	host.Host
	udp *quicreuse.ConnManager // nil with a network key
}

// Relisten makes a host of NewHost's listen on other addresses, which may have the same ports. If that fails, it keeps those that it had.
func Relisten(h host.Host, addrs []ma.Multiaddr) error {
	own := h.(*ownHost)
	before := own.stopListening()
	err := listenOnAll(h, addrs)
	if err != nil {
		own.stopListening()
		err = errors.Join(err, listenOnAll(h, before))
	}
	return err
}

func (h *ownHost) stopListening() []ma.Multiaddr {
	addrs := wire.WithoutCircuits(h.Network().ListenAddresses())
	h.Network().(*swarm.Swarm).ListenClose(addrs...)
	for _, addr := range addrs {
		h.freeUDPPort(addr)
	}
	return addrs
}

// freeUDPPort closes the socket of a QUIC listener that has closed. libp2p would keep it for up to 40 seconds, to dial from.
func (h *ownHost) freeUDPPort(addr ma.Multiaddr) {
	bound, _, err := quicreuse.FromQuicMultiaddr(addr)
	if err != nil {
		return // it is not QUIC
	}
	family, _, _ := manet.DialArgs(addr) // of an address that was just parsed
	socket, err := h.udp.TransportForDial(family, bound)
	if err != nil {
		return // then listening on that port says that it is busy
	}
	defer socket.DecreaseCount()
	if socket.LocalAddr().(*net.UDPAddr).Port == bound.Port {
		_ = socket.Close()
	}
}
