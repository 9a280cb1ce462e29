package node

import (
	"maps"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/skill"
)

// Nodes returns every node that this one knows, by peer id: itself, those that list a skill, and those that
// it is or lately was connected to. Without private, no private skill has any effect on the answer.
func (n *Node) Nodes(private bool) []Summary {
	self := Summary{PeerID: n.idText, Name: n.Name(), Presence: Connected, Skills: map[skill.Type]int{}, Light: n.Light(), Addrs: n.Addrs()}
	known := map[string]Summary{n.idText: self}
	members := n.activeMembers()
	for id, seen := range n.network.Sightings() {
		member, isMember := members[seen.Name]
		if !isMember && n.team.Gated() {
			continue
		}
		s := Summary{PeerID: id.String(), Name: seen.Name, Presence: seen.Presence, Skills: map[skill.Type]int{}, Light: seen.Light}
		s.LastHeard = seen.LastHeard.UTC()
		s.Addrs = dialable(seen.AddrInfo)
		s.Blocked = !n.takesFrom(id, member)
		if s.Name == "" || s.Blocked && !isMember { // no text of a blocked peer is passed on
			s.Name = publisher.DefaultName(id)
		}
		known[s.PeerID] = s
	}
	for _, p := range n.Publishers(private) {
		s, seen := known[p.PeerID]
		hasConnection := s.Presence == Connected || p.Presence == Connected
		if !hasConnection && p.RenewedAt.After(s.LastHeard) {
			s.LastHeard = p.RenewedAt
		}
		s.PeerID, s.Name, s.Presence, s.Skills = p.PeerID, p.Name, p.Presence, p.Skills
		if !seen {
			id, _ := peer.Decode(p.PeerID) // it was encoded from one
			s.Addrs = dialable(n.network.AddrsOf(id))
		}
		known[p.PeerID] = s
	}
	return slices.SortedFunc(maps.Values(known), func(a, b Summary) int { return strings.Compare(a.PeerID, b.PeerID) })
}

func (n *Node) activeMembers() map[string]team.Member {
	byName := map[string]team.Member{}
	for _, m := range n.team.Members() {
		if m.State == team.Active {
			byName[m.Name] = m
		}
	}
	return byName
}

// dialable returns a peer's addresses in the form of Config.Peers.
func dialable(info peer.AddrInfo) (addrs []string) {
	for _, addr := range info.Addrs {
		addrs = append(addrs, addr.String()+"/p2p/"+info.ID.String())
	}
	return addrs
}
