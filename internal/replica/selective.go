package replica

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// A selective replica, which has a Config.Keep, is a light node's. Its trees have only the pages that queries brought.

// part is a page, or with the zero hash a head.
type part struct {
	publisher peer.ID
	page      tree.Hash
}

// Capacity returns how many bytes of heads and pages a selective replica keeps.
func (r *Replica) Capacity() int { return r.cfg.Keep }

// MarkWhole notes that the replica now has every skill of these types that the network does.
func (r *Replica) MarkWhole(types ...skill.Type) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, capability := range types {
		r.whole[capability] = true
	}
}

// WholeTypes returns the types that were marked, and of which no page has since expired, been dropped or turned out to be missing.
func (r *Replica) WholeTypes() []skill.Type {
	r.Expire()
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.whole))
}

// unmarkIncomplete takes the mark off each type of which a publisher's new tree, which may be nil, leaves the replica short.
func (r *Replica) unmarkIncomplete(before, after *tree.Tree) {
	if len(r.whole) == 0 {
		return
	}
	for capability, hash := range cmp.Or(after, before).Head.PageHashes() {
		if after.Page(hash) == nil {
			delete(r.whole, capability)
		}
	}
}

// Superseded reports whether the replica has seen a newer head of that publisher.
func (r *Replica) Superseded(v tree.Version) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.superseded(v)
}

func (r *Replica) superseded(v tree.Version) bool {
	last, _ := r.givenUp.Peek(v.Publisher)
	h := r.held[v.Publisher]
	return last.After(v) || r.dropped[v.Publisher].version.After(v) || h != nil && h.Head.Version.After(v)
}

// Learn gives a selective replica another publisher's head with some of its pages, and counts them as just used.
func (r *Replica) Learn(head *tree.Head, pages map[tree.Hash]*tree.Page, via peer.ID) {
	r.Expire()
	r.mu.Lock()
	defer r.mu.Unlock()
	publisher, now := head.Version.Publisher, r.cfg.Now()
	if !r.Accepts(publisher) || !r.takes(head) || r.superseded(head.Version) || !r.makeSlot(head, now) {
		return
	}
	var atHand map[tree.Hash]*tree.Page
	if head.Live(now) {
		atHand, _ = r.gather(head, pages)
	}
	switch h := r.held[publisher]; {
	case h == nil || h.Head.Version != head.Version:
		r.install(head, atHand, via, now)
	case len(atHand) > len(h.Pages):
		r.install(h.Head, atHand, via, now)
	case via != "":
		h.via = via
	}
	for hash := range pages {
		r.recent.Get(part{publisher, hash})
	}
	r.recent.Get(part{publisher: publisher})
	r.trim()
}

func (r *Replica) install(head *tree.Head, pages map[tree.Hash]*tree.Page, via peer.ID, now time.Time) {
	t, err := tree.Assemble(head, pages)
	if err != nil {
		r.refuse(head.Version, err)
		return
	}
	r.settle(head.Version)
	next := &held{Tree: t, via: via, goneAt: head.GoneAt(), gone: !now.Before(head.GoneAt())}
	delete(r.dropped, head.Version.Publisher) // trim makes the room
	r.replace(head.Version.Publisher, next)
}

// track keeps recent in step with the trees. A head is always newer there than its pages.
func (r *Replica) track(publisher peer.ID, before, after *tree.Tree) {
	if r.cfg.Keep == 0 || publisher == r.cfg.Self {
		return
	}
	if before != nil {
		r.kept -= before.Size.EntryBytes + headBytes(before.Head)
		for hash := range before.Pages {
			if after.Page(hash) == nil {
				r.recent.Remove(part{publisher, hash})
			}
		}
	}
	if after == nil {
		r.recent.Remove(part{publisher: publisher})
		return
	}
	r.kept += after.Size.EntryBytes + headBytes(after.Head)
	grown := before == nil
	for hash := range after.Pages {
		if before.Page(hash) == nil {
			r.recent.Add(part{publisher, hash}, struct{}{})
			grown = true
		}
	}
	if grown {
		r.recent.Add(part{publisher: publisher}, struct{}{})
	}
}

// headBytes adds what a publisher costs in every part of a node, however small its head.
func headBytes(head *tree.Head) int { return len(head.Bytes) + 512 }

// trim drops the parts that were used longest ago, until the rest fit in Config.Keep.
func (r *Replica) trim() {
	trimmed := map[peer.ID]*tree.Tree{}
	for over := r.kept - r.cfg.Keep; over > 0; {
		oldest, _, _ := r.recent.RemoveOldest()
		t := trimmed[oldest.publisher]
		if t == nil {
			t = new(*r.tree(oldest.publisher))
			t.Pages, trimmed[oldest.publisher] = maps.Clone(t.Pages), t
		}
		if page := t.Pages[oldest.page]; page != nil {
			delete(t.Pages, page.Hash)
			t.Size, over = t.Size.Minus(page.Size), over-page.Size.EntryBytes
			continue
		}
		over -= t.Size.EntryBytes + headBytes(t.Head)
		delete(trimmed, oldest.publisher)
		r.giveUp(t.Head.Version)
	}
	for publisher, t := range trimmed {
		next := *r.held[publisher]
		next.Tree = t
		r.replace(publisher, &next)
	}
}
