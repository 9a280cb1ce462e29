package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/skill"
)

// askingFinder is a light node's. It puts queries to full nodes, and its catalog is a cache of what they brought.
type askingFinder struct {
	askPolicy
	node      *Node
	local     localFinder // for the node's own skills
	startedAt time.Time
	shortfall atomic.Pointer[shortfall]
}

// askPolicy is how far a light node goes for an answer.
type askPolicy struct {
	maxPages    int  // of MaxLightPage skills, in one answer
	askAllPeers bool // the configured peers are asked besides the holders, since they may not know each other
	useCache    bool // if no holder answers; otherwise that is ErrUnreachable
}

func (f *askingFinder) isOwn(q Query) bool { return idOf(q.Publisher) == f.node.id }

func (f *askingFinder) find(ctx context.Context, q Query) (Result, error) {
	q, err := f.node.checkQuery(q)
	switch {
	case err != nil:
		return Result{}, err
	case f.isOwn(q):
		return f.local.held(q)
	case q.Verified:
		return Result{}, f.needNetwork("it cannot tell which publishers are verified; leave that filter out, or ask a full node")
	case f.namesPrivate(q):
		return f.findUnasked(q)
	}
	found, err := f.askPages(ctx, q, f.maxPages)
	if f.useCache && errors.Is(err, ErrUnreachable) && !errors.Is(err, context.Canceled) {
		found, err = f.held(q)
		found.Complete = false
	}
	found.Fleeting = true
	return found, err
}

func (f *askingFinder) list(ctx context.Context, q Query) (Result, error) {
	if f.isOwn(q) {
		return f.local.list(ctx, q)
	}
	if found, err := f.held(q); err != nil || found.Complete {
		return found, err
	}
	found, err := f.find(ctx, q)
	if err == nil && q.ID != "" && found.Len() == 0 && !found.Complete {
		return Result{}, fmt.Errorf("%w that holds the whole network, and the id %q is not in the cache", ErrUnreachable, q.ID)
	}
	return found, err
}

// namesPrivate reports whether a query has the id of a private skill that it may find, which asking would give away.
// A plain word is not taken for an id, or a peer could stop every search for it by sharing a skill.
func (f *askingFinder) namesPrivate(q Query) bool {
	isPrivateID := func(id, publisher string) bool {
		found, _ := f.node.read().Find(Query{ID: id, Publisher: publisher, Private: true}) // a valid query
		return slices.ContainsFunc(slices.Collect(found.All()), isPrivate)
	}
	text := strings.TrimSpace(q.Text)
	return q.Private && (q.ID != "" && isPrivateID(q.ID, q.Publisher) || strings.ContainsAny(text, "./-_") && isPrivateID(text, ""))
}

func isPrivate(s Skill) bool { return s.Access == skill.Private }

// findUnasked answers from the cache alone. Any peer may share a skill under
// any id, so one that has no rival there must not pass for the only one.
func (f *askingFinder) findUnasked(q Query) (Result, error) {
	cached, err := f.held(q)
	found := cached.WithSkills(cached.Len(), func(i int) Skill {
		s := cached.At(i)
		s.Publisher.MayHaveRivals = q.Publisher == "" && s.Publisher.PeerID != f.node.idText
		return s
	})
	found.Complete = q.ID != "" && q.Publisher != "" && found.Len() == 1
	found.Fleeting = true
	return found, err
}

func (f *askingFinder) fetchSigned(ctx context.Context, found Result, fetch func(context.Context, Skill) ([]byte, error)) {
	const wait, atOnce = 5 * time.Second, 8
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var fetches errgroup.Group
	fetches.SetLimit(atOnce)
	for s := range found.All() {
		if s.Edition == skill.SignedEdition && ctx.Err() == nil {
			fetches.Go(func() error {
				_, err := fetch(ctx, s)
				return err
			})
		}
	}
	_ = fetches.Wait() // the caller sees which are missing
}

func (*askingFinder) needNetwork(consequence string) error {
	return fmt.Errorf("%w, so %s", ErrLight, consequence)
}

func (f *askingFinder) incomplete() []Problem {
	reasons := f.local.incomplete()
	if last := f.shortfall.Load(); len(reasons) == 0 && last != nil && time.Now().Before(last.until) {
		return []Problem{last.reason}
	}
	return reasons
}

// unseenChanges moves every second, since nobody tells a light node of a change.
func (f *askingFinder) unseenChanges() uint64 { return uint64(time.Since(f.startedAt) / time.Second) }
