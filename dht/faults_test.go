package dht_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/internal/test/testnet"
)

// faultyNet is a mock network that counts dials, and in which a peer can be behind a NAT or frozen.
type faultyNet struct {
	*testnet.Mock
	behindNAT, frozen sync.Map // sets of peer ids, as text
	dials             sync.Map // by the dialler's id, an *atomic.Int64 of those that failed
}

func newFaultyNet(t *testing.T) *faultyNet {
	f := &faultyNet{Mock: testnet.NewMock(t)}
	f.WrapHost = func(h host.Host) host.Host { return faultyHost{h, f} }
	return f
}

func (f *faultyNet) failedDials(by string) *atomic.Int64 {
	count, _ := f.dials.LoadOrStore(by, new(atomic.Int64))
	return count.(*atomic.Int64)
}

type faultyHost struct {
	host.Host
	net *faultyNet
}

func (h faultyHost) Connect(ctx context.Context, to peer.AddrInfo) error {
	err := errors.New("connection refused")
	if _, hidden := h.net.behindNAT.Load(to.ID.String()); !hidden || h.Network().Connectedness(to.ID) == network.Connected {
		err = h.Host.Connect(ctx, to)
	}
	if err != nil {
		h.net.failedDials(h.ID().String()).Add(1)
	}
	return err
}

func (h faultyHost) NewStream(ctx context.Context, to peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	if err := h.Connect(ctx, peer.AddrInfo{ID: to}); err != nil {
		return nil, err
	}
	return h.Host.NewStream(ctx, to, protocols...)
}

// SetStreamHandler leaves the streams that come to a frozen peer unanswered.
func (h faultyHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) {
		if _, frozen := h.net.frozen.Load(h.ID().String()); frozen {
			_, _ = io.Copy(io.Discard, s)
			_ = s.Reset()
			return
		}
		handle(s)
	})
}

func crash(machine *testnet.Machine) {
	machine.Unplug()
	machine.Stop()
}
