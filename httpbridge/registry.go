package httpbridge

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

type registryBody struct {
	Protocol    skill.Protocol `json:"protocol"`
	Skills      entries        `json:"skills"`
	Descriptors *descriptors   `json:"descriptors,omitzero"`
	Total       int            `json:"total"`
	Complete    *bool          `json:"complete"` // after Descriptors, whose encoding may clear it
	NextCursor  string         `json:"next_cursor,omitempty"`
}

func (b *bridge) getRegistry(c *call) error { return b.sendList(c, c.r.URL.RawQuery, b.parseRegistry) }

func (b *bridge) parseRegistry(c *call, query string) (list, error) {
	s, err := parseSelection(query, "type", "id", "q", "tag", "publisher", "verified", "limit", "cursor", "expand")
	s.Private = c.grant.Private
	return list{
		renewals: s.expand.publisher,
		snapshot: func(complete bool) (snapshot, error) { return b.snapshotRegistry(c, s, complete) },
	}, err
}

func (b *bridge) snapshotRegistry(c *call, s selection, complete bool) (snapshot, error) {
	found, err := b.node.Find(s.Query)
	write := func(w io.Writer) (lasting bool, err error) {
		held := descriptors{bridge: b, call: c, found: found, complete: complete, lasting: true}
		body := registryBody{
			Protocol: b.protocol(), Skills: entries{b.presenterFor(c, s.expand), found},
			Total: found.Total, Complete: &held.complete, NextCursor: found.NextCursor,
		}
		if c.offersSigned {
			body.Descriptors = &held
		}
		err = json.MarshalWrite(w, body)
		return held.lasting, err
	}
	return snapshot{write: write, live: c.offersSigned}, err
}

// descriptors is the array that a client of edition 1.0 reads. Encoding it finds out whether one is missing.
type descriptors struct {
	bridge *bridge
	call   *call
	found  node.Result

	complete, lasting bool
}

func (d *descriptors) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for s := range d.found.All() {
		if s.Edition != skill.SignedEdition || s.Link || !d.bridge.mayRead(d.call, s) {
			continue
		}
		if held := d.bridge.node.HeldDescriptorJSON(s); held == nil {
			d.complete, d.lasting = false, false // no revision marks its arrival
		} else if err := enc.WriteValue(held); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndArray)
}
