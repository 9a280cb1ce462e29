package node

import (
	"context"

	"github.com/skillnode/skillnode/node/call"
)

// CallUnlisted sends a call whatever the node lists, as a peer that was built otherwise could.
func (n *Node) CallUnlisted(ctx context.Context, publisher, id string, req call.Request) error {
	if _, failure := n.network.Call(ctx, idOf(publisher), id, req); failure != nil {
		return failure
	}
	return nil
}
