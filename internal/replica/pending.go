package replica

import (
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

const (
	// maxStagedBytes holds three of the largest trees in transit. Only bytes that
	// arrived count, so promising pages and withholding them takes no room.
	maxStagedBytes = 3 * tree.MaxEntryBytes

	// stagedLife is how long fetched pages wait for the rest of their tree.
	stagedLife = 15 * time.Minute
)

// pending is a publisher whose newest head still lacks pages. Its pages carry
// over from head to head, so a busy publisher cannot starve the fetch.
type pending struct {
	head  *tree.Head
	since time.Time
	until time.Time
	pages map[tree.Hash]*tree.Page
	bytes int
}

func (r *Replica) await(head *tree.Head, now time.Time) {
	publisher := head.Version.Publisher
	p := r.pending[publisher]
	if p == nil {
		if len(r.pending) >= r.cfg.Budget.Publishers {
			r.unstageOldest()
		}
		p = &pending{head: head, since: now, pages: map[tree.Hash]*tree.Page{}}
		r.pending[publisher] = p
	}
	if !p.head.Version.After(head.Version) {
		p.head = head
		p.until = now.Add(min(stagedLife, head.ExpiresAt.Sub(now)))
		r.dueBy(p.until)
	}
}

// Stage keeps a page that Offer asked for until its tree is whole.
func (r *Replica) Stage(publisher peer.ID, page *tree.Page) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.pending[publisher]
	if p == nil || p.pages[page.Hash] != nil {
		return
	}
	p.pages[page.Hash] = page
	p.bytes += page.Size.EntryBytes
	r.staged += page.Size.EntryBytes
	if r.staged > maxStagedBytes {
		r.emptyLargestStage()
	}
}

// settle ends the wait for v, and for anything older.
func (r *Replica) settle(v tree.Version) {
	if p := r.pending[v.Publisher]; p != nil && !p.head.Version.After(v) {
		r.unstage(v.Publisher)
	}
}

func (r *Replica) unstage(publisher peer.ID) {
	if p := r.pending[publisher]; p != nil {
		r.staged -= p.bytes
		delete(r.pending, publisher)
	}
}

func (r *Replica) unstageOldest() {
	var oldest peer.ID
	for publisher, p := range r.pending {
		if oldest == "" || p.since.Before(r.pending[oldest].since) {
			oldest = publisher
		}
	}
	r.unstage(oldest)
}

func (r *Replica) emptyLargestStage() {
	largest := &pending{}
	for _, p := range r.pending {
		if p.bytes > largest.bytes {
			largest = p
		}
	}
	r.staged -= largest.bytes
	largest.pages, largest.bytes = map[tree.Hash]*tree.Page{}, 0
}
