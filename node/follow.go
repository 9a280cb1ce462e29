package node

import (
	"context"
	"crypto/ed25519"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// follow carries a change in the replica to everything that depends on it. Either tree may be nil.
func (n *Node) follow(publisher peer.ID, before, after *tree.Tree) {
	n.network.Announce(before, after)
	if publisher == n.id {
		n.cache.SetTree(publisher, n.worthKeeping(after))
	} else {
		n.list(publisher, before, after)
		n.cache.SetTree(publisher, after)
	}
	n.claimOrigin(publisher, after)
}

// worthKeeping returns what the next run needs of the node's own tree: the head, for its
// sequence, and the pages if they have mirrored entries, which are stored nowhere else.
func (n *Node) worthKeeping(own *tree.Tree) *tree.Tree {
	if own == nil || len(n.mirrors) > 0 {
		return own
	}
	return &tree.Tree{Head: own.Head}
}

func (n *Node) list(publisher peer.ID, before, after *tree.Tree) {
	removed, added := slices.Collect(before.RecordsNotIn(after)), slices.Collect(after.RecordsNotIn(before))
	if len(removed) == 0 && (after == nil || len(after.Pages) == 0) {
		return
	}
	latest := after
	if latest == nil {
		latest = before
	}
	head := latest.Head
	n.catalog.Update(listing.Publisher{
		PeerID: publisher.String(), Name: head.Name, ClaimedURL: head.URL, RenewedAt: head.IssuedAt, ExpiresAt: head.ExpiresAt,
	}, removed, added)
	if slices.ContainsFunc(added, worthPrefetching) {
		n.prefetch.add(publisher)
	}
	if before != nil && len(added) > 0 {
		n.syncLag.Store(int64(max(0, n.cfg.Now().Sub(head.IssuedAt))))
	}
}

func (n *Node) claimOrigin(publisher peer.ID, t *tree.Tree) {
	if n.origins == nil {
		return
	}
	if t != nil && len(t.Pages) > 0 && t.Head.URL != "" && t.Head.Key.Type() == crypto.Ed25519 {
		if key, err := t.Head.Key.Raw(); err == nil {
			n.origins.Claim(publisher.String(), ed25519.PublicKey(key), t.Head.URL)
			return
		}
	}
	n.origins.Drop(publisher.String())
}

// expireOnTime is for watchers and memory. Queries check expiry themselves.
func (n *Node) expireOnTime(ctx context.Context) {
	for loop.Sleep(ctx, max(n.replica.UntilDue(2*time.Second), time.Millisecond)) {
		n.replica.Expire()
	}
}
