package httpbridge

import (
	"cmp"
	"context"
	"io"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// These bound /network to what a page can show.
const (
	maxListedPeers = 200
	maxListedNodes = 500
	maxListedTags  = 100
)

// network is never reused, since peers come and go with no change of revision.
func (m monitor) network(_ context.Context, r *view.NodeReader, req view.Request) (view.Document, error) {
	if err := door.Of(m.node).NeedNetwork("it cannot count its nodes, skills or tags; ask a full node for that"); err != nil {
		return view.Document{}, err
	}
	query, _ := url.ParseQuery(req.Query) // the route passes over what it does not know
	write := func(_ context.Context, w io.Writer) (bool, error) {
		return false, json.MarshalWrite(w, m.survey(r, query.Get("nodes") == "all"), json.Deterministic(true))
	}
	return view.Document{Write: write, NeverStream: true}, nil
}

func (m monitor) survey(r *view.NodeReader, allNodes bool) view.Network {
	private, peers := r.SeesPrivate(), m.node.Peers()
	slices.Sort(peers)
	publishers, nodes := m.node.Publishers(private), m.node.Nodes(private)
	body := view.Network{
		Status: view.Status{Status: m.node.Status(private), Version: m.version},
		Peers:  peers[:min(len(peers), maxListedPeers)], Types: map[skill.Type]int{}, PublishersTotal: len(publishers), NodesTotal: len(nodes),
		Tags: m.node.Tags(private, maxListedTags), NetworkKey: door.Of(m.node).HasNetworkKey(),
	}
	for i, s := range nodes {
		for capability, count := range s.Skills {
			body.Types[capability] += count
		}
		if !r.IsOwner() {
			nodes[i].Addrs, nodes[i].Blocked = nil, false
		}
	}
	order := nearestAndLargest(nodes, m.node.PeerID(), peers)
	slices.SortFunc(publishers, func(a, b node.PublisherSummary) int { return order(a.PeerID, b.PeerID) })
	slices.SortFunc(nodes, func(a, b node.Summary) int { return order(a.PeerID, b.PeerID) })
	if !allNodes {
		nodes = nodes[:min(len(nodes), maxListedNodes)]
	}
	body.Publishers, body.Nodes = publishers[:min(len(publishers), maxListedNodes)], nodes
	return body
}

// nearestAndLargest orders peer ids: the node first, then its peers, then the rest, each by their number of skills.
func nearestAndLargest(nodes []node.Summary, self string, peers []string) func(a, b string) int {
	nearness, size := map[string]int{self: 2}, make(map[string]int, len(nodes))
	for _, id := range peers {
		nearness[id] = 1
	}
	for _, s := range nodes {
		size[s.PeerID] = s.Total()
	}
	return func(a, b string) int { return cmp.Or(nearness[b]-nearness[a], size[b]-size[a], cmp.Compare(a, b)) }
}
