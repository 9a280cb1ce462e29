package choice

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/node/listing"
)

const (
	// A set is checked checksAtOnce publishers at a time, and setsAtOnce sets side by side.
	checksAtOnce = 4
	setsAtOnce   = 16
	// checkTime bounds all the checks of one choice. A publisher that is silent takes a second of it.
	checkTime = 5 * time.Second
	// maxAttempts bounds the work for an id that thousands publish and none supplies.
	maxAttempts = 8
)

// Check asks whether a publisher is running. An error counts as listing.Unknown.
type Check func(ctx context.Context, peerID string) (listing.Presence, error)

// Try calls use with one of the candidates, which are in Order, and with the next for as long as it
// fails. Among several, it takes one that answers a check. If all fail, it returns the first error.
func Try(ctx context.Context, check Check, candidates []listing.Skill, use func(listing.Skill) error) (failure error) {
	for i := range min(len(candidates), maxAttempts) {
		if rest := candidates[i:]; len(rest) > 1 {
			LiveFirst(ctx, check, rest)
		}
		err := use(candidates[i])
		if err == nil {
			return nil
		}
		if failure == nil {
			failure = err
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failure
}

// LiveFirst moves to the front of each set, which is in Order, the first listing whose publisher answers
// a check, or failing that the likeliest to be running. What it learns goes into each listing's Presence.
func LiveFirst(ctx context.Context, check Check, sets ...[]listing.Skill) {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	c := &checker{check: check, results: map[string]*result{}}
	defer c.running.Wait()
	defer cancel()

	var workers errgroup.Group
	workers.SetLimit(setsAtOnce)
	for _, set := range sets {
		workers.Go(func() error {
			live := c.firstLive(ctx, withinReach(set))
			if live >= 0 {
				set[0], set[live] = set[live], set[0]
				set = set[1:]
			}
			sortByDoubt(set)
			return nil
		})
	}
	_ = workers.Wait() // no worker returns an error
}

// withinReach cuts those that are out of reach from the end of a set, unless all are.
// A skill may well run while its publisher does not, so no check puts one of those first.
func withinReach(set []listing.Skill) []listing.Skill {
	if i := slices.IndexFunc(set, func(s listing.Skill) bool { return s.Publisher.OutOfReach }); i > 0 {
		return set[:i]
	}
	return set
}

// checker checks each publisher once, however many sets it is in.
type checker struct {
	check   Check
	running sync.WaitGroup

	mu      sync.Mutex
	results map[string]*result // by peer id
}

type result struct {
	done     chan struct{}
	presence listing.Presence
}

func (r *result) wait() listing.Presence {
	<-r.done
	return r.presence
}

// firstLive returns an index in set, or -1. It may reorder those that it has yet to check.
func (c *checker) firstLive(ctx context.Context, set []listing.Skill) int {
	for next := 0; next < len(set) && ctx.Err() == nil; {
		batch := nextBatch(set[next:])
		for _, s := range batch {
			c.start(ctx, s.Publisher.PeerID)
		}
		for i := range batch {
			p := &batch[i].Publisher
			found := c.start(ctx, p.PeerID).wait()
			if found != listing.Unknown {
				p.Presence = found
			}
			if found == listing.Connected {
				return next + i
			}
		}
		next += len(batch)
		connectedFirst(set[next:]) // so that a crowd of the silent cannot use up the time
	}
	return -1
}

// nextBatch leaves those that are gone alone while others remain.
func nextBatch(unchecked []listing.Skill) []listing.Skill {
	batch := unchecked[:min(len(unchecked), checksAtOnce)]
	if gone := slices.IndexFunc(batch, func(s listing.Skill) bool { return s.Publisher.Presence.Gone() }); gone > 0 {
		return batch[:gone]
	}
	return batch
}

func connectedFirst(listings []listing.Skill) {
	place := map[listing.Presence]int{listing.Connected: -1}
	slices.SortStableFunc(listings, func(a, b listing.Skill) int { return place[a.Publisher.Presence] - place[b.Publisher.Presence] })
}

// start begins a publisher's check, unless it has begun.
func (c *checker) start(ctx context.Context, peerID string) *result {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.results[peerID]; r != nil {
		return r
	}
	r := &result{done: make(chan struct{}), presence: listing.Unknown}
	c.results[peerID] = r
	c.running.Go(func() {
		defer close(r.done)
		found, err := c.check(ctx, peerID)
		if err == nil {
			r.presence = found
		}
	})
	return r
}
