package httpbridge

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// These bound /network to what a page can show.
const (
	maxListedPeers      = 200
	maxListedPublishers = 500
	maxListedTags       = 100
)

type statusBody struct {
	node.Status
	Version  string         `json:"version,omitempty"`
	Problems []node.Problem `json:"problems,omitzero"`
}

func (b *bridge) getStatus(c *call) error {
	body := statusBody{Status: b.node.Status(c.grant.Private), Version: b.opts.Version}
	if c.grant.Owner {
		body.Problems = append([]node.Problem{}, b.node.Problems()...) // present even when empty
	}
	return b.sendJSON(c, http.StatusOK, body)
}

type networkBody struct {
	Status          statusBody              `json:"status"`
	Peers           []string                `json:"peers"`
	Types           map[skill.Type]int      `json:"types"` // of all publishers, listed here or not
	Publishers      []node.PublisherSummary `json:"publishers"`
	PublishersTotal int                     `json:"publishers_total"`
	Tags            []node.TagCount         `json:"tags"`
	NetworkKey      bool                    `json:"network_key"` // needed to join
}

func (b *bridge) getNetwork(c *call) error {
	body, err := b.surveyNetwork(c)
	if err != nil {
		return err
	}
	return b.send(c, b.newAnswer(body, etagOfBytes(body), acceptsGzip(c.r.Header)))
}

func (b *bridge) surveyNetwork(c *call) ([]byte, error) {
	workers := b.capacityFor(c).workers
	if !workers.take(c.r.Context()) {
		return nil, errBusy("queries")
	}
	defer workers.give()

	peers := b.node.Peers()
	slices.Sort(peers)
	peers = peers[:min(len(peers), maxListedPeers)]
	publishers := b.node.Publishers(c.grant.Private)
	types := map[skill.Type]int{}
	for _, p := range publishers {
		for capability, count := range p.Skills {
			types[capability] += count
		}
	}
	return json.Marshal(networkBody{
		Status: statusBody{Status: b.node.Status(c.grant.Private), Version: b.opts.Version},
		Peers:  peers, Types: types, Publishers: nearestAndLargest(publishers, b.node.PeerID(), peers), PublishersTotal: len(publishers),
		Tags: b.node.Tags(c.grant.Private, maxListedTags), NetworkKey: b.node.HasNetworkKey(),
	}, json.Deterministic(true))
}

// nearestAndLargest puts the node first, then its peers, then the rest, each by their number of skills.
func nearestAndLargest(all []node.PublisherSummary, self string, peers []string) []node.PublisherSummary {
	nearness, size := map[string]int{self: 2}, make(map[string]int, len(all))
	for _, id := range peers {
		nearness[id] = 1
	}
	for i, p := range all {
		all[i].Publisher = inUTC(p.Publisher)
		for _, count := range p.Skills {
			size[p.PeerID] += count
		}
	}
	slices.SortFunc(all, func(a, b node.PublisherSummary) int {
		return cmp.Or(nearness[b.PeerID]-nearness[a.PeerID], size[b.PeerID]-size[a.PeerID], cmp.Compare(a.PeerID, b.PeerID))
	})
	return all[:min(len(all), maxListedPublishers)]
}

func (b *bridge) getHealth(c *call) error {
	return b.sendJSON(c, http.StatusOK, map[string]string{"status": "ok"})
}

func (b *bridge) getReadiness(c *call) error {
	if !b.node.Ready() {
		return refusalf(http.StatusServiceUnavailable, "the node has not yet synced with a peer; skillnode status says why").because("not_ready")
	}
	return b.getHealth(c)
}
