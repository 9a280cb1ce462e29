package httpbridge

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// These bound /network to what a page can show.
const (
	maxListedPeers      = 200
	maxListedPublishers = 500
	maxListedTags       = 100
)

// monitor answers the routes that say how the node is doing.
type monitor struct {
	node    *node.Node
	version string
	views   []disputer
}

// A disputer is a view that leaves out the names over which publishers differ.
type disputer interface {
	Disputes(context.Context, *view.NodeReader) []node.Problem
}

// disputeWait keeps a status quick. What a view has yet to fetch by then shows in a later one.
const disputeWait = 500 * time.Millisecond

func (m monitor) getStatus(c *call) error {
	body := view.Status{Status: m.node.Status(c.grant.Private), Version: m.version}
	if c.grant.Owner {
		body.Problems = append([]node.Problem{}, m.node.Problems()...) // present even when empty
		body.Sources = m.node.Sources()
		body.Notes = m.node.Notes()
		for _, v := range m.views {
			ctx, cancel := context.WithTimeout(c.r.Context(), disputeWait)
			body.Notes = slices.Concat(body.Notes, v.Disputes(ctx, c.reader()))
			cancel()
		}
	}
	return c.sendJSON(http.StatusOK, body)
}

func (m monitor) getHealth(c *call) error {
	return c.sendJSON(http.StatusOK, map[string]string{"status": "ok"})
}

func (m monitor) getReadiness(c *call) error {
	if !m.node.Ready() {
		return view.Errorf(http.StatusServiceUnavailable, "the node has not yet synced with a peer; skillnode status says why").Because("not_ready")
	}
	return m.getHealth(c)
}

func getPresence(c *call) error {
	presence, err := c.reader().Check(c.r.Context(), c.Vars["peer"])
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, view.Presence{Presence: presence})
}

type networkBody struct {
	Status          view.Status             `json:"status"`
	Peers           []string                `json:"peers"`
	Types           map[skill.Type]int      `json:"types"` // of all publishers, listed here or not
	Publishers      []node.PublisherSummary `json:"publishers"`
	PublishersTotal int                     `json:"publishers_total"`
	Tags            []node.TagCount         `json:"tags"`
	NetworkKey      bool                    `json:"network_key"` // needed to join
}

// network is never reused, since peers come and go with no change of revision.
func (m monitor) network(_ context.Context, r *view.NodeReader, _ view.Request) (view.Document, error) {
	write := func(_ context.Context, w io.Writer) (bool, error) {
		return false, json.MarshalWrite(w, m.survey(r.SeesPrivate()), json.Deterministic(true))
	}
	return view.Document{Write: write, NeverStream: true}, nil
}

func (m monitor) survey(private bool) networkBody {
	peers := m.node.Peers()
	slices.Sort(peers)
	peers = peers[:min(len(peers), maxListedPeers)]
	publishers := m.node.Publishers(private)
	types := map[skill.Type]int{}
	for _, p := range publishers {
		for capability, count := range p.Skills {
			types[capability] += count
		}
	}
	return networkBody{
		Status: view.Status{Status: m.node.Status(private), Version: m.version},
		Peers:  peers, Types: types, Publishers: nearestAndLargest(publishers, m.node.PeerID(), peers), PublishersTotal: len(publishers),
		Tags: m.node.Tags(private, maxListedTags), NetworkKey: m.node.HasNetworkKey(),
	}
}

// nearestAndLargest puts the node first, then its peers, then the rest, each by their number of skills.
func nearestAndLargest(all []node.PublisherSummary, self string, peers []string) []node.PublisherSummary {
	nearness, size := map[string]int{self: 2}, make(map[string]int, len(all))
	for _, id := range peers {
		nearness[id] = 1
	}
	for _, p := range all {
		for _, count := range p.Skills {
			size[p.PeerID] += count
		}
	}
	slices.SortFunc(all, func(a, b node.PublisherSummary) int {
		return cmp.Or(nearness[b.PeerID]-nearness[a.PeerID], size[b.PeerID]-size[a.PeerID], cmp.Compare(a.PeerID, b.PeerID))
	})
	return all[:min(len(all), maxListedPublishers)]
}
