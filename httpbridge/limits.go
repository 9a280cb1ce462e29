package httpbridge

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/view"
)

const (
	// smallSize is what a request may hold without asking, being about what its connection costs
	// anyway. Small requests are therefore served however many large ones are stuck.
	smallSize = 64 << 10

	answerBudget  = 64 << 20
	fileBudget    = 64 << 20
	maxUploads    = 8   // each holds at most 4 MiB
	maxDownloads  = 16  // each holds a compressor, and 16 bytes for each skill
	maxStreams    = 256 // each holds a queue of 32 KiB
	maxQueries    = 8   // each holds at most maxPreparedSize of output
	maxAsks       = 32  // each waits on other nodes or an API, and then holds what a query does
	maxParsers    = 2   // parsing takes tens of times a document's size
	maxSearches   = 64  // each holds one page of a search, or one descriptor
	maxLargeCalls = 64  // each holds a few copies of at most 4 MiB of arguments
	maxFetches    = 64  // each holds at most one descriptor or file, or checks one publisher

	// A request waits only briefly for what a slow client may be holding, and longer for the node's own work.
	clientWait = time.Second
	workWait   = 10 * time.Second
)

// limits bounds what one class of callers can make the bridge hold at once.
type limits struct {
	answers, uploads, downloads, streams, files, largeCalls limit
	queries, asks, parsers, searches, fetches               limit
}

func newLimits() *limits {
	return &limits{
		answers:    newLimit(answerBudget, clientWait, "large answers"),
		uploads:    newLimit(maxUploads, clientWait, "large request bodies"),
		downloads:  newLimit(maxDownloads, clientWait, "large answers"),
		streams:    newLimit(maxStreams, clientWait, fmt.Sprintf("%d event streams", maxStreams)),
		files:      newLimit(fileBudget, workWait, "large files"),
		queries:    newLimit(maxQueries, workWait, "queries"),
		asks:       newLimit(maxAsks, workWait, "queries that wait on others"),
		parsers:    newLimit(maxParsers, workWait, "large request bodies"),
		searches:   newLimit(maxSearches, workWait, "searches over MCP"),
		largeCalls: newLimit(maxLargeCalls, workWait, "calls with large arguments"),
		fetches:    newLimit(maxFetches, workWait, "fetches from peers"),
	}
}

// startQuery takes one of the few places for queries. One that comes to wait on others, under
// the returned context, trades it for one of the places for those.
func (l *limits) startQuery(ctx context.Context) (_ context.Context, release func(), err error) {
	leaveQueries, err := l.queries.Take(ctx, 1)
	if err != nil {
		return nil, nil, err
	}
	leaveQueries = sync.OnceFunc(leaveQueries)
	trading, leaveAsks := door.OnWait(ctx, func() (func(), error) {
		leaveQueries()
		return l.asks.Take(ctx, 1)
	})
	return trading, func() {
		leaveAsks()
		leaveQueries()
	}, nil
}

// limit is a semaphore that refuses with 429 after a wait.
type limit struct {
	room *semaphore.Weighted
	wait time.Duration
	what string
}

func newLimit(size int64, wait time.Duration, what string) limit {
	return limit{semaphore.NewWeighted(size), wait, what}
}

func (l limit) Take(ctx context.Context, n int) (release func(), err error) {
	release = func() { l.room.Release(int64(n)) }
	if l.room.TryAcquire(int64(n)) {
		return release, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.wait)
	defer cancel()
	if err := l.room.Acquire(ctx, int64(n)); err != nil {
		return nil, view.Errorf(http.StatusTooManyRequests, "the bridge is at its limit of %s in progress; try again shortly", l.what)
	}
	return release, nil
}
