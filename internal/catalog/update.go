package catalog

import (
	"slices"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// Change is one step in one publisher's skills. With no records it only updates the publisher.
type Change struct {
	// Publisher is ignored if the change is private and the publisher has public
	// skills too, since new times would give the change away.
	Publisher listing.Publisher
	// A record's Access picks its layer. Removed drops ids from theirs, and then Added
	// inserts or replaces. A record that replaces an equal one takes its place silently.
	Removed, Added []*tree.Record
}

// Touches reports whether the change has a record that is private, or one that is not.
func (c Change) Touches(private bool) bool {
	inLayer := func(r *tree.Record) bool { return layerOf(r) == viewOf(private) }
	return slices.ContainsFunc(c.Removed, inLayer) || slices.ContainsFunc(c.Added, inLayer)
}

// Apply is the only way to change the catalog. Records must be valid. A publisher that is left with no skills is forgotten.
func (c *Catalog) Apply(change Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := change.Publisher
	owner := c.publishers[p.PeerID]
	switch {
	case owner == nil:
		owner = &publisher{facet: c.newFacet(), info: &p, lot: choice.Lot(c.Self, p.PeerID)}
		c.publishers[p.PeerID] = owner
	case change.Touches(true) && !change.Touches(false) && owner.count(publicScope, "") > 0:
		p = *owner.info
	}

	b := batch{catalog: c, owner: owner}
	for _, r := range change.Removed {
		b.edit(r.ID).next[layerOf(r)] = nil
	}
	for _, r := range change.Added {
		b.edit(r.ID).next[layerOf(r)] = r
	}
	b.commit(&p)
}

// batch gathers the net change to each of one publisher's slots, so that a skill which is both
// removed and added, or moves between layers, changes once.
type batch struct {
	catalog *Catalog
	owner   *publisher
	edits   []edit
	byID    map[string]int // index in edits
}

type edit struct {
	slot *slot
	next layers
}

// edit returns the pending change to an id. The pointer is good until the next call.
func (b *batch) edit(id string) *edit {
	i, ok := b.byID[id]
	if !ok {
		if b.byID == nil {
			b.byID = map[string]int{}
		}
		s := b.catalog.lookup(b.owner, id)
		i, b.byID[id] = len(b.edits), len(b.edits)
		b.edits = append(b.edits, edit{s, s.layers})
	}
	return &b.edits[i]
}

// commit applies the edits and gives the publisher its new details.
func (b *batch) commit(info *listing.Publisher) {
	c, owner, old := b.catalog, b.owner, b.owner.info
	restyled := !sameDetails(old, info)
	if restyled { // every one of its skills now reads differently
		for s := range c.slots(&owner.facet, position("", "")) {
			b.edit(s.id)
		}
	}

	c.noteForIndex(owner, b.edits)

	var moved []*slot
	var changed [scopes]bool
	for _, e := range b.edits {
		if restyled || !e.slot.equal(e.next) {
			for view := range scopes {
				if before, after := e.slot.itemIn(view), (item{e.next.seenIn(view), info}); !sameItem(before, after) {
					changed[view] = true
					c.notify(view, before, after)
				}
			}
			c.unlist(e.slot)
			moved = append(moved, e.slot)
		}
		e.slot.set(e.next)
	}
	owner.info = info
	for _, s := range moved {
		c.list(s)
	}
	if owner.empty() {
		delete(c.publishers, info.PeerID)
	}

	renewed := !old.RenewedAt.Equal(info.RenewedAt) || !old.ExpiresAt.Equal(info.ExpiresAt)
	for view := range scopes {
		switch {
		case changed[view]:
			c.revise(view, listing.Entries)
		case owner.count(view, "") == 0: // the view does not show this publisher
		case old.Presence.Gone() != info.Presence.Gone():
			c.revise(view, listing.Ranking)
		case renewed || old.Presence != info.Presence:
			c.revise(view, listing.Publishers)
		}
	}
}

// sameDetails reports whether two states of a publisher differ by no more than a renewal and presence.
func sameDetails(a, b *listing.Publisher) bool {
	return a.Name == b.Name && a.Member == b.Member && a.ClaimedURL == b.ClaimedURL && a.VerifiedOrigin == b.VerifiedOrigin
}

func sameItem(a, b item) bool {
	return sameRecord(a.Record, b.Record) && (a.Record == nil || sameDetails(a.Publisher, b.Publisher))
}
