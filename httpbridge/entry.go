package httpbridge

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// entry is a skill as the bridge lists it. Unexpanded, it has exactly the protocol's members.
type entry struct {
	skill.Entry
	Publisher *entryPublisher `json:"publisher,omitzero"`
	*details
}

type entryPublisher struct {
	node.Publisher
	Mirrored bool `json:"mirrored,omitzero"` // it only copied the entry
}

type details struct {
	Tags     []string      `json:"tags"`
	Edition  skill.Edition `json:"edition"`
	Link     bool          `json:"link"`
	Signed   bool          `json:"signed"`
	Mirrored bool          `json:"mirrored"`
}

// presenter turns skills into entries for one request.
type presenter struct {
	base, self string
	expand     expansion
}

func (b *bridge) presenterFor(c *call, expand expansion) presenter {
	return presenter{base: c.base.String(), self: b.node.PeerID(), expand: expand}
}

func (p presenter) entry(s node.Skill) *entry {
	e := &entry{Entry: s.Entry}
	switch {
	case e.DescriptorURL != "":
	case s.Publisher.PeerID == p.self:
		e.DescriptorURL = p.base + node.DescriptorPath(s.ID)
	default:
		e.DescriptorURL = p.base + "/peers/" + s.Publisher.PeerID + node.DescriptorPath(s.ID)
	}
	if p.expand.publisher {
		e.Publisher = &entryPublisher{inUTC(s.Publisher), s.Mirrored}
	}
	if p.expand.details {
		e.details = &details{s.Tags, s.Edition, s.Link, s.Signed, s.Mirrored}
	}
	return e
}

func inUTC(p node.Publisher) node.Publisher {
	p.RenewedAt, p.ExpiresAt = p.RenewedAt.UTC(), p.ExpiresAt.UTC()
	return p
}

// entries is an array that encodes one skill at a time, so that a long one is never in memory whole.
type entries struct {
	presenter presenter
	found     node.Result
}

func (list entries) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for s := range list.found.All() {
		if err := json.MarshalEncode(enc, list.presenter.entry(s)); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndArray)
}
