// Package publisher turns what a node's sources report into what the node lists:
// every skill for its own catalog, and the public ones as a signed tree for the network.
//
// Layers hold each source's snapshot and settle clashes, the preparer makes a
// skill's record, the roster keeps the limits and the pages, and the issuer signs.
package publisher

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/source/stored"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// maxSleep is how often the wall clock is read at least, since timers stand still while a laptop sleeps.
const maxSleep = 2 * time.Second

// Config sets up a Publisher.
type Config struct {
	ID        peer.ID
	Key       crypto.PrivKey
	Name      string // empty takes the provider that all public skills name
	PublicURL string // without a trailing slash; may be empty
	TTL       time.Duration
	Edition   skill.Edition
	// Stored is the source that Publish and Withdraw change. Like the others, it takes its place through Add.
	Stored *stored.Source

	// OnChange receives each change to the list, and OnTree each signed tree, in order. Neither may call back.
	OnChange func(catalog.Change)
	OnTree   func(*tree.Tree)
	// OnEdit, if set, receives the same changes with where they came from.
	OnEdit func(Edit)

	Now    func() time.Time
	Logger *slog.Logger
}

// An Edit is one step in the list. A skill that changed is both removed and added.
type Edit struct {
	Removed, Added []*Skill
	By             string // what Publish or Withdraw was given; empty for a source's own change
	// Completes is set once, when every source has answered. What an earlier run listed, and this one has not by then, is gone.
	Completes bool
	// Suspended is that of all sources' snapshots, as it stands with this edit.
	Suspended []string
}

// Standing is the node's place in a team.
type Standing struct {
	Member    string
	Proof     team.Proof // for its heads, if its ticket is reusable
	Withdrawn bool       // its heads list nothing, since it is leaving
}

// Publisher is safe for concurrent use.
type Publisher struct {
	*preparer
	cfg      Config
	wake     loop.Signal
	revision atomic.Uint64
	rival    atomic.Pointer[rival]

	// changing is held for the whole of a change, disk writes and signing included.
	changing   sync.Mutex
	layers     layers
	issuer     *issuer
	running    bool                       // between Begin and Finish
	complete   bool                       // an Edit has said so
	unlisted   map[slot]problem.Problem   // skills that cannot be prepared
	hidden     map[string]problem.Problem // skills that an earlier source hides, or hid
	suppressed suppressed
	proofDay   time.Time
	standing   Standing

	// mu guards what queries read, so that they never wait for the disk. Writers hold both locks.
	mu     sync.RWMutex
	roster *roster
	name   string
}

// New returns a publisher with no sources. It lists nothing before Begin.
func New(cfg Config) (*Publisher, error) {
	now := cfg.Now()
	preparer, err := newPreparer(cfg)
	if err != nil {
		return nil, err
	}
	p := &Publisher{
		preparer: preparer, cfg: cfg, wake: loop.NewSignal(), issuer: newIssuer(cfg.Key, cfg.TTL, now), roster: newRoster(),
		unlisted: map[slot]problem.Problem{}, hidden: map[string]problem.Problem{}, proofDay: dayOf(now),
	}
	p.name = p.chooseName()
	p.suppressed, err = cfg.Stored.Suppressed()
	return p, err
}

// Add loads a source, which ranks below those added before, and follows it in a goroutine of group.
func (p *Publisher) Add(s source.Source, group *loop.Group) error {
	snapshot, err := s.Load()
	if err != nil {
		return err
	}
	l := &layer{source: s}
	p.changing.Lock()
	p.layers = append(p.layers, l)
	p.changing.Unlock()

	p.apply(l, snapshot)
	group.Go(func(ctx context.Context) { s.Follow(ctx, func(next source.Snapshot) { p.apply(l, next) }) })
	return nil
}

func (p *Publisher) apply(l *layer, snapshot source.Snapshot) {
	p.changing.Lock()
	defer p.changing.Unlock()
	known := make(map[problem.Problem]bool, len(l.problems))
	for _, old := range l.problems {
		known[old] = true
	}
	wasSuspended := l.suspended
	changed := l.replace(snapshot)
	for _, found := range l.problems {
		if !known[found] {
			p.cfg.Logger.Warn("a source has a problem", "source", l.source.Name(), "subject", found.Subject, "cause", found.Message)
		}
	}
	p.relist("", append(changed, p.expire(l)...))
	if p.running && !slices.Equal(wasSuspended, l.suspended) { // what it lists may be the same
		p.announce(Edit{})
	}
	p.noteIfComplete()
	p.wake.Raise() // it may expire sooner
}

