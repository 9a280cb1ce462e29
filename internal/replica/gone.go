package replica

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

// givenUpVersions is how many publishers that were given up are still safe from replay. It
// also keeps peers that hold them from bringing them back at each comparison.
const givenUpVersions = 4096

// SetUnreachable records whether a publisher has been tried in vain, which counts as gone until its next head.
func (r *Replica) SetUnreachable(publisher peer.ID, unreachable bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, h := r.cfg.Now(), r.held[publisher]
	switch {
	case h == nil:
	case !unreachable:
		r.setGoneAt(h, h.Head.GoneAt(), now)
	case !h.gone:
		r.setGoneAt(h, now, now)
	}
}

func (r *Replica) setGoneAt(h *held, at, now time.Time) {
	r.account(h, usage.minus)
	h.goneAt, h.gone = at, !now.Before(at)
	r.account(h, usage.plus)
	if !h.gone {
		r.dueBy(at)
	}
}

// departure is a publisher that is gone, and since when.
type departure struct {
	version tree.Version
	at      time.Time
}

func (d departure) compare(other departure) int { return d.at.Compare(other.at) }

// goneBefore returns the other publishers that are gone, and no later than head's is, in no order.
func (r *Replica) goneBefore(head *tree.Head, now time.Time) (gone []departure) {
	note := func(v tree.Version, at time.Time) {
		if !at.After(now) && !at.After(head.GoneAt()) && v.Publisher != head.Version.Publisher && !r.exempt(v.Publisher) {
			gone = append(gone, departure{v, at})
		}
	}
	for _, h := range r.held {
		note(h.Head.Version, h.goneAt)
	}
	for _, d := range r.dropped {
		note(d.version, d.goneAt)
	}
	return gone
}

// makeSlot reports whether head's publisher has a slot, after giving up the longest gone if need be.
func (r *Replica) makeSlot(head *tree.Head, now time.Time) bool {
	if r.hasSlot(head.Version.Publisher) {
		return true
	}
	gone := r.goneBefore(head, now)
	if len(gone) > 0 {
		r.giveUp(slices.MinFunc(gone, departure.compare).version)
	}
	return len(gone) > 0
}

func (r *Replica) giveUpUntilFits(growth usage, head *tree.Head, now time.Time) {
	if r.fits(growth) {
		return
	}
	gone := r.goneBefore(head, now)
	slices.SortFunc(gone, departure.compare)
	for _, d := range gone {
		total, frees := r.used.plus(growth), r.charge(r.tree(d.version.Publisher))
		if total.skills > r.cfg.Budget.Skills && frees.skills > 0 || total.bytes > r.cfg.Budget.EntryBytes && frees.bytes > 0 {
			r.giveUp(d.version)
		}
	}
}

// giveUp forgets a publisher that is gone. That is no refusal, and leaves the replica complete.
func (r *Replica) giveUp(v tree.Version) {
	r.replace(v.Publisher, nil)
	delete(r.dropped, v.Publisher)
	r.settle(v)
	r.troubles.clear(v.Publisher)
	r.givenUp.Add(v.Publisher, v)
}
