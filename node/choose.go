package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/choice"
)

// AmbiguousError means that several publishers have an id, and nothing says which is meant.
type AmbiguousError struct {
	ID         string
	Publishers []Publisher
}

func (e *AmbiguousError) Error() string {
	return choice.Dispute(e.ID, len(e.Publishers)) + "; name one"
}

// Choose picks among the publishers of one id: the only one, or else one whose verified
// domain owns that reverse-domain id. Failing those it returns an *AmbiguousError, unless
// anyone is set. Among several it takes, at random, one that may be running, going by
// their Presence and renewals, and one that is OutOfReach last. It asks nobody; Node.Pick does.
func Choose(id string, publishers []Publisher, anyone bool) (Publisher, error) {
	listings := make([]Skill, len(publishers))
	for i, p := range publishers {
		listings[i].ID, listings[i].Publisher = id, p
	}
	candidates, err := candidatesAmong(listings, Ref{ID: id, Any: anyone})
	if err != nil {
		return Publisher{}, err
	}
	return candidates[0].Publisher, nil
}

// Get returns one skill's entry, or ErrNotFound or an *AmbiguousError. It chooses as Choose does.
// A full node answers from memory, and a light one asks as FindContext does.
func (n *Node) Get(ref Ref) (Skill, error) { return n.GetContext(context.Background(), ref) }

// GetContext is Get that waits no longer than ctx lasts.
func (n *Node) GetContext(ctx context.Context, ref Ref) (Skill, error) {
	candidates, err := n.candidates(ctx, ref)
	if err != nil {
		return Skill{}, err
	}
	return candidates[0], nil
}

// Pick is Get, but checks the publishers if there are several to choose from, and takes one
// that answers. If none does within a few seconds, it takes the likeliest to be running.
func (n *Node) Pick(ctx context.Context, ref Ref) (picked Skill, err error) {
	err = n.try(ctx, ref, func(s Skill) error {
		picked = s
		return nil
	})
	return picked, err
}

// Check finds out, within a second, whether a publisher is running. It is ErrNotFound
// for one that lists no skill, or unless private is set, none that is not private.
func (n *Node) Check(ctx context.Context, publisher string, private bool) (Presence, error) {
	id, err := peer.Decode(publisher)
	q := Query{Publisher: id.String(), Private: private, Limit: 1}
	found, _ := n.read().Find(q) // a valid query
	// A light node's cache may lack the publisher, or its return.
	if err == nil && (found.Len() == 0 || found.At(0).Publisher.Presence == Stopped) {
		if found, err = n.finder.list(ctx, q); err != nil {
			return "", err
		}
	}
	if err != nil || found.Len() == 0 {
		return "", fmt.Errorf("%w: %.80q is not a listed publisher", ErrNotFound, publisher)
	}
	if known := found.At(0).Publisher.Presence; id == n.id || known == Stopped {
		return known, nil
	}
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	presence := n.network.Check(ctx, id)
	n.writer.refresh(id.String()) // the network reports it too, but perhaps after the caller's next read
	return presence, nil
}

// try calls use with the skill that ref names, and with other replicas while it fails.
func (n *Node) try(ctx context.Context, ref Ref, use func(Skill) error) error {
	candidates, err := n.candidates(ctx, ref)
	if err != nil {
		return err
	}
	check := func(ctx context.Context, publisher string) (Presence, error) {
		return n.Check(ctx, publisher, ref.Private)
	}
	return choice.Try(ctx, check, candidates, use)
}

// candidates returns the skills that ref may mean, best first, or an error if there is none.
func (n *Node) candidates(ctx context.Context, ref Ref) ([]Skill, error) {
	if ref.ID == "" {
		return nil, fmt.Errorf("%w: no skill has an empty id", ErrNotFound)
	}
	found, err := n.finder.list(ctx, Query{ID: ref.ID, Publisher: ref.Publisher, Private: ref.Private})
	if err != nil {
		return nil, err
	}
	return candidatesAmong(slices.Collect(found.All()), ref)
}

func candidatesAmong(listings []Skill, ref Ref) ([]Skill, error) {
	if len(listings) == 0 {
		return nil, fmt.Errorf("%w: no skill has the id %q", ErrNotFound, ref.ID)
	}
	if candidates := choice.Candidates(listings, ref.Any); len(candidates) > 0 {
		return candidates, nil
	}
	ambiguous := &AmbiguousError{ID: ref.ID}
	for _, s := range listings {
		ambiguous.Publishers = append(ambiguous.Publishers, s.Publisher)
	}
	return nil, ambiguous
}
