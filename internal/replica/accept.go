package replica

import (
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

// MaxClockSkew is how far ahead of our clock a head may have been issued.
const MaxClockSkew = 10 * time.Minute

// Reasons to refuse a head, besides tree.ErrInvalid.
var (
	ErrFromFuture = errors.New("issued in the future")
	ErrNoSlot     = errors.New("no room for another publisher")
)

// Wants reports whether a head of that version is worth fetching.
func (r *Replica) Wants(v tree.Version) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.wants(v)
}

func (r *Replica) wants(v tree.Version) bool {
	if !r.Accepts(v.Publisher) || r.rejected.Contains(v) {
		return false
	}
	if last, ok := r.givenUp.Peek(v.Publisher); ok && (last.After(v) || v == last) {
		return false
	}
	if d, ok := r.dropped[v.Publisher]; ok {
		return v.After(d.version) || (v == d.version && r.fitsAmongLiving(d.usage))
	}
	h := r.held[v.Publisher]
	return h == nil || v.After(h.Head.Version)
}

// Offer installs head if it is wanted and all its pages are at hand. Otherwise
// it returns the pages to Stage before offering it again.
func (r *Replica) Offer(head *tree.Head, via peer.ID) (missing []tree.Hash, err error) {
	r.Expire()
	r.mu.Lock()
	defer r.mu.Unlock()
	missing, err = r.offer(head, via)
	if err != nil {
		r.refuse(head.Version, err)
	}
	return missing, err
}

func (r *Replica) offer(head *tree.Head, via peer.ID) ([]tree.Hash, error) {
	now, publisher := r.cfg.Now(), head.Version.Publisher
	switch {
	case !r.wants(head.Version) || !now.Before(head.ForgetAt()):
		return nil, nil
	case publisher == r.cfg.Self:
		r.rejected.Add(head.Version, struct{}{})
		r.cfg.OnOwnHead(head)
		return nil, nil
	case !r.takes(head):
		return nil, nil
	case head.IssuedAt.After(now.Add(MaxClockSkew)):
		return nil, fmt.Errorf("%w, %v ahead of this clock", ErrFromFuture, head.IssuedAt.Sub(now).Round(time.Minute))
	}
	gone, hasSlot := !now.Before(head.GoneAt()), r.makeSlot(head, now)
	switch {
	case !hasSlot && gone:
		r.giveUp(head.Version)
		return nil, nil
	case !hasSlot:
		return nil, ErrNoSlot
	}
	if r.renewDropped(head) {
		return nil, nil
	}

	next := &tree.Tree{Head: head}
	if before := r.tree(publisher); before != nil && before.Pages != nil && head.Live(now) && head.SameContent(&before.Head.Claims) {
		next.Pages, next.Size = before.Pages, before.Size
	} else if head.Live(now) {
		pages, missing := r.gather(head, nil)
		if len(missing) > 0 {
			r.await(head, now)
			return missing, nil
		}
		var err error
		if next, err = tree.Assemble(head, pages); err != nil {
			return nil, err
		}
	}
	r.settle(head.Version)
	r.troubles.clear(publisher)
	r.admit(&held{Tree: next, via: via, paidUntil: r.meter(publisher, now), goneAt: head.GoneAt(), gone: gone}, now)
	return nil, nil
}

// gather finds head's pages in the tree that it replaces, among those staged and among those given.
func (r *Replica) gather(head *tree.Head, given map[tree.Hash]*tree.Page) (pages map[tree.Hash]*tree.Page, missing []tree.Hash) {
	publisher := head.Version.Publisher
	before, staged := r.tree(publisher), r.pending[publisher]
	pages = map[tree.Hash]*tree.Page{}
	for _, hash := range head.PageHashes() {
		switch {
		case before.Page(hash) != nil:
			pages[hash] = before.Page(hash)
		case staged != nil && staged.pages[hash] != nil:
			pages[hash] = staged.pages[hash]
		case given[hash] != nil:
			pages[hash] = given[hash]
		default:
			missing = append(missing, hash)
		}
	}
	return pages, missing
}

// Reject gives up on a head that names an invalid page.
func (r *Replica) Reject(v tree.Version, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse(v, cause)
}

func (r *Replica) refuse(v tree.Version, cause error) {
	if errors.Is(cause, tree.ErrInvalid) { // the other causes may pass
		r.rejected.Add(v, struct{}{})
	}
	r.settle(v)
	r.troubles.note(v.Publisher, cause, r.cfg.Now())
	r.dueBy(r.cfg.Now().Add(troubleLife))
}

// Restore installs a tree from the cache, if it is still acceptable and whole,
// and returns it as it is now held, or nil.
func (r *Replica) Restore(head *tree.Head, pages map[tree.Hash]*tree.Page) *tree.Tree {
	publisher := head.Version.Publisher
	if r.cfg.Keep > 0 {
		r.Learn(head, pages, "")
		return r.Tree(publisher)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending[publisher] = &pending{head: head, pages: pages}
	_, _ = r.offer(head, "") // sync will bring it up again, with the reason
	r.unstage(publisher)
	return r.tree(publisher)
}

// A publisher may change its head changeBurst times at once, and then once in
// changeInterval. That is a little more than an honest node allows itself.
const (
	changeInterval = 80 * time.Millisecond
	changeBurst    = 20
)

func (r *Replica) meter(publisher peer.ID, now time.Time) time.Time {
	if h := r.held[publisher]; h != nil && h.paidUntil.After(now) {
		now = h.paidUntil
	}
	return now.Add(changeInterval)
}

// Pause returns how long to wait before fetching the publisher's next head.
// Waiting makes a flood of updates coalesce, and loses none but the outdated.
func (r *Replica) Pause(publisher peer.ID) time.Duration {
	r.mu.RLock()
	defer r.mu.RUnlock()
	h := r.held[publisher]
	if h == nil {
		return 0
	}
	return min(h.paidUntil.Sub(r.cfg.Now())-changeBurst*changeInterval, time.Second)
}
