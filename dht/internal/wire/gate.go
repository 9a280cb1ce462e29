package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

var (
	// ErrNotAdmitted marks a connection that either end's gate has refused.
	ErrNotAdmitted = errors.New("not admitted")
	// ErrNoMember is ErrNotAdmitted for a peer that is not worth calling again.
	ErrNoMember = fmt.Errorf("%w: it is no member of this node's team", ErrNotAdmitted)
)

// Gate says which connections count. To the rest of the network, one that it has not admitted does not exist.
type Gate interface {
	// Opened comes before the watchers hear of a connection, and Closed after.
	Opened(network.Conn)
	Closed(network.Conn)
	// Admits never blocks.
	Admits(network.Conn) bool
	// Await returns once a connection may carry a stream, or says why it may not.
	Await(context.Context, network.Conn) error
	// Dial calls connect, unless that is no use, and returns once a connection to the peer is admitted.
	Dial(ctx context.Context, to peer.ID, connect func() error) error
	// Name returns the name that the peer at the other end has proved, or "".
	Name(network.Conn) string
}

// noGate admits every connection.
type noGate struct{}

func (noGate) Opened(network.Conn)                                           {}
func (noGate) Closed(network.Conn)                                           {}
func (noGate) Admits(network.Conn) bool                                      { return true }
func (noGate) Await(context.Context, network.Conn) error                     { return nil }
func (noGate) Dial(_ context.Context, _ peer.ID, connect func() error) error { return connect() }
func (noGate) Name(network.Conn) string                                      { return "" }

// SetGate must precede Start.
func (t *Transport) SetGate(g Gate) { t.gate = g }

type watcher struct{ opened, closed func(network.Conn) }

// Watch reports each direct connection that is admitted, and its end, until Stop.
func (t *Transport) Watch(opened, closed func(network.Conn)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, watcher{opened: opened, closed: closed})
}

func (t *Transport) allWatchers() []watcher {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.watchers
}

func (t *Transport) connected(_ network.Network, c network.Conn) {
	t.gate.Opened(c)
	if t.gate.Admits(c) {
		t.NoteAdmitted(c)
	}
}

// NoteAdmitted is for the gate to call, when it admits a connection after it was opened.
func (t *Transport) NoteAdmitted(c network.Conn) {
	if IsRelayed(c) {
		return
	}
	for _, w := range t.allWatchers() {
		w.opened(c)
	}
}

func (t *Transport) disconnected(_ network.Network, c network.Conn) {
	if t.counts(c) {
		for _, w := range t.allWatchers() {
			w.closed(c)
		}
	}
	t.gate.Closed(c)
}

// Await returns once a connection may carry a stream, or says why it may not.
func (t *Transport) Await(ctx context.Context, c network.Conn) error { return t.gate.Await(ctx, c) }

// counts reports whether a connection is admitted and direct.
func (t *Transport) counts(c network.Conn) bool { return t.gate.Admits(c) && !IsRelayed(c) }

// Connected reports whether the host has a direct connection to the peer.
func (t *Transport) Connected(id peer.ID) bool {
	net := t.host.Network()
	return net.Connectedness(id) == network.Connected && slices.ContainsFunc(net.ConnsToPeer(id), t.counts)
}

// Conns returns the direct connections to a peer.
func (t *Transport) Conns(id peer.ID) []network.Conn {
	return slices.DeleteFunc(slices.Clone(t.host.Network().ConnsToPeer(id)), func(c network.Conn) bool { return !t.counts(c) })
}

// Peers returns every peer that is Connected, whatever it is.
func (t *Transport) Peers() []peer.ID { return slices.DeleteFunc(t.host.Network().Peers(), t.Away) }
