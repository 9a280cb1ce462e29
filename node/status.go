package node

import (
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// Status is a node's state at a glance.
type Status struct {
	PeerID   string      `json:"peer_id"`
	Name     string      `json:"name"`
	Light    bool        `json:"light,omitzero"`
	Addrs    []string    `json:"addrs"`
	Peers    int         `json:"peers"` // connected
	Skills   SkillCounts `json:"skills"`
	Complete bool        `json:"complete"`
	// Incomplete has the reasons why Complete is false. They name no skill.
	Incomplete []Problem `json:"incomplete,omitempty"`
	// Embeddings is zero without Config.Embeddings.
	Embeddings EmbeddingsStatus `json:"embeddings,omitzero"`
}

// EmbeddingsStatus says how search by meaning is doing.
type EmbeddingsStatus struct {
	Model string `json:"model"`
	// Working is false while the API is slow, down or wrong, or has yet to answer. Search then goes by words.
	Working  bool `json:"working"`
	Embedded int  `json:"embedded"`
	Total    int  `json:"total"` // distinct texts, which copies of a skill share
}

// SkillCounts says how many skills a node lists.
type SkillCounts struct {
	Own     int `json:"own"`
	Network int `json:"network"` // own ones included
}

// Status counts private skills only if asked to.
func (n *Node) Status(private bool) Status {
	reasons := n.finder.incomplete()
	own, _ := n.read().Find(Query{Publisher: n.idText, Private: private, Limit: 1}) // a valid query
	all, _ := n.read().Find(Query{Private: private, Limit: 1})
	status := Status{
		PeerID: n.idText, Name: n.Name(), Light: n.Light(), Addrs: n.Addrs(), Peers: len(n.network.Peers()),
		Complete: len(reasons) == 0, Incomplete: reasons,
		Skills: SkillCounts{Own: own.Total, Network: all.Total},
	}
	if n.meanings != nil {
		status.Embeddings = EmbeddingsStatus(n.meanings.Status(private))
	}
	return status
}

// Sources says how each source of the node's own skills is doing. Like Problems, it is for the owner alone.
func (n *Node) Sources() []source.Status { return n.own.Sources() }

// Peers returns the ids of the connected full nodes.
func (n *Node) Peers() []string { return idTexts(n.network.Peers()) }

func idTexts(ids []peer.ID) (texts []string) {
	for _, id := range ids {
		texts = append(texts, id.String())
	}
	return texts
}

// Publishers returns those that list a skill, by peer id.
func (n *Node) Publishers(private bool) []PublisherSummary {
	return n.read().Publishers(private)
}

// Tags returns the commonest tags, at most limit of them.
func (n *Node) Tags(private bool, limit int) []TagCount {
	return n.read().Tags(private, limit)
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
	refusals := n.replica.Refusals()
	refusals["bad_peer"] = n.network.Offences()
	return Stats{
		Peers: len(n.network.Peers()), Neighbours: len(n.network.Neighbours()), Skills: n.read().Count(false),
		SyncLag: time.Duration(n.writer.syncLag.Load()), Refusals: refusals,
	}
}
