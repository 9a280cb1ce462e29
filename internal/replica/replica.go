// Package replica is a node's copy of every publisher's tree. It decides which
// heads to accept, assembles them with their pages, expires them, and keeps
// the whole within a budget. It does no I/O.
package replica

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// Config sets up a Replica.
type Config struct {
	Self   peer.ID
	Budget Budget
	// Allow, if not empty, names the only publishers to accept. They are exempt from the budget.
	Allow, Block []peer.ID
	// Judge, if set, says which member a head is of, and whether to take it. It runs under the replica's lock.
	Judge func(*tree.Head) (member string, wanted bool)
	// Picky says that Judge keeps out some members.
	Picky bool
	// Keep, unless zero, makes the replica selective, and bounds the bytes of its heads and pages.
	Keep int
	Now  func() time.Time

	// These run under the replica's lock, which keeps them in order, so they only queue the news.
	// OnChange reports each replacement of a tree, and OnOwnHead a head of our own that is newer than the one we hold.
	OnChange  func(Change)
	OnOwnHead func(*tree.Head)
}

// Change is a publisher's tree being replaced. Either tree may be nil.
type Change struct {
	Publisher     peer.ID
	Before, After *tree.Tree
}

// Replica is safe for concurrent use.
type Replica struct {
	cfg              Config
	allowed, blocked map[peer.ID]bool

	nextDue atomic.Int64 // Unix milliseconds; nothing expires before it
	// lastExpiry is the latest expiry acted on. A clock that shows less was set back.
	lastExpiry atomic.Int64

	mu         sync.RWMutex
	held       map[peer.ID]*held
	digest     Digest
	used       usage
	usedByGone usage // part of used
	givenUp    *lru.LRU[peer.ID, tree.Version]
	dropped    map[peer.ID]dropped
	pending    map[peer.ID]*pending
	staged     int // bytes of pages in pending
	rejected   *lru.LRU[tree.Version, struct{}]
	troubles   troubles
	whole      map[skill.Type]bool      // see MarkWhole
	recent     *lru.LRU[part, struct{}] // what Config.Keep bounds
	kept       int                      // its bytes
}

type held struct {
	*tree.Tree
	via peer.ID
	// paidUntil meters how often the publisher's head changes; see Pause.
	paidUntil time.Time
	goneAt    time.Time
	gone      bool // goneAt has come
}

// New returns an empty replica.
func New(cfg Config) *Replica {
	const rejectedVersions = 4096 // forgetting one only costs fetching it again
	if cfg.Judge == nil {
		cfg.Judge = func(*tree.Head) (string, bool) { return "", true }
	}
	rejected, _ := lru.NewLRU[tree.Version, struct{}](rejectedVersions, nil)
	givenUp, _ := lru.NewLRU[peer.ID, tree.Version](givenUpVersions, nil)
	recent, _ := lru.NewLRU[part, struct{}](math.MaxInt, nil)
	return &Replica{
		recent:   recent,
		whole:    map[skill.Type]bool{},
		givenUp:  givenUp,
		cfg:      cfg,
		allowed:  setOf(cfg.Allow),
		blocked:  setOf(cfg.Block),
		held:     map[peer.ID]*held{},
		dropped:  map[peer.ID]dropped{},
		pending:  map[peer.ID]*pending{},
		rejected: rejected,
		troubles: troubles{noSlot: map[peer.ID]time.Time{}, counts: map[string]int{"invalid": 0, "from_future": 0, "no_slot": 0, "over_budget": 0}},
	}
}

// Accepts reports whether the operator's lists let publisher's skills in.
func (r *Replica) Accepts(publisher peer.ID) bool {
	return publisher == r.cfg.Self || !r.blocked[publisher] && (len(r.allowed) == 0 || r.allowed[publisher])
}

// Judge is Config.Judge.
func (r *Replica) Judge(head *tree.Head) (member string, wanted bool) { return r.cfg.Judge(head) }

func (r *Replica) takes(head *tree.Head) bool {
	_, wanted := r.cfg.Judge(head)
	return wanted
}

// Review drops the trees that Config.Judge no longer wants, and stops waiting for those.
func (r *Replica) Review() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for publisher, h := range r.held {
		if publisher != r.cfg.Self && !r.takes(h.Head) {
			r.replace(publisher, nil)
		}
	}
	for publisher, p := range r.pending {
		if !r.takes(p.head) {
			r.unstage(publisher)
		}
	}
}

// Heads returns the heads that are held.
func (r *Replica) Heads() (heads []*tree.Head) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, h := range r.held {
		heads = append(heads, h.Head)
	}
	return heads
}

// KeepsOut reports whether those lists keep out one of the wanted publishers, or given none any publisher, besides the unwanted.
func (r *Replica) KeepsOut(wanted, unwanted []peer.ID) bool {
	if r.cfg.Picky || len(wanted) == 0 && len(r.allowed) > 0 {
		return true
	}
	if len(wanted) == 0 {
		wanted = r.cfg.Block
	}
	ignored := setOf(unwanted)
	return slices.ContainsFunc(wanted, func(id peer.ID) bool { return !r.Accepts(id) && !ignored[id] })
}

func setOf(ids []peer.ID) map[peer.ID]bool {
	set := make(map[peer.ID]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// Tree returns the publisher's tree, or nil. An expired one has no pages.
func (r *Replica) Tree(publisher peer.ID) *tree.Tree {
	r.Expire()
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.tree(publisher)
}

func (r *Replica) tree(publisher peer.ID) *tree.Tree {
	if h := r.held[publisher]; h != nil {
		return h.Tree
	}
	return nil
}

// Via returns the peer that brought the publisher's head, and so is one step nearer to it.
func (r *Replica) Via(publisher peer.ID) peer.ID {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if h := r.held[publisher]; h != nil {
		return h.via
	}
	return ""
}

// SetOwn installs the node's own tree.
func (r *Replica) SetOwn(t *tree.Tree) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replace(r.cfg.Self, &held{Tree: t, goneAt: t.Head.ForgetAt()})
}

// replace is the one place where a tree comes or goes; next may be nil.
func (r *Replica) replace(publisher peer.ID, next *held) {
	before := r.tree(publisher)
	if before != nil {
		r.digest.toggle(before.Head.Version)
		r.account(r.held[publisher], usage.minus)
		delete(r.held, publisher)
	}
	if next != nil {
		r.digest.toggle(next.Head.Version)
		r.account(next, usage.plus)
		r.held[publisher] = next
		r.dueBy(next.due())
		if !next.gone {
			r.dueBy(next.goneAt)
		}
		if next.lostPages() {
			r.lastExpiry.Store(max(r.lastExpiry.Load(), next.Head.ExpiresAt.UnixMilli()))
		}
	}
	if before != nil || next != nil {
		r.track(publisher, before, r.tree(publisher))
		r.unmarkIncomplete(before, r.tree(publisher))
		r.cfg.OnChange(Change{publisher, before, r.tree(publisher)})
	}
}
