package dht

import (
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

const (
	// A node remembers the last maxDeparted peers whose connections ended, for departedLife.
	maxDeparted  = 1024
	departedLife = 24 * time.Hour

	// agentPrefix starts a node's libp2p agent string. The name that its operator gave it follows.
	agentPrefix = "skillnode "
)

// Sighting is what a node has seen for itself of a peer. No check that a caller asks for
// changes it, since a caller may ask on account of a private skill.
type Sighting struct {
	peer.AddrInfo
	Name     string // empty unless its operator gave it one
	Presence listing.Presence
	LeftAt   time.Time // when its last connection ended; zero while it has one
}

// Sightings returns the peers that are connected, and those that were lately.
func (n *Network) Sightings() map[peer.ID]Sighting {
	found := map[peer.ID]Sighting{}
	for _, s := range n.presence.departed.Values() {
		if n.transport.saidGoodbye(s.ID) {
			s.Presence = listing.Stopped
		}
		if n.now().Sub(s.LeftAt) < departedLife {
			found[s.ID] = s
		}
	}
	for _, id := range n.transport.host.Network().Peers() {
		if n.transport.speaks(id, SyncProtocol) { // light nodes too
			found[id] = n.presence.sight(id)
		}
	}
	return found
}

// AddrsOf returns some of the addresses that the node has for a peer.
func (n *Network) AddrsOf(id peer.ID) peer.AddrInfo { return n.transport.addrsOf(id) }

func (t *transport) addrsOf(id peer.ID) peer.AddrInfo {
	addrs := t.host.Peerstore().Addrs(id)
	slices.SortFunc(addrs, ma.Multiaddr.Compare)
	return peer.AddrInfo{ID: id, Addrs: slices.Clone(atMost(maxContactAddrs, addrs))}
}

// sight describes a peer that is connected.
func (p *presence) sight(id peer.ID) Sighting {
	s := Sighting{AddrInfo: p.transport.addrsOf(id), Presence: listing.Connected}
	stored, _ := p.transport.host.Peerstore().Get(id, "AgentVersion") // absent until the peer has identified itself
	agent, _ := stored.(string)
	if name, ok := strings.CutPrefix(agent, agentPrefix); ok && len(name) <= tree.MaxNameSize {
		s.Name = strings.ToValidUTF8(name, "")
	}
	return s
}

// noteDeparture takes the end of a connection. What the peer said of itself is copied, because libp2p soon forgets it.
func (p *presence) noteDeparture(id peer.ID) {
	s := p.sight(id)
	// A node that stops takes the protocol back first. A command that only asks has neither it nor a name.
	isNode := p.transport.speaks(id, SyncProtocol) || p.transport.saidGoodbye(id) || s.Name != ""
	if isNode && p.transport.away(id) {
		s.Presence, s.LeftAt = listing.Unknown, p.now()
		p.departed.Add(id, s)
	}
}

// confirmDeparture is for a lost neighbour that has not returned.
func (p *presence) confirmDeparture(id peer.ID) {
	if s, ok := p.departed.Peek(id); ok {
		s.Presence = listing.Unreachable
		p.departed.Add(id, s)
	}
}