func (p *Publisher) noteIfComplete() {
	if p.complete || !p.running || slices.ContainsFunc(p.layers, (*layer).isPending) {
		return
	}
	p.complete = true
	p.announce(Edit{Completes: true})
}

func (p *Publisher) announce(edit Edit) {
	for _, l := range p.layers {
		edit.Suspended = append(edit.Suspended, l.suspended...)
	}
	if p.cfg.OnEdit != nil {
		p.cfg.OnEdit(edit)
	}
}

// expire returns the ids of a layer's skills whose time is over.
func (p *Publisher) expire(l *layer) []string {
	ended := l.expire(p.cfg.Now())
	if l.source == p.cfg.Stored {
		// If this fails, the next start finds the leases over and tries again.
		if err := p.cfg.Stored.Delete(ended); err != nil {
			p.cfg.Logger.Warn("cannot delete skills whose lease has ended", "error", err)
		}
	}
	return ended
}

// relist brings some ids in line with their sources, in one step for readers. Those in ready are prepared already.
func (p *Publisher) relist(by string, ids []string, ready ...*Skill) {
	if len(ids) == 0 || !p.running {
		return
	}
	p.list(by, ids, ready)
}

func (p *Publisher) prepareAll(ids []string, ready []*Skill) []*Skill {
	prepared := make(map[*source.Skill]*Skill, len(ready))
	for _, s := range ready {
		prepared[s.source] = s
	}
	var skills []*Skill
	changed := suppressed{}
	for _, id := range ids {
		r := p.resolve(id, changed)
		delete(p.unlisted, slot{id, false})
		delete(p.unlisted, slot{id, true})
		for _, src := range []*source.Skill{r.own, r.mirrored} {
			if src == nil {
				continue
			}
			s, err := prepared[src], error(nil)
			if s == nil {
				s, err = p.prepare(src, p.proofDay)
			}
			if err == nil {
				err = s.setOrigin(p.layers.holding(src).source)
			}
			if err != nil {
				p.unlisted[slot{id, src.Mirrored}] = notPublished(src, err)
				continue
			}
			skills = append(skills, s)
		}
	}
	p.saveSuppressed(changed)
	return skills
}

func (p *Publisher) saveSuppressed(changed suppressed) {
	if err := p.cfg.Stored.SetSuppressed(changed); err != nil {
		p.cfg.Logger.Error("cannot store which public copies a private skill hides", "error", err)
	}
}

// resolve settles what is published under an id, notes what is not, and adds to changed what must be stored.
func (p *Publisher) resolve(id string, changed suppressed) resolution {
	r := p.layers.resolve(id)
	keep, blocked := p.suppressed.review(p.layers, id, r)
	if !slices.Equal(keep, p.suppressed[id]) {
		changed[id] = keep
		p.suppressed.set(id, keep)
	}
	switch {
	case blocked:
		r.own = nil
		p.hidden[id] = problem.New(problem.Skill, id,
			"the id was made private, so the older copy in %s is not published; to make it public, edit that copy or publish it again", r.owner.place(id))
	case r.hidden == nil:
		delete(p.hidden, id)
	case r.hidden.source == p.cfg.Stored:
		p.hidden[id] = problem.New(problem.Skill, id, "%s hides a stored copy; withdraw the id to remove the copy", r.owner.place(id))
	default:
		p.hidden[id] = problem.New(problem.Skill, id, "the copy in %s hides the one in %s", r.owner.place(id), r.hidden.place(id))
	}
	return r
}

func (p *Publisher) list(by string, ids []string, ready []*Skill) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	skills := p.prepareAll(ids, ready)
	p.mu.Lock()
	removed, added := p.roster.replace(ids, skills)
	if name := p.chooseName(); name != p.name {
		p.name = name
		p.revision.Add(1)
	}
	p.mu.Unlock()

	if len(removed)+len(added) > 0 {
		p.report(removed, added)
	}
	p.announce(Edit{Removed: removed, Added: added, By: by})
	p.issuer.stale = true
	p.issueIfDue()
	p.wake.Raise() // for a head that has to wait, and for a new lease
}

func (p *Publisher) report(removed, added []*Skill) {
	renewedAt := p.issuer.renewedAt
	p.cfg.OnChange(catalog.Change{
		Publisher: listing.Publisher{
			PeerID: p.cfg.ID.String(), Name: p.name, Member: p.standing.Member, ClaimedURL: p.cfg.PublicURL,
			RenewedAt: renewedAt, ExpiresAt: renewedAt.Add(p.cfg.TTL),
		},
		Removed: recordsOf(removed), Added: recordsOf(added),
	})
}

