// Package publisher is a node's own skills. It merges those of the folder, of
// the API and of mirrors, lists them in the catalog, and signs the public ones
// into a tree for the network.
package publisher

import (
	"context"
	"crypto/ed25519"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/trust/proof"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

// Config sets up a Publisher.
type Config struct {
	ID        peer.ID
	Key       crypto.PrivKey
	Name      string // empty takes the provider named in the skills
	PublicURL string // without a trailing slash; may be empty
	TTL       time.Duration
	Edition   skill.Edition
	Mirrors   int // how many SetMirror will hear from

	Disk    *store.Store // nil stores nothing
	Catalog *catalog.Catalog
	// OnTree receives each new signed tree, and OnPrivate is called when a private skill has changed.
	OnTree    func(*tree.Tree)
	OnPrivate func()

	Now    func() time.Time
	Logger *slog.Logger
}

// Skill is a skill as the node publishes it.
type Skill struct {
	Record     *tree.Record
	Descriptor []byte // nil for a link; held even where the record names none

	source   *source.Skill
	size     tree.Size
	unsigned error // why edition 1.0 left it without a proof
	ourProof bool
}

// Publisher is safe for concurrent use.
type Publisher struct {
	cfg      Config
	signer   *proof.Signer // nil without a public URL and an Ed25519 key
	started  time.Time
	wake     loop.Signal
	revision atomic.Uint64
	rival    atomic.Pointer[tree.Head]

	// changing is held for the whole of a change, disk writes and signing included.
	changing    sync.Mutex
	files       folder.Contents
	stored      map[string]stored
	nextLapse   time.Time // no lease ends before it; zero if none does
	mirrors     mirrors
	builder     tree.Builder
	publicSize  tree.Size
	privateSize tree.Size
	providers   map[string]int // how many public skills name each
	issuer      issuer

	// mu guards what readers need, so that they never wait for a change. Writers hold both.
	mu       sync.RWMutex
	listed   map[slot]*Skill
	paths    map[string]string // of descriptor files, to their ids
	rejected map[slot]rejection
	name     string
	proofDay time.Time
	troubles troubles
}

// New loads the stored skills. Nothing is signed for the network before Begin.
func New(cfg Config) (*Publisher, error) {
	now := cfg.Now()
	p := &Publisher{
		cfg: cfg, started: now, wake: loop.NewSignal(), proofDay: dayOf(now),
		stored: map[string]stored{}, providers: map[string]int{}, issuer: newIssuer(now),
		mirrors: mirrors{links: make([]map[string]*source.Skill, cfg.Mirrors)},
		listed:  map[slot]*Skill{}, paths: map[string]string{}, rejected: map[slot]rejection{},
	}
	p.name = p.chooseName()
	if raw, err := cfg.Key.Raw(); err == nil && cfg.PublicURL != "" && cfg.Key.Type() == crypto.Ed25519 {
		if p.signer, err = proof.NewSigner(ed25519.PrivateKey(raw), cfg.PublicURL); err != nil {
			return nil, err
		}
	}
	return p, p.loadStored()
}

// Run renews the head, the proofs and the catalog's dates, and ends leases, until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	// Timers stand still while a laptop sleeps, so the wall clock is read at least this often.
	const maxNap = 2 * time.Second
	for ctx.Err() == nil {
		p.wake.Wait(ctx, min(p.tend(), maxNap))
	}
}

// tend does what is due, and returns how long until more is.
func (p *Publisher) tend() time.Duration {
	p.changing.Lock()
	defer p.changing.Unlock()
	now := p.cfg.Now()
	p.endLeases(now)
	p.endCarryOver(now)
	p.renewProofs(now)
	p.issueIfDue(now)
	if p.issuer.stale {
		return time.Second / headsPerSecond
	}
	next := p.issuer.renewAt
	if !p.nextLapse.IsZero() && p.nextLapse.Before(next) {
		next = p.nextLapse
	}
	return next.Sub(now)
}

// Get returns the skill with that id, or nil. It passes over mirrored links.
func (p *Publisher) Get(id string) *Skill {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.listed[slot{id: id}]
}

// IDAt returns the id of the skill published from that path of the skills folder.
func (p *Publisher) IDAt(path string) (id string, ok bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	id, ok = p.paths[path]
	return id, ok
}

// Private returns the private skills by id.
func (p *Publisher) Private() map[string]*Skill {
	p.mu.RLock()
	defer p.mu.RUnlock()
	private := map[string]*Skill{}
	for at, s := range p.listed {
		if s.Record.Access == skill.Private {
			private[at.id] = s
		}
	}
	return private
}

// Name returns the provider name that the node goes by.
func (p *Publisher) Name() string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.name
}

// Revision moves when the node's index would differ for a reason that the catalog does not see.
func (p *Publisher) Revision() uint64 { return p.revision.Load() }
