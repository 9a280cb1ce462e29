package relay

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"

	"github.com/skillnode/skillnode/dht/internal/wire"
)

const (
	// A peer has reserveTime to make a reservation, and so its relay a little longer to say whether it has.
	reserveTime   = 3 * time.Second
	introduceTime = reserveTime + 2*time.Second
	// introduceCost limits a peer to about 250 introductions a second.
	introduceCost = 64 << 10

	// A reservation is needed only for a moment, but its holder refuses one that its own clock says has expired.
	reservationLife = time.Hour
	// maxReservations is one for each connection that a host may have, since an office behind a NAT is one address.
	maxReservations = 768
	// maxCircuitsPerPeer counts those from it and to it. The host's limit on the relay's streams allows 256 in all.
	maxCircuitsPerPeer = 64
	// bufferSize is the most that is passed on in one write. Each circuit has two buffers.
	bufferSize = 32 << 10
)

// ServeIntroduce has a connected peer make a reservation here, and says whether it has. It dials nobody.
func (sv *Service) ServeIntroduce(s *wire.Stream, to peer.ID) error {
	if !sv.IsClosed() || !sv.Transport.Connected(to) {
		return s.Send(false)
	}
	if err := s.Charge(introduceCost); err != nil {
		return err
	}
	if err := sv.startRelay(); err != nil {
		return err
	}
	err := sv.request(s.Context(), to, wire.Request{Op: wire.OpReserve}, reserveTime)
	return s.Send(err == nil)
}

// ServeReserve makes a reservation at the relay that asks, and says whether it has.
func (sv *Service) ServeReserve(s *wire.Stream) error {
	if !sv.IsOn() {
		return s.Send(false)
	}
	_, err := client.Reserve(s.Context(), sv.gatedHost(s.Context()), peer.AddrInfo{ID: s.Peer})
	return s.Send(err == nil)
}

// request returns wire.ErrDeclined if the peer answers no.
func (sv *Service) request(ctx context.Context, to peer.ID, req wire.Request, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return sv.Transport.Exchange(ctx, to, req, (*wire.Stream).ReceiveConsent)
}

// runRelay runs libp2p's relay until the node stops, with no limit on a circuit's time or bytes.
func (sv *Service) runRelay() error {
	relay, err := circuit.New(sv.gatedHost(sv.Tasks.Context()), circuit.WithResources(circuit.Resources{
		ReservationTTL: reservationLife, MaxCircuits: maxCircuitsPerPeer, BufferSize: bufferSize,
		MaxReservations: maxReservations, MaxReservationsPerIP: maxReservations, MaxReservationsPerASN: maxReservations,
	}))
	if err != nil {
		return err
	}
	running := sv.Tasks.Go(func(ctx context.Context) {
		<-ctx.Done()
		_ = relay.Close() // its error is always nil
	})
	if !running {
		return errors.Join(context.Canceled, relay.Close())
	}
	return nil
}
