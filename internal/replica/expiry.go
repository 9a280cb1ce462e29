package replica

import (
	"maps"
	"math"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

// Expire drops the pages of heads past their expiry, and forgets heads too old
// to be replayed over. Readers call it first, so an answer never depends on a
// timer; it costs two atomic loads when nothing is due.
func (r *Replica) Expire() {
	now := r.cfg.Now()
	setBack := now.UnixMilli() < r.lastExpiry.Load()
	if now.UnixMilli() < r.nextDue.Load() && !setBack {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if setBack {
		r.revive(now)
	}
	next := int64(math.MaxInt64)
	isDue := func(at time.Time) bool {
		if now.Before(at) {
			next = min(next, at.UnixMilli())
		}
		return !now.Before(at)
	}
	for publisher, h := range r.held {
		switch {
		case isDue(h.Head.ForgetAt()):
			r.replace(publisher, nil)
		case publisher != r.cfg.Self && isDue(h.due()):
			r.replace(publisher, &held{Tree: &tree.Tree{Head: h.Head}, goneAt: h.goneAt, gone: true})
		case !h.gone && isDue(h.goneAt):
			r.setGoneAt(h, h.goneAt, now)
		}
	}
	for publisher, d := range r.dropped {
		if isDue(d.forgetAt) {
			delete(r.dropped, publisher)
		}
	}
	for publisher, p := range r.pending {
		if isDue(p.until) {
			r.unstage(publisher)
		}
	}
	maps.DeleteFunc(r.troubles.noSlot, func(_ peer.ID, at time.Time) bool { return isDue(at.Add(troubleLife)) })
	r.nextDue.Store(next)
}

// revive follows the clock being set back. Heads that only looked expired lost
// their pages, so they are marked to be fetched again.
func (r *Replica) revive(now time.Time) {
	r.lastExpiry.Store(now.UnixMilli())
	for publisher, h := range r.held {
		if h.lostPages() && h.Head.Live(now) {
			r.drop(h.Head, usage{})
			d := r.dropped[publisher]
			d.revived = true
			r.dropped[publisher] = d
		}
	}
}

func (h *held) lostPages() bool { return h.Pages == nil && len(h.Head.Pages) > 0 }

// UntilDue returns how long Expire will have nothing to do, at most limit.
func (r *Replica) UntilDue(limit time.Duration) time.Duration {
	return time.Duration(min(max(0, r.nextDue.Load()-r.cfg.Now().UnixMilli()), limit.Milliseconds())) * time.Millisecond
}

func (h *held) due() time.Time {
	if h.Pages != nil {
		return h.Head.ExpiresAt
	}
	return h.Head.ForgetAt()
}

func (r *Replica) dueBy(at time.Time) {
	r.nextDue.Store(min(r.nextDue.Load(), at.UnixMilli()))
}
