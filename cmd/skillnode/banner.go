package main

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
)

const lightRole = "light: it asks full nodes, and cannot be joined"

// banner is what serve prints once it is up.
type banner struct {
	Bridge    string       `json:"bridge"`
	PeerID    string       `json:"peer_id"`
	Addrs     []string     `json:"addrs"` // the best for another host first
	PublicURL string       `json:"public_url,omitempty"`
	Readers   view.Readers `json:"readers"`

	skills              int
	light, outOfTeam    bool
	dataDir, networkKey string
}

func (b banner) lines() []string {
	lines := []string{"Bridge:   " + b.Bridge}
	if b.PublicURL != "" {
		lines = append(lines, "Public:   "+b.PublicURL)
	}
	lines = append(lines, "Peer id:  "+b.PeerID, fmt.Sprintf("Skills:   %d of its own", b.skills))
	asPeer, overHTTP := whoReads(b.Readers)
	lines = append(lines, "Readers:  "+asPeer, "          "+overHTTP)
	if b.outOfTeam {
		return append(lines, "", "It is out of its team, and `skillnode status` says why.")
	}
	if b.light {
		return append(lines, "Role:     "+lightRole)
	}
	addrs := b.Addrs
	if len(addrs) == 0 {
		return append(lines, "", "It has no address that others can join; see --listen.")
	}
	if b.Readers.Peers == node.TeamMembers {
		return append(lines, "Address:  "+addrs[0], "", "It is in a team. On its founder, `skillnode invite NAME` lets another host join.")
	}
	if far := addrs[0]; reach(far) > reachLoopback {
		lines = append(lines, "", "Join it from another host:", "  "+b.join(far))
	} else if b.Readers.Peers == node.ThisHost {
		lines = append(lines, "", "To let other hosts join, run `skillnode invite NAME`; or add --network-key FILE, or --open for anyone.")
	} else {
		lines = append(lines, "", "It listens on loopback only, so no other host can join; see --listen.")
	}
	near := addrs[max(0, slices.IndexFunc(addrs, func(addr string) bool { return reach(addr) == reachLoopback }))]
	// A second node is no more exposed than the first.
	listen := "/ip4/0.0.0.0/tcp/0"
	if reach(addrs[0]) == reachLoopback {
		listen = "/ip4/127.0.0.1/tcp/0"
	}
	second := fmt.Sprintf("%s --data %s --http 127.0.0.1:0 --listen %s", b.join(near), shellWord(b.dataDir+"-2"), listen)
	return append(lines, "", "Join it from this host:", "  "+second)
}

var (
	peerReaders = map[node.Audience]string{
		node.ThisHost:    "only this host's nodes, and any network that they join",
		node.KeyHolders:  "whoever has the network key",
		node.TeamMembers: "the members of its team",
		node.Anyone:      "anyone who can reach it, or another node of its network",
	}
	httpReaders = map[node.Audience]string{
		node.ThisHost:     "only this host",
		node.TokenHolders: "whoever has a token",
		node.Anyone:       "anyone who can reach the bridge",
	}
)

// whoReads says who can read the skills that are not private.
func whoReads(r view.Readers) (asPeer, overHTTP string) {
	return "as a peer, " + peerReaders[r.Peers], "over HTTP, " + cmp.Or(httpReaders[r.HTTP], "whomever its program lets")
}

func (b banner) join(addr string) string {
	command := "skillnode serve --peer " + addr
	if b.networkKey != "" {
		command += " --network-key " + shellWord(b.networkKey)
	}
	return command
}

const (
	reachLoopback = iota
	reachPrivate
	reachPublic
)

// reach says from how far an address can be dialled.
func reach(addr string) int {
	parsed, err := ma.NewMultiaddr(addr)
	switch {
	case err != nil || manet.IsIPLoopback(parsed):
		return reachLoopback
	case manet.IsPublicAddr(parsed):
		return reachPublic
	}
	return reachPrivate
}

// byReach puts first the address most likely to work from another host: firewalls
// and older networks favour IPv4 and TCP.
func byReach(addrs []string) []string {
	rank := func(addr string) int {
		rank := reach(addr)
		if rank > reachLoopback && !strings.HasPrefix(addr, "/ip6/") {
			rank += reachPublic
		}
		rank *= 4
		if strings.Contains(addr, "/tcp/") {
			rank += 2
		}
		if !strings.HasPrefix(addr, "/ip6/") {
			rank++
		}
		return rank
	}
	return slices.SortedStableFunc(slices.Values(addrs), func(a, b string) int { return cmp.Compare(rank(b), rank(a)) })
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes s for the user to paste into a shell.
func shellWord(s string) string {
	switch {
	case plainWord.MatchString(s):
		return s
	case runtime.GOOS == "windows":
		return `"` + s + `"`
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
