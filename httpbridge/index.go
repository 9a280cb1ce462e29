package httpbridge

import (
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

type indexBody struct {
	Protocol skill.Protocol `json:"protocol"`
	Provider skill.Provider `json:"provider"`
	Skills   entries        `json:"skills"`
}

func (b *bridge) protocol() skill.Protocol { return skill.Protocol{Version: string(b.node.Edition())} }

// getIndex passes over parameters other than type, as the static site that a node
// replaces would. They are dropped first, or each could make the node sign its index anew.
func (b *bridge) getIndex(c *call) error {
	var query string
	for pair := range strings.SplitSeq(c.r.URL.RawQuery, "&") {
		if !strings.HasPrefix(pair, "type=") {
			continue
		}
		if query != "" {
			return badParameter("type", "given once", query+"&"+pair)
		}
		query = pair
	}
	return b.sendList(c, query, b.parseIndex)
}

func (b *bridge) parseIndex(c *call, query string) (list, error) {
	s, err := parseSelection(query, "type")
	if err != nil {
		return list{}, err
	}
	s.Publisher, s.Private = b.node.PeerID(), c.grant.Private
	return list{snapshot: func(bool) (snapshot, error) { return b.snapshotIndex(c, s.Query) }}, nil
}

func (b *bridge) snapshotIndex(c *call, q node.Query) (snapshot, error) {
	found, err := b.node.Find(q)
	if err != nil {
		return snapshot{}, err
	}
	body := indexBody{
		Protocol: b.protocol(), Provider: skill.Provider{Name: b.node.Name(), URL: b.node.PublicURL()},
		Skills: entries{b.presenterFor(c, expansion{}), found},
	}
	if b.node.Edition() != skill.SignedEdition || b.node.PublicURL() == "" {
		return snapshot{write: func(w io.Writer) (bool, error) { return true, json.MarshalWrite(w, body) }}, nil
	}
	parsers := b.capacityFor(c).parsers // signing parses the whole index
	parsers <- struct{}{}
	defer parsers.give()
	index, err := json.Marshal(body)
	if err != nil {
		return snapshot{}, err
	}
	if signed, err := b.node.SignIndex(index); err == nil { // otherwise the owner's status says why
		index = signed
	}
	return snapshot{whole: index}, nil
}

func (b *bridge) getKeys(c *call) error {
	keys, err := b.node.KeyDocument()
	if err != nil {
		return err
	}
	return b.sendDocument(c, keys)
}
