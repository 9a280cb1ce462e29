package node

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/replica/cache"
	"github.com/skillnode/skillnode/internal/replica/sharing"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/trust/origin"
)

// writer is the catalog's only writer. The replica, the publisher, the inbox, the network and
// the origin verifier report to it, and it applies their changes in order on one goroutine.
type writer struct {
	queue   *loop.Queue
	catalog *catalog.Catalog
	self    peer.ID
	now     func() time.Time
	syncLag atomic.Int64
	stopped map[string]bool // the listed publishers whose heads say so; only the queue touches it

	// These follow the same changes. They are set before the first is reported.
	network  *dht.Network
	cache    *cache.Cache
	prefetch *prefetcher
	origins  *origin.Verifier // nil if origins are not verified
	outboxes *sharing.Outboxes
	team     *team.Membership
}

func (w *writer) treeChanged(c replica.Change) {
	w.queue.Add(func() {
		w.network.Announce(c.Before, c.After)
		w.claimOrigin(c.Publisher, c.After)
		switch {
		case c.Publisher != w.self:
			w.listTree(c)
			w.cache.SetTree(c.Publisher, c.After)
			if cmp.Or(c.After, c.Before).Head.Proof != nil { // a holder of a reusable ticket came or went
				w.outboxes.RecipientsChanged()
			}
			if len(w.cache.Awaited(c.Publisher)) > 0 {
				w.prefetch.add(c.Publisher)
			}
		case c.After != nil: // the next run needs only the head, for its sequence
			w.cache.SetTree(w.self, &tree.Tree{Head: c.After.Head})
		default:
			w.cache.SetTree(w.self, nil)
		}
	})
}

func (w *writer) ownSkillsChanged(c catalog.Change) {
	w.queue.Add(func() { w.apply(c) })
	if c.Touches(true) {
		w.outboxes.SkillsChanged()
	}
}

func (w *writer) sharedSkillsChanged(c catalog.Change) { w.queue.Add(func() { w.apply(c) }) }

func (w *writer) originChanged(publisher, _ string) { w.refresh(publisher) }

// refresh brings a publisher's origin and presence up to date.
func (w *writer) refresh(publisher string) {
	w.queue.Add(func() {
		if p, listed := w.catalog.Publisher(publisher); listed {
			w.apply(catalog.Change{Publisher: p})
		}
	})
}

// apply asks for the origin and presence each time, since the catalog forgets a publisher that has no skills for a moment.
func (w *writer) apply(c catalog.Change) {
	c.Publisher.VerifiedOrigin, c.Publisher.Presence = w.verifiedOrigin(c.Publisher), w.presence(c.Publisher.PeerID)
	w.catalog.Apply(c)
}

func (w *writer) verifiedOrigin(p Publisher) string {
	if w.origins == nil {
		return ""
	}
	return w.origins.Verified(p.PeerID, p.ClaimedURL)
}

func publisherOf(id, member string, head *tree.Head) Publisher {
	return Publisher{
		PeerID: id, Name: cmp.Or(member, head.Name), Member: member, ClaimedURL: head.URL, RenewedAt: head.IssuedAt, ExpiresAt: head.ExpiresAt,
	}
}

func (w *writer) presence(publisher string) Presence {
	id, _ := peer.Decode(publisher) // it was encoded from one
	switch {
	case id == w.self:
		return Connected
	case w.stopped[publisher]:
		return Stopped
	}
	return w.network.Presence(id)
}

func (w *writer) listTree(c replica.Change) {
	head := cmp.Or(c.After, c.Before).Head
	added := slices.Collect(c.After.RecordsNotIn(c.Before))
	removed := slices.Collect(c.Before.RecordsNotIn(c.After))
	listed := c.After != nil && len(c.After.Pages) > 0
	if len(removed) == 0 && !listed {
		return // it had no skills, and has none
	}
	delete(w.stopped, c.Publisher.String())
	if listed && head.Stopped {
		w.stopped[c.Publisher.String()] = true
	}
	member, _ := w.team.Judge(c.Publisher, head.Proof.Key()) // the replica has, and reports a removal next
	w.apply(catalog.Change{Publisher: publisherOf(c.Publisher.String(), member.Name, head), Removed: removed, Added: added})
	if slices.ContainsFunc(added, worthPrefetching) {
		w.prefetch.add(c.Publisher)
	}
	if c.Before != nil && c.Before.Head != head && len(added) > 0 {
		w.syncLag.Store(int64(max(0, w.now().Sub(head.IssuedAt))))
	}
}

func (w *writer) claimOrigin(publisher peer.ID, t *tree.Tree) {
	if w.origins == nil {
		return
	}
	if t != nil && len(t.Pages) > 0 && t.Head.URL != "" && t.Head.Key.Type() == crypto.Ed25519 {
		if key, err := t.Head.Key.Raw(); err == nil {
			w.origins.Claim(publisher.String(), ed25519.PublicKey(key), t.Head.URL)
			return
		}
	}
	w.origins.Drop(publisher.String())
}

// presenceChanged runs on the network's goroutines, since the writer's must not take the replica's lock.
func (n *Node) presenceChanged(id peer.ID) {
	unreachable := n.network.Presence(id) == Unreachable
	n.replica.SetUnreachable(id, unreachable)
	n.cache.SetUnreachable(id, unreachable)
	n.writer.refresh(id.String())
}

// read is the one way to the catalog for readers. What it returns has every
// change reported so far and nothing that has expired, so no answer depends on a timer.
func (n *Node) read() *catalog.Catalog {
	n.replica.Expire()
	n.writer.queue.Wait()
	return n.writer.catalog
}

// expireOnTime is for watchers, memory, connections and the log, which no read prompts.
func (n *Node) expireOnTime(ctx context.Context) {
	for loop.Sleep(ctx, max(n.replica.UntilDue(2*time.Second), time.Millisecond)) {
		n.read()
		n.team.Expire()
		n.expireTokens()
	}
}
