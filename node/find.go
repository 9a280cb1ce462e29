package node

import (
	"context"
	"fmt"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/skill"
)

// Find answers from memory, and never waits on the network.
func (n *Node) Find(q Query) (Result, error) {
	q, err := checkQuery(q)
	if err != nil {
		return Result{}, err
	}
	n.replica.Expire()
	complete := n.Complete() // first, so that it vouches for no more than is then found
	found, err := n.catalog.Find(q)
	found.Complete = complete
	return found, err
}

// Watch reports changes from now on to the skills that q selects, ignoring its
// Text, Limit and Cursor. To follow a list, call Watch and then Find. A slow reader
// never holds the node up; it gets a Missed event. The channel closes with ctx or the node.
func (n *Node) Watch(ctx context.Context, q Query) (<-chan Event, error) {
	q, err := checkQuery(q)
	if err != nil {
		return nil, err
	}
	return n.catalog.Watch(ctx, q)
}

func checkQuery(q Query) (Query, error) {
	if q.Publisher != "" {
		id, err := peer.Decode(q.Publisher)
		if err != nil {
			return q, fmt.Errorf("%w: publisher %.80q is not a peer id", ErrBadQuery, q.Publisher)
		}
		q.Publisher = id.String() // it has two spellings
	}
	if q.Type != "" {
		if _, err := skill.ParseType(string(q.Type)); err != nil {
			return q, fmt.Errorf("%w: %w", ErrBadQuery, err)
		}
	}
	return q, nil
}

// Complete is false while the node has reason to think that it lacks something: it has not synced
// since it started, slept or lost its peers, its clock is wrong, pages are on their way, or the cache is full.
func (n *Node) Complete() bool { return len(n.network.Incomplete()) == 0 && n.replica.Complete() }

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
	return loop.Either(ctx, n.sources.Context())
}
