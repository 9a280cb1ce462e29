// Package relay connects two peers of a closed network that cannot dial each other, with libp2p's circuit relay.
//
// Every node stays connected to the full nodes nearest its id. A caller asks those to introduce it. One that is connected
// to the peer has it make a reservation, and the caller then dials through that one. So there is no reservation to
// renew while nobody calls, and no circuit is tried unless both its halves have just answered.
package relay

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/base/loop"
)

// Mesh is what this package needs of the node's other peers. Package mesh documents the methods.
type Mesh interface {
	Peers() []peer.ID
	ContactIDs() []peer.ID
	Dial(context.Context, peer.ID) error
}

// Config sets up a Service.
type Config struct {
	Host      host.Host
	Transport *wire.Transport
	Router    *kad.Router
	Mesh      Mesh
	// IsClosed reports whether the network is keyed or a team, which it may become at any time.
	IsClosed func() bool
}

// Service finds relays, can be reached through them, and on a full node is one.
type Service struct {
	wire.Env
	Config
	hasCircuits bool         // a host that the node was given may lack libp2p's relay client
	startRelay  func() error // at the first introduction, and only then
	wake        loop.Signal
	lostPeer    atomic.Bool // a full one, since stayNear last looked

	mu       sync.Mutex
	searches map[peer.ID]*search
}

// New returns a service that does nothing while the network is open.
func New(env wire.Env, cfg Config) *Service {
	sv := &Service{Env: env, Config: cfg, wake: loop.NewSignal(), searches: map[peer.ID]*search{}}
	sv.hasCircuits = slices.ContainsFunc(cfg.Host.Network().ListenAddresses(), wire.IsCircuit)
	sv.startRelay = sync.OnceValue(sv.runRelay)
	return sv
}

// IsOn reports whether the node may call, and be called, through a relay.
func (sv *Service) IsOn() bool { return sv.hasCircuits && sv.IsClosed() }

// Allows reports whether the host may dial or accept a circuit: its relay must be an admitted peer.
func (sv *Service) Allows(addr ma.Multiaddr) bool {
	text, _ := addr.ValueForProtocol(ma.P_P2P) // with none, it does not decode
	relay, err := peer.Decode(text)
	return err == nil && sv.IsOn() && sv.Transport.Connected(relay)
}
