package offer

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
)

const (
	// Each publisher has its own workers, so that one that hangs holds up no other.
	publishersAtOnce    = 16
	workersPerPublisher = 8
)

// Gather calls read for each offer, and returns in order what it made of those for which it did not fail. The context
// that read gets ends after wait; from then on read must answer from what the node holds, or fail at once.
//
// The result is whole unless a read failed that may succeed later. What has been fetched is kept, so the next attempt gets further.
func Gather[T, R any](
	ctx context.Context, wait time.Duration, offers []Offer[T], read func(context.Context, Offer[T]) (R, error),
) (made []R, whole bool) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	results, errs := make([]R, len(offers)), make([]error, len(offers))
	attempt := func(i int) { results[i], errs[i] = read(ctx, offers[i]) }

	byPublisher := map[string][]int{}
	for i, o := range offers {
		byPublisher[o.publisher()] = append(byPublisher[o.publisher()], i)
	}
	inParallel(slices.Collect(maps.Values(byPublisher)), publishersAtOnce, func(positions []int) {
		inParallel(positions, workersPerPublisher, attempt)
	})
	for i, result := range results {
		if errs[i] == nil {
			made = append(made, result)
		}
	}
	return made, !slices.ContainsFunc(errs, mayPass)
}

// mayPass is false of the errors that say that the caller cannot have a skill: it is gone, invalid, or kept from them.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*view.Error](err); ok {
		return refusal.Status == http.StatusTooManyRequests || refusal.Status >= http.StatusInternalServerError
	}
	return err != nil && !errors.Is(err, node.ErrWithheld) && !errors.Is(err, node.ErrBadDescriptor) && !errors.Is(err, node.ErrNoFile)
}

func inParallel[T any](items []T, atOnce int, do func(T)) {
	var workers errgroup.Group
	workers.SetLimit(atOnce)
	for _, item := range items {
		workers.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = workers.Wait() // no worker returns an error
}
