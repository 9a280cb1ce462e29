package replica

import (
	"crypto/subtle"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

// Budget bounds what strangers, whose identities are free, can make a node hold.
// Publishers that are gone give way to the others, the longest gone first.
type Budget struct {
	Publishers int // expired and dropped ones included
	Skills     int
	EntryBytes int // heads included
}

type usage struct{ skills, bytes int }

func (u usage) plus(o usage) usage  { return usage{u.skills + o.skills, u.bytes + o.bytes} }
func (u usage) minus(o usage) usage { return usage{u.skills - o.skills, u.bytes - o.bytes} }

// dropped is what is remembered of a tree that did not fit: enough to refuse a
// replay, and to know when it is worth fetching again.
type dropped struct {
	version   tree.Version
	name      string
	content   tree.Hash
	usage     usage
	goneAt    time.Time
	expiresAt time.Time
	forgetAt  time.Time
	revived   bool // it lost its pages to a wrong clock, not to the budget
}

// leftOut reports whether it is a living publisher that the budget keeps out.
func (d dropped) leftOut(now time.Time) bool { return !d.revived && now.Before(d.goneAt) }

func (r *Replica) exempt(publisher peer.ID) bool {
	return publisher == r.cfg.Self || len(r.cfg.Allow) > 0
}

func (r *Replica) charge(t *tree.Tree) usage {
	if t == nil || r.exempt(t.Head.Version.Publisher) {
		return usage{}
	}
	return usage{t.Size.Skills, t.Size.EntryBytes + len(t.Head.Bytes)}
}

// account applies usage.plus or usage.minus to the totals that a tree counts in.
func (r *Replica) account(h *held, apply func(usage, usage) usage) {
	r.used = apply(r.used, r.charge(h.Tree))
	if h.gone {
		r.usedByGone = apply(r.usedByGone, r.charge(h.Tree))
	}
}

func (r *Replica) fits(more usage) bool {
	total := r.used.plus(more)
	return total.skills <= r.cfg.Budget.Skills && total.bytes <= r.cfg.Budget.EntryBytes
}

// fitsAmongLiving is fits, were every publisher that is gone given up.
func (r *Replica) fitsAmongLiving(more usage) bool { return r.fits(more.minus(r.usedByGone)) }

func (r *Replica) hasSlot(publisher peer.ID) bool {
	_, wasDropped := r.dropped[publisher]
	if wasDropped || r.held[publisher] != nil || r.exempt(publisher) {
		return true
	}
	taken := len(r.held) + len(r.dropped)
	if r.held[r.cfg.Self] != nil {
		taken--
	}
	return taken < r.cfg.Budget.Publishers
}

// admit installs next, which has a slot. To make room it gives up publishers that have been gone
// longer. Then, unless next is gone too, it drops the largest until next fits or is itself the largest.
func (r *Replica) admit(next *held, now time.Time) {
	publisher := next.Head.Version.Publisher
	delete(r.dropped, publisher)
	growth := r.charge(next.Tree).minus(r.charge(r.tree(publisher)))
	r.giveUpUntilFits(growth, next.Head, now)
	if next.gone && !r.fits(growth) {
		r.giveUp(next.Head.Version)
		return
	}
	for !r.fits(growth) {
		size := func(t *tree.Tree) int { return r.charge(t).bytes }
		if r.used.plus(growth).skills > r.cfg.Budget.Skills {
			size = func(t *tree.Tree) int { return r.charge(t).skills }
		}
		largest := next.Tree
		for other, h := range r.held {
			if other != publisher && size(h.Tree) > size(largest) {
				largest = h.Tree
			}
		}
		r.drop(largest.Head, r.charge(largest))
		r.troubles.counts["over_budget"]++
		if largest == next.Tree {
			return
		}
	}
	r.replace(publisher, next)
}

func (r *Replica) drop(head *tree.Head, u usage) {
	r.replace(head.Version.Publisher, nil)
	r.dropped[head.Version.Publisher] = dropped{
		version: head.Version, name: head.Name, content: contentOf(head), usage: u,
		goneAt: head.GoneAt(), expiresAt: head.ExpiresAt, forgetAt: head.ForgetAt(),
	}
	r.dueBy(head.ForgetAt())
}

// renewDropped takes the renewal of a tree that still does not fit, to spare fetching it only to drop it again.
func (r *Replica) renewDropped(head *tree.Head) bool {
	d, ok := r.dropped[head.Version.Publisher]
	if !ok || d.content != contentOf(head) || r.fitsAmongLiving(d.usage) {
		return false
	}
	r.drop(head, d.usage)
	return true
}

func contentOf(head *tree.Head) (sum tree.Hash) {
	for _, hash := range head.PageHashes() {
		subtle.XORBytes(sum[:], sum[:], hash[:])
	}
	return sum
}
