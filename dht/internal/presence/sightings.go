package presence

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/node/listing"
)

const (
	// A node remembers the last maxDeparted peers whose connections ended, for departedLife.
	maxDeparted  = 1024
	departedLife = 24 * time.Hour
	// Light nodes come and go, as CI jobs do, so they are forgotten sooner.
	departedLightLife = 5 * time.Minute

	maxAddrs = 8

	// libp2p ends a connection over which nothing has come for this long, not even the answer to a keep-alive.
	yamuxSilence = 40 * time.Second
	quicSilence  = 30 * time.Second
)

// Sighting is what a node has seen for itself of a peer. No check that a caller asks for
// changes it, since a caller may ask on account of a private skill.
type Sighting struct {
	peer.AddrInfo
	Name      string // its member's, or else the one that its operator gave it, if any
	Light     bool
	Presence  listing.Presence
	LastHeard time.Time // over its last connection; zero while it has one
}

// Sightings returns the peers that are connected, and those that were lately.
func (p *Tracker) Sightings() map[peer.ID]Sighting {
	found := map[peer.ID]Sighting{}
	for _, s := range p.departed.Values() {
		if p.transport.SaidGoodbye(s.ID) {
			s.Presence = listing.Stopped
		}
		if away := p.Now().Sub(s.LastHeard); away < departedLightLife || !s.Light && away < departedLife {
			found[s.ID] = s
		}
	}
	for _, id := range p.transport.Peers() {
		if conns := p.transport.Conns(id); len(conns) > 0 && p.transport.Speaks(id, wire.Protocol) { // light nodes too
			found[id] = p.sight(conns[0])
		}
	}
	return found
}

// AddrsOf returns some of the addresses that the node has for a peer.
func (p *Tracker) AddrsOf(id peer.ID) peer.AddrInfo {
	return peer.AddrInfo{ID: id, Addrs: slices.Clone(xslices.AtMost(maxAddrs, p.transport.Addrs(id)))}
}

// sight describes a peer that is connected.
func (p *Tracker) sight(c network.Conn) Sighting {
	id := c.RemotePeer()
	return Sighting{AddrInfo: p.AddrsOf(id), Name: p.transport.Name(c), Light: p.transport.IsLight(id), Presence: listing.Connected}
}

// ForgetDeparted drops the sightings of the peers that have left, and that test selects.
func (p *Tracker) ForgetDeparted(test func(Sighting) bool) {
	for _, s := range p.departed.Values() {
		if test(s) {
			p.departed.Remove(s.ID)
		}
	}
}

// noteDeparture takes the end of a connection. What the peer said of itself is copied, because libp2p soon forgets it.
func (p *Tracker) noteDeparture(c network.Conn) {
	id, s := c.RemotePeer(), p.sight(c)
	// A node that stops takes the protocol back first. A command that only asks has neither it nor a name of its own.
	isNode := p.transport.Speaks(id, wire.Protocol) || p.transport.WasLinked(id) || s.Light || p.transport.GivenName(id) != ""
	if isNode && p.transport.Away(id) {
		s.Presence = listing.Unknown
		s.LastHeard = p.Now().Add(-silenceBeforeEnd(c))
		p.departed.Add(id, s)
	}
}

// silenceBeforeEnd returns how long a connection that has ended was silent, as that to a frozen or unplugged peer is.
func silenceBeforeEnd(c network.Conn) time.Duration {
	switch state := c.ConnState(); {
	case state.StreamMultiplexer == yamux.ID && timedOut(c):
		return yamuxSilence
	case state.Transport == "quic-v1" && timedOut(c):
		return quicSilence
	}
	return 0
}

// timedOut tries to use a connection that has ended, since libp2p gives the cause in no other way.
func timedOut(c network.Conn) bool {
	_, err := c.NewStream(network.WithAllowLimitedConn(context.Background(), "it has ended"))
	cause, isNetError := errors.AsType[net.Error](err)
	return isNetError && cause.Timeout()
}

// confirmDeparture marks the sighting of a lost neighbour that has not returned.
func (p *Tracker) confirmDeparture(id peer.ID) {
	if s, ok := p.departed.Peek(id); ok {
		s.Presence = listing.Unreachable
		p.departed.Add(id, s)
	}
}
