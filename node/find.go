package node

import (
	"context"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/skill"
)

// searchPatience is how long a search waits for a text index that is being built.
const searchPatience = 500 * time.Millisecond

// Find answers from memory, and never waits on the network. A light node has there only what it has asked for, so use FindContext
// in code that may run on one. Just after a large network was loaded, a search may cover only a part of it, and is then not Complete.
func (n *Node) Find(q Query) (Result, error) { return n.finder.held(q) }

// FindContext is Find that may wait, until ctx ends, for what the node must ask of others.
//
// With Config.Embeddings it ranks by meaning too. If the API gives no answer in 0.8 s, it goes by words and is Fleeting.
//
// A light node asks full ones, and answers with at most MaxLightPage skills. If it reaches
// none it answers from its cache, and is not Complete. A Config.Client goes on to further pages,
// and fails with ErrUnreachable. Verified is ErrLight on both.
func (n *Node) FindContext(ctx context.Context, q Query) (Result, error) {
	if n.meanings == nil || !q.Searches() {
		return n.finder.find(ctx, q)
	}
	if err := door.BeforeWait(ctx); err != nil {
		return Result{}, err
	}
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	meaning := n.meanings.Query(ctx, q.Text, q.Private)
	found, err := n.findWhere(q, nil, meaning)
	found.Fleeting = found.Fleeting || meaning == nil
	return found, err
}

// Lookup returns once Find knows every skill of some types, or of all if none is given. It is for a Config.Client that
// has many queries to make, which it then keeps to itself. Find is Complete for a type while the cache has all of it.
// A full node only waits until it is ready.
func (n *Node) Lookup(ctx context.Context, types ...skill.Type) error {
	if len(types) == 0 {
		types = skill.Types()
	}
	return n.finder.lookUp(ctx, types)
}

// Watch reports changes from now on to the skills that q selects, ignoring its
// Text, Limit and Cursor. To follow a list, call Watch and then Find. A slow reader
// never holds the node up; it gets a Missed event. The channel closes with ctx or the node.
// A light node hears only of its own skills, and for others it is ErrLight.
func (n *Node) Watch(ctx context.Context, q Query) (<-chan Event, error) {
	q, err := n.checkQuery(q)
	if err == nil && q.Publisher != n.idText {
		err = n.finder.needNetwork("it does not hear of other publishers' changes; watch a full node, or ask again")
	}
	if err != nil {
		return nil, err
	}
	return n.read().Watch(ctx, q)
}

func (n *Node) checkQuery(q Query) (Query, error) {
	if q.Publisher != "" {
		if id, err := peer.Decode(q.Publisher); err == nil {
			q.Publisher = id.String() // it has two spellings
		} else if !n.team.Gated() || team.CheckName(q.Publisher) != nil {
			return q, fmt.Errorf("%w: publisher %.80q is not a peer id", ErrBadQuery, q.Publisher)
		}
	}
	if q.Type != "" {
		if _, err := skill.ParseType(string(q.Type)); err != nil {
			return q, fmt.Errorf("%w: %w", ErrBadQuery, err)
		}
	}
	return q, nil
}

// Complete reports whether the node knows of no reason why it would lack a skill. Status lists the reasons.
func (n *Node) Complete() bool { return len(n.finder.incomplete()) == 0 }

// WarmSearch builds the text index in the background. Otherwise the first search builds it.
func (n *Node) WarmSearch() { n.read().WarmSearch() }

// whileOpen makes a caller's wait end with the node.
func (n *Node) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	return loop.Either(ctx, n.sources.Context())
}
