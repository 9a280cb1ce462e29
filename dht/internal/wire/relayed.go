package wire

import (
	"context"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
)

var errOnlyRelayed = errors.New("the peer is connected only through a relay")

// mayBeRelayed reports whether an operation needs that very peer. Only those, and calls, use a relayed connection.
// To all else it does not exist, so it makes no peer a neighbour, a keeper or a contact, and no rule judges its address.
func (op operation) mayBeRelayed() bool { return op == OpShare || op == OpBlobs || op == OpPetition }

// IsRelayed reports whether a connection runs through another node.
func IsRelayed(c network.Conn) bool { return IsCircuit(c.RemoteMultiaddr()) }

// IsCircuit reports whether an address leads through another node.
func IsCircuit(addr ma.Multiaddr) bool {
	return slices.ContainsFunc(addr, func(part ma.Component) bool { return part.Code() == ma.P_CIRCUIT })
}

// WithoutCircuits returns a copy with only the direct addresses.
func WithoutCircuits(addrs []ma.Multiaddr) []ma.Multiaddr {
	return slices.DeleteFunc(slices.Clone(addrs), IsCircuit)
}

// Reaches reports whether the host has an admitted connection to the peer, direct or relayed.
func (t *Transport) Reaches(id peer.ID) bool { return t.preferred(id) != nil }

// DialThrough connects to a peer through a connected relay at which it has a reservation.
func (t *Transport) DialThrough(ctx context.Context, relay, id peer.ID) error {
	circuit, err := ma.NewMultiaddr("/p2p/" + relay.String() + "/p2p-circuit")
	if err != nil {
		return err
	}
	defer t.host.Peerstore().SetAddr(id, circuit, 0) // the host dials only what is in its peerstore
	if s, ok := t.host.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(id)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return t.gate.Dial(ctx, id, func() error { return t.host.Connect(ctx, peer.AddrInfo{ID: id, Addrs: []ma.Multiaddr{circuit}}) })
}
