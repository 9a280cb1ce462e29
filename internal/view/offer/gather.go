package offer

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/view"
)

const (
	// Each publisher has its own workers, so that one that hangs holds up no other.
	publishersAtOnce    = 16
	workersPerPublisher = 8

	// lull is how long nothing must have arrived for the rest to count as unavailable, and not as on its way.
	lull = time.Second
)

// ErrFetching says that something is on its way, and that a later request may find it.
var ErrFetching = view.Errorf(http.StatusServiceUnavailable, "the node is still fetching these skills from its peers; try again shortly").Because("not_ready")

// Gather calls read for each offer, and returns in order what it made of those for which it did not fail. The context
// that read gets ends after wait; from then on read must answer from what the node holds, or fail at once.
//
// If the time runs out while reads are still succeeding, or a read returns ErrFetching, Gather fails rather than
// pass off a part as all that can be had. What has been fetched is kept, so the next attempt gets further.
func Gather[T, R any](
	ctx context.Context, wait time.Duration, offers []Offer[T], read func(context.Context, Offer[T]) (R, error),
) (made []R, whole bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	deadline, _ := ctx.Deadline()
	var (
		mu             sync.Mutex
		results        = make([]*R, len(offers))
		late, arriving bool
	)
	attempt := func(i int) {
		result, err := read(ctx, offers[i])
		left := time.Until(deadline)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			late, arriving = late || left <= 0, arriving || errors.Is(err, ErrFetching)
			return
		}
		results[i], arriving = &result, arriving || 0 < left && left < lull
	}

	byPublisher := map[string][]int{}
	for i, o := range offers {
		byPublisher[o.publisher()] = append(byPublisher[o.publisher()], i)
	}
	inParallel(slices.Collect(maps.Values(byPublisher)), publishersAtOnce, func(positions []int) {
		inParallel(positions, workersPerPublisher, attempt)
	})
	if late && arriving {
		return nil, false, ErrFetching
	}
	for _, result := range results {
		if result != nil {
			made = append(made, *result)
		}
	}
	return made, len(made) == len(offers), nil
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
