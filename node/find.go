package node

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/skill"
)

// Query selects skills. A skill must pass every filter that is set, so the zero Query selects all that are not private.
type Query struct {
	Type      skill.Type
	ID        string
	Text      string // words to search for; orders the result by rank
	Tag       string // in any case
	Publisher string // a peer id
	Verified  bool   // only publishers with a verified origin
	Private   bool   // private skills too: the node's own, and those shared with it
	Limit     int    // 0 is no limit
	Cursor    string // the NextCursor of the page before
}

// Skill is an index entry and where it comes from. Its text is its publisher's, and is not safe to print raw.
type Skill struct {
	// DescriptorURL is empty unless the descriptor must be fetched from that very URL.
	skill.Entry
	Tags      []string // shared; do not modify
	Edition   skill.Edition
	Link      bool // the descriptor is only at DescriptorURL; Node.Descriptor cannot get it
	Signed    bool // the descriptor has a proof, which nobody has checked
	Mirrored  bool // the publisher copied the entry from an HTTP provider
	Publisher Publisher
}

// Publisher is a node that lists skills. Only PeerID and VerifiedOrigin are more than its own word.
type Publisher struct {
	PeerID         string    `json:"peer_id"`
	Name           string    `json:"name"`
	RenewedAt      time.Time `json:"renewed_at"`
	ExpiresAt      time.Time `json:"expires_at"`
	VerifiedOrigin string    `json:"verified_origin,omitempty"`
	// ClaimedURL is its public URL. It stays out of JSON so that nobody mistakes it for verified.
	ClaimedURL string `json:"-"`
}

// Result is one page of an answer, as of one moment.
type Result struct {
	Total      int    // of all pages
	NextCursor string // empty on the last page
	Complete   bool   // see Node.Complete

	skills []catalog.Skill
}

// Len returns the number of skills on this page.
func (r Result) Len() int { return len(r.skills) }

// All yields the skills of this page: by rank if the query had text, else by id and publisher.
func (r Result) All() iter.Seq[Skill] {
	return func(yield func(Skill) bool) {
		for _, s := range r.skills {
			if !yield(present(s)) {
				return
			}
		}
	}
}

// Find answers from memory, and never waits on the network.
func (n *Node) Find(q Query) (Result, error) {
	checked, err := q.checked()
	if err != nil {
		return Result{}, err
	}
	n.replica.Expire()
	complete := n.Complete() // first, so that it vouches for no more than is then found
	found, err := n.catalog.Find(checked)
	return Result{Total: found.Total, NextCursor: found.NextCursor, Complete: complete, skills: found.Skills}, err
}

func (q Query) checked() (catalog.Query, error) {
	if q.Publisher != "" {
		id, err := peer.Decode(q.Publisher)
		if err != nil {
			return catalog.Query{}, fmt.Errorf("%w: publisher %.80q is not a peer id", ErrBadQuery, q.Publisher)
		}
		q.Publisher = id.String() // it has two spellings
	}
	if q.Type != "" {
		if _, err := skill.ParseType(string(q.Type)); err != nil {
			return catalog.Query{}, fmt.Errorf("%w: %w", ErrBadQuery, err)
		}
	}
	return catalog.Query(q), nil
}

func present(s catalog.Skill) Skill {
	return Skill{
		Entry: s.Entry, Tags: s.Tags, Edition: s.Edition, Link: s.IsLink(), Signed: s.Signed, Mirrored: s.Mirrored,
		Publisher: presentPublisher(s.Publisher),
	}
}

func presentPublisher(p *catalog.Publisher) Publisher {
	return Publisher{
		PeerID: p.ID, Name: p.Name, RenewedAt: p.RenewedAt, ExpiresAt: p.ExpiresAt,
		VerifiedOrigin: p.VerifiedOrigin, ClaimedURL: p.URL,
	}
}

// Complete is false while the node has reason to think that it lacks something: it has not synced
// since it started, slept or lost its peers, its clock is wrong, pages are on their way, or the cache is full.
func (n *Node) Complete() bool { return n.network.Synced() && n.replica.Complete() }

// Revision returns a number that moves whenever an answer could differ, Complete
// aside. Private changes move it only with private set, and renewals only with renewals set.
func (n *Node) Revision(private, renewals bool) uint64 {
	n.replica.Expire()
	return n.catalog.Revision(private, renewals) + n.own.Revision()
}

// WarmSearch builds the text index in the background. Otherwise the first search builds it.
func (n *Node) WarmSearch() { n.catalog.WarmSearch() }

// Lookup asks the DHT for the publishers of some types, or of all if none is
// given, and returns once Find knows what it found. It is how a Config.Client
// learns anything; other nodes keep themselves up to date.
func (n *Node) Lookup(ctx context.Context, types ...skill.Type) error {
	if len(types) == 0 {
		types = skill.Types()
	}
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	n.replica.Select(types...)
	return n.network.Lookup(ctx, types)
}

// whileOpen makes a caller's wait end with the node.
func (n *Node) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(n.sources.Context(), cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}
