package testnet

import (
	"context"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// StreamTap sees the bytes of one stream, as its user does.
type StreamTap struct{ Read, Wrote func([]byte) }

// Tap returns a host that asks for a StreamTap for each stream that its user opens or accepts.
func Tap(h host.Host, tapFor func(network.Stream) StreamTap) host.Host { return tappedHost{h, tapFor} }

type tappedHost struct {
	host.Host
	tapFor func(network.Stream) StreamTap
}

func (h tappedHost) NewStream(ctx context.Context, to peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	s, err := h.Host.NewStream(ctx, to, protocols...)
	if err != nil {
		return nil, err
	}
	return tappedStream{s, h.tapFor(s)}, nil
}

func (h tappedHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) { handle(tappedStream{s, h.tapFor(s)}) })
}

type tappedStream struct {
	network.Stream
	tap StreamTap
}

func (s tappedStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	s.tap.Read(p[:n])
	return n, err
}

func (s tappedStream) Write(p []byte) (int, error) {
	n, err := s.Stream.Write(p)
	s.tap.Wrote(p[:n])
	return n, err
}
