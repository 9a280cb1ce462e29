package node

import (
	"context"
	"slices"

	"github.com/skillnode/skillnode/skill"
)

func (f *askingFinder) lookUp(ctx context.Context, types []skill.Type) error {
	ctx, cancel := f.node.whileOpen(ctx)
	defer cancel()
	f.node.replica.Select(types...)
	if err := f.node.network.Lookup(ctx, types); err != nil {
		return err
	}
	f.node.replica.MarkWhole(types...)
	return nil
}

// held is Complete only for the types that were looked up, and that the cache still has all of.
func (f *askingFinder) held(q Query) (Result, error) {
	q, err := checkQuery(q)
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
