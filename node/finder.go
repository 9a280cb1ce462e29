package node

import (
	"context"
	"slices"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/skill"
)

// A finder is how a node answers queries by words: from its copy of the network, or by asking full nodes.
// Start chooses one, and nothing that reads needs to know which.
type finder interface {
	// held answers from memory.
	held(Query) (Result, error)
	// find gives the most current answer, for which it may wait on others.
	find(context.Context, Query) (Result, error)
	// list is find, but answers from memory where that is complete, if only for the query's publisher.
	list(context.Context, Query) (Result, error)
	// lookUp returns once held knows every skill of some types.
	lookUp(context.Context, []skill.Type) error
	// fetchSigned calls fetch for those skills of an answer whose descriptors are worth having ahead, unless it sees to those itself.
	fetchSigned(ctx context.Context, found Result, fetch func(context.Context, Skill) ([]byte, error))

	// needNetwork fails with ErrLight, and that consequence, unless the node holds the whole network.
	needNetwork(consequence string) error
	// incomplete returns the reasons to think that find would lack a skill.
	incomplete() []Problem
	// unseenChanges moves whenever find may answer differently although the catalog has not changed.
	unseenChanges() uint64
}

// localFinder is a full node's. Sync keeps the whole network in its catalog.
type localFinder struct{ node *Node }

func (f localFinder) held(q Query) (Result, error) { return f.node.findWhere(q, nil, nil) }

func (f localFinder) find(_ context.Context, q Query) (Result, error) { return f.held(q) }

// list vouches for any publisher that the node lists, since it has all of a publisher's skills or none.
func (f localFinder) list(_ context.Context, q Query) (Result, error) {
	found, err := f.held(q)
	if err != nil || found.Complete || found.Fleeting || q.Publisher == "" {
		return found, err
	}
	listed, err := f.held(Query{Publisher: q.Publisher, Private: q.Private, Limit: 1})
	found.Complete = listed.Total > 0 || idOf(q.Publisher) == f.node.id
	return found, err
}

func (f localFinder) lookUp(ctx context.Context, _ []skill.Type) error { return f.node.WaitReady(ctx) }

// fetchSigned leaves them to the prefetcher.
func (localFinder) fetchSigned(context.Context, Result, func(context.Context, Skill) ([]byte, error)) {
}

func (localFinder) needNetwork(string) error { return nil }

func (f localFinder) incomplete() []Problem {
	return slices.Concat(f.node.network.Incomplete(), f.node.replica.Incomplete())
}

func (localFinder) unseenChanges() uint64 { return 0 }

// findWhere answers from the catalog, and is Complete only while the node is. Test and meaning may be nil.
func (n *Node) findWhere(q Query, test catalog.Test, meaning *embedding.Query) (Result, error) {
	q, err := n.checkQuery(q)
	if err != nil {
		return Result{}, err
	}
	complete := n.Complete() // first, so that it vouches for no more than is then found
	found, err := n.read().FindWhere(q, test, meaning)
	found.Complete = found.Complete && complete && n.Complete() // the process may have been paused in between
	return found, err
}