func recordsOf(skills []*Skill) []*tree.Record {
	records := make([]*tree.Record, len(skills))
	for i, s := range skills {
		records[i] = s.Record
	}
	return records
}

func (p *Publisher) chooseName() string {
	return cmp.Or(p.standing.Member, p.cfg.Name, p.roster.soleProvider(), DefaultName(p.cfg.ID))
}

// SetStanding has the node's heads and its own list say which member it is.
func (p *Publisher) SetStanding(s Standing) {
	p.changing.Lock()
	defer p.changing.Unlock()
	if s.Member == p.standing.Member && s.Withdrawn == p.standing.Withdrawn {
		return
	}
	p.standing = s
	p.mu.Lock()
	p.name = p.chooseName()
	p.mu.Unlock()
	p.revision.Add(1)
	if p.running {
		p.report(nil, nil)
		p.issue(&p.roster.pages, p.roster.public.size())
	}
}

// DefaultName is the name of a node that has no other: the end of its peer id, since ids all start alike.
func DefaultName(id peer.ID) string {
	text := id.String()
	return text[max(0, len(text)-8):]
}

// Begin lists the skills of all sources, and issues the first head. previous is the last one of an earlier run, or nil.
func (p *Publisher) Begin(previous *tree.Head) {
	p.changing.Lock()
	defer p.changing.Unlock()
	if previous != nil {
		p.issuer.follow(previous)
		if len(previous.Pages) == 0 {
			p.cfg.OnTree(&tree.Tree{Head: previous})
		}
	}
	p.running = true
	var ids []string
	for _, l := range p.layers {
		ids = slices.AppendSeq(slices.AppendSeq(ids, maps.Keys(l.skills)), maps.Keys(l.heldBack))
	}
	p.list("", ids, nil)
	p.noteIfComplete()
}

// Finish issues a last head, which says that the node has stopped, and with withdraw lists nothing.
func (p *Publisher) Finish(withdraw bool) {
	p.changing.Lock()
	defer p.changing.Unlock()
	p.noteRival()
	p.running = false
	if withdraw {
		p.issue(&tree.Builder{}, tree.Size{})
	} else {
		p.issue(&p.roster.pages, p.roster.public.size())
	}
}

// SawNewerHead takes a head in the node's name that another process issued. It
// never blocks. Calls come one at a time.
func (p *Publisher) SawNewerHead(head *tree.Head, joined bool) {
	if waiting := p.rival.Load(); waiting == nil || head.Version.After(waiting.Version) {
		p.rival.Store(&rival{head, !joined})
	}
	p.wake.Raise()
}

func (p *Publisher) noteRival() {
	if r := p.rival.Swap(nil); r != nil {
		p.issuer.noteRival(*r, p.cfg.Now())
	}
}

func (p *Publisher) issueIfDue() {
	p.noteRival()
	if p.running && p.issuer.due(p.cfg.Now()) {
		p.issue(&p.roster.pages, p.roster.public.size())
	}
}

func (p *Publisher) issue(content *tree.Builder, size tree.Size) {
	if p.standing.Withdrawn {
		content = &tree.Builder{}
		size = tree.Size{}
	}
	hashes, pages := content.Pages()
	claims := tree.Claims{Name: p.name, URL: p.cfg.PublicURL, Pages: hashes, Stopped: !p.running, Proof: p.standing.Proof}
	head, renewed := p.issuer.issue(claims, p.cfg.Now())
	if renewed {
		p.report(nil, nil)
	}
	if head != nil {
		p.cfg.OnTree(&tree.Tree{Head: head, Pages: pages, Size: size})
	}
}

// Run withdraws what expires, and renews the head and the proofs, until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	for ctx.Err() == nil {
		p.wake.Wait(ctx, min(p.doDueWork(), maxSleep))
	}
}

// doDueWork returns how long until more is due.
func (p *Publisher) doDueWork() time.Duration {
	p.changing.Lock()
	defer p.changing.Unlock()
	now := p.cfg.Now()
	ids := p.proofsToRenew(now)
	var next time.Time
	for _, l := range p.layers {
		ids = append(ids, p.expire(l)...)
		next = earlier(next, l.nextEnd)
	}
	p.relist("", ids)
	p.issueIfDue()
	return earlier(next, p.issuer.nextDue(now)).Sub(now)
}

func (p *Publisher) proofsToRenew(now time.Time) (ids []string) {
	if p.cfg.Edition != skill.SignedEdition || dayOf(now).Equal(p.proofDay) {
		return nil
	}
	p.proofDay = dayOf(now)
	p.revision.Add(1)
	for at, s := range p.roster.listed {
		if s.ourProof {
			ids = append(ids, at.id)
		}
	}
	return ids
}
