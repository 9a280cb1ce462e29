package node

import (
	"cmp"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/tree"
)

// answer is a full node's reply to a light one: from the public view, and by words alone.
func (n *Node) answer(asked dht.Query) (Result, error) {
	q := Query{Type: asked.Type, ID: asked.ID, Text: asked.Text, Tag: asked.Tag, Limit: asked.Limit}
	q.Publisher = cmp.Or(asked.Member, asked.Publisher.String())
	last := catalog.Key{ID: asked.AfterID, Publisher: asked.AfterPublisher.String()}
	q.Cursor = catalog.Position{Shown: asked.Offset, Last: last}.Cursor(q)
	return n.findWhere(q, n.publisherTest(asked), nil)
}

// publisherTest applies the asker's lists. It is nil if they leave nothing out, since a test makes the catalog count one by one.
func (n *Node) publisherTest(asked dht.Query) catalog.Test {
	wanted := map[string]bool{}
	for _, id := range asked.Only {
		wanted[id.String()] = true
	}
	for _, id := range asked.Except {
		if t := n.replica.Tree(id); t != nil && len(t.Pages) > 0 {
			wanted[id.String()] = false
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return func(publisher string, _ *tree.Record) bool {
		isWanted, named := wanted[publisher]
		return isWanted || !named && len(asked.Only) == 0
	}
}
