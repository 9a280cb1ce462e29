package relay

import (
	"context"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/dht/internal/wire"
)

// gatedHost is the host as libp2p's relay sees it: it has only admitted connections.
// The relay's own access list knows a peer only by its id, and cannot wait for a greeting to end.
type gatedHost struct {
	host.Host
	transport *wire.Transport
	life      context.Context // its end resets the streams
}

func (sv *Service) gatedHost(life context.Context) gatedHost {
	return gatedHost{Host: sv.Host, transport: sv.Transport, life: life}
}

func (h gatedHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(raw network.Stream) {
		if err := h.transport.Await(h.life, raw.Conn()); err != nil {
			_ = raw.Reset()
			return
		}
		handle(h.hold(raw))
	})
}

func (h gatedHost) NewStream(ctx context.Context, to peer.ID, ids ...protocol.ID) (network.Stream, error) {
	raw, err := h.transport.NewDirectStream(ctx, to, ids[0]) // the relay has one version of each
	if err != nil {
		return nil, err
	}
	return h.hold(raw), nil
}

// hold keeps a stream's connection from being trimmed as idle, which would end the calls that it carries.
func (h gatedHost) hold(raw network.Stream) network.Stream {
	id, tag := raw.Conn().RemotePeer(), "skillnode-circuit-"+raw.ID()
	h.transport.Protect(id, tag)
	cancelReset := wire.ResetWhenDone(h.life, raw)
	return heldStream{Stream: raw, release: func() {
		cancelReset()
		h.transport.Unprotect(id, tag)
	}}
}

type heldStream struct {
	network.Stream
	release func()
}

func (s heldStream) Close() error {
	defer s.release()
	return s.Stream.Close()
}

func (s heldStream) Reset() error {
	defer s.release()
	return s.Stream.Reset()
}
