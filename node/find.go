package node

import (
	"context"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// searchPatience is how long a search waits for a text index that is being built.
const searchPatience = 500 * time.Millisecond

// Find answers from memory, and never waits on the network. A light node has only what it has asked for; see FindContext.
// Just after a large network was loaded, a search may cover only a part of it, and is then not Complete.
func (n *Node) Find(q Query) (Result, error) { return n.findWhere(q, nil, nil) }

func (n *Node) findWhere(q Query, test catalog.Test, meaning *embedding.Query) (Result, error) {
	q, err := checkQuery(q)
	if err != nil {
		return Result{}, err
	}
	complete := len(n.incomplete(q.Type)) == 0 // first, so that it vouches for no more than is then found
	found, err := n.read().FindWhere(q, test, meaning)
	found.Complete = found.Complete && complete && len(n.incomplete(q.Type)) == 0 // the process may have been paused in between
	if !n.cfg.Client && n.Asks(q) {
		found.Complete = false
	}
	return found, err
}

// FindContext is Find that may wait, until ctx ends, for what the node must ask of others.
//
// With Config.Embeddings it ranks by meaning too. If the API gives no answer in 0.8 s, it goes by words and is Fleeting.
//
// A light node asks full ones, and answers with at most MaxLightPage skills. If it reaches
// none it answers from its cache, and is not Complete. A Config.Client has no such bound,
// and no cache to fall back on, so it fails with ErrUnreachable. Verified is ErrLight on both.
func (n *Node) FindContext(ctx context.Context, q Query) (Result, error) {
	if n.Asks(q) {
		return n.ask(ctx, q)
	}
	if !n.embeds(q) {
		return n.Find(q)
	}
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	meaning := n.meanings.Query(ctx, q.Text, q.Private)
	found, err := n.findWhere(q, nil, meaning)
	found.Fleeting = found.Fleeting || meaning == nil
	return found, err
}

// Waits reports whether FindContext may wait for that query, on other nodes or on the embeddings API.
func (n *Node) Waits(q Query) bool { return n.Asks(q) || n.embeds(q) }

func (n *Node) embeds(q Query) bool { return n.meanings != nil && q.Searches() }

// Watch reports changes from now on to the skills that q selects, ignoring its
// Text, Limit and Cursor. To follow a list, call Watch and then Find. A slow reader
// never holds the node up; it gets a Missed event. The channel closes with ctx or the node.
// A light node hears only of its own skills, and for others it is ErrLight.
func (n *Node) Watch(ctx context.Context, q Query) (<-chan Event, error) {
	if !n.cfg.Client && n.Asks(q) {
		return nil, fmt.Errorf("%w, so it does not hear of other publishers' changes; watch a full node, or ask again", ErrLight)
	}
	q, err := checkQuery(q)
	if err != nil {
		return nil, err
	}
	return n.read().Watch(ctx, q)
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

// Complete reports whether the node knows of no reason why it would lack a skill. Status lists the reasons.
func (n *Node) Complete() bool { return len(n.incomplete("")) == 0 }

// incomplete returns those reasons, for one type or, given "", for all.
func (n *Node) incomplete(only skill.Type) []Problem {
	if n.cfg.Client { // what it has looked up stands without its peers
		return append(n.replica.Incomplete(), n.lookups.incomplete(only, n.replica.LastExpiry())...)
	}
	reasons := append(n.network.Incomplete(), n.replica.Incomplete()...)
	if last := n.shortfall.Load(); last != nil && len(reasons) == 0 && time.Now().Before(last.until) {
		reasons = append(reasons, last.reason)
	}
	return reasons
}

// Revision returns a number that moves whenever an answer could differ, Complete aside. Private
// changes move it only with private set, and a publisher's times and presence only with renewals set.
func (n *Node) Revision(private, renewals bool) uint64 {
	if renewals {
		return n.RevisionOf(listing.Publishers, private)
	}
	return n.RevisionOf(listing.Ranking, private)
}

// RevisionOf is Revision for an answer that depends on no more than one aspect.
// A light node is not told of changes, so its revisions also move every second.
func (n *Node) RevisionOf(aspect listing.Aspect, private bool) uint64 {
	revision := n.read().Revision(aspect, private) + n.own.Revision()
	if n.meanings != nil && aspect >= listing.Ranking {
		revision += n.meanings.Revision(private)
	}
	if n.Light() {
		revision += uint64(time.Since(n.startedAt) / time.Second)
	}
	return revision
}

// WarmSearch builds the text index in the background. Otherwise the first search builds it.
func (n *Node) WarmSearch() { n.read().WarmSearch() }

// whileOpen makes a caller's wait end with the node.
func (n *Node) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	return loop.Either(ctx, n.sources.Context())
}
