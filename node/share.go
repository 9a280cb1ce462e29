package node

import (
	"context"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/replica/sharing"
)

func (n *Node) share(ctx context.Context, outbox *sharing.Outbox) {
	outbox.Run(ctx, sharing.Source{
		Network: n.network, Private: n.own.Private,
		Sharer: func() dht.Sharer { return dht.Sharer{Name: n.own.Name(), URL: n.cfg.PublicURL, TTL: n.cfg.TTL} },
	})
}

func (n *Node) shareAgain() {
	for _, outbox := range n.outboxes {
		outbox.Changed.Raise()
	}
}
