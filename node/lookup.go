package node

import (
	"context"
	"slices"

	"github.com/skillnode/skillnode/skill"
)

func (f *askingFinder) lookUp(ctx context.Context, types []skill.Type) error {
	isLeftOut := func(t skill.Type) bool { return !slices.Contains(types, t) }
	if !slices.ContainsFunc(skill.Types(), isLeftOut) {
		return f.cacheAll(ctx, Query{})
	}
	for _, t := range types {
		if err := f.cacheAll(ctx, Query{Type: t}); err != nil {
			return err
		}
	}
	return nil
}

// cacheAll pages through a list, which leaves it in the cache, and marks its types as whole if all of it is there.
func (f *askingFinder) cacheAll(ctx context.Context, q Query) error {
	listed, err := f.askPages(ctx, q, maxListPages)
	if err != nil {
		return err
	}
	if err := f.dropWithdrawn(ctx, q, listed); err != nil {
		return err
	}
	cached, err := f.node.read().Find(q)
	if err == nil && listed.Complete && cached.Len() == listed.Len() {
		f.node.replica.MarkWhole(typesOf(q, listed)...)
	}
	return err
}

// dropWithdrawn asks about each cached publisher that a list no longer has, which brings its newest head.
func (f *askingFinder) dropWithdrawn(ctx context.Context, q Query, listed Result) error {
	current := map[string]bool{}
	for s := range listed.All() {
		current[s.Publisher.PeerID] = true
	}
	cached, err := f.node.read().Find(q)
	if err != nil || !listed.Complete {
		return err
	}
	for s := range cached.All() {
		if q.Publisher = s.Publisher.PeerID; !current[q.Publisher] {
			current[q.Publisher] = true
			if _, err := f.askPages(ctx, q, 1); err != nil {
				return err
			}
		}
	}
	return nil
}

// held is Complete only for the types that were looked up, and that the cache still has all of.
func (f *askingFinder) held(q Query) (Result, error) {
	q, err := f.node.checkQuery(q)
	switch {
	case err != nil:
		return Result{}, err
	case f.isOwn(q):
		return f.local.held(q)
	}
	wholeBefore := f.node.replica.WholeTypes()
	found, err := f.node.read().Find(q)
	wholeAfter := f.node.replica.WholeTypes()
	for _, t := range typesOf(q, found) {
		found.Complete = found.Complete && slices.Contains(wholeBefore, t) && slices.Contains(wholeAfter, t)
	}
	return found, err
}

// typesOf returns the types that may have a match for a query, given what was found.
func typesOf(q Query, found Result) []skill.Type {
	switch {
	case q.Type != "":
		return []skill.Type{q.Type}
	case q.ID != "" && q.Publisher != "" && found.Len() == 1:
		return []skill.Type{found.At(0).CapabilityType}
	}
	return skill.Types()
}
