package node

import (
	"time"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/skill"
)

// Status is a node's state at a glance.
type Status struct {
	PeerID   string      `json:"peer_id"`
	Name     string      `json:"name"`
	Addrs    []string    `json:"addrs"`
	Peers    int         `json:"peers"` // connected
	Skills   SkillCounts `json:"skills"`
	Complete bool        `json:"complete"`
}

// SkillCounts says how many skills a node lists.
type SkillCounts struct {
	Own     int `json:"own"`
	Network int `json:"network"` // own ones included
}

// Status counts private skills only if asked to.
func (n *Node) Status(private bool) Status {
	n.replica.Expire()
	complete := n.Complete()
	own, _ := n.catalog.Find(catalog.Query{Publisher: n.idText, Private: private, Limit: 1}) // a valid query
	return Status{
		PeerID: n.idText, Name: n.Name(), Addrs: n.Addrs(), Peers: len(n.network.Peers()), Complete: complete,
		Skills: SkillCounts{Own: own.Total, Network: n.catalog.Count(private).Total},
	}
}

// Peers returns the ids of the connected nodes.
func (n *Node) Peers() []string {
	var ids []string
	for _, id := range n.network.Peers() {
		ids = append(ids, id.String())
	}
	return ids
}

// PublisherSummary is a publisher and how many skills of each type it lists.
type PublisherSummary struct {
	Publisher
	Skills map[skill.Type]int `json:"skills"`
}

// Publishers returns those that list a skill, by peer id.
func (n *Node) Publishers(private bool) []PublisherSummary {
	n.replica.Expire()
	var summaries []PublisherSummary
	for _, p := range n.catalog.Publishers(private) {
		summaries = append(summaries, PublisherSummary{presentPublisher(p.Publisher), p.ByType})
	}
	return summaries
}

// TagCount is a tag, in lower case, and how many skills have it.
type TagCount struct {
	Tag   string `json:"tag"`
	Count int    `json:"count"`
}

// Tags returns the commonest tags, at most limit of them.
func (n *Node) Tags(private bool, limit int) []TagCount {
	n.replica.Expire()
	var tags []TagCount
	for _, tag := range n.catalog.Tags(private, limit) {
		tags = append(tags, TagCount(tag))
	}
	return tags
}

// Stats are figures for monitoring. Nothing in them depends on a private skill.
type Stats struct {
	Peers      int
	Neighbours int // links that carry notices of changes
	Skills     map[skill.Type]int
	// SyncLag is how long the last change by a known publisher took to get here, by the two clocks.
	SyncLag time.Duration
	// Refusals counts what was turned away since the start, by a fixed set of reasons.
	Refusals map[string]int
}

// Stats returns the current figures.
func (n *Node) Stats() Stats {
	refusals := n.replica.Report().Refusals
	refusals["bad_peer"] = n.network.Offences()
	return Stats{
		Peers: len(n.network.Peers()), Neighbours: len(n.network.Neighbours()), Skills: n.catalog.Count(false).ByType,
		SyncLag: time.Duration(n.syncLag.Load()), Refusals: refusals,
	}
}
