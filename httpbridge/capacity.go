package httpbridge

import (
	"context"
	"net/http"
	"sync"
	"time"
)

const (
	// smallSize is what a request may hold without asking, being about what its connection costs
	// anyway. Small requests are therefore served however many large ones are stuck.
	smallSize = 64 << 10

	bodyBudget   = 32 << 20
	answerBudget = 48 << 20
	maxDownloads = 16  // each holds a compressor, and 16 bytes for each skill
	maxStreams   = 256 // each holds a queue of 32 KiB
	maxWorkers   = 8   // each holds at most maxPreparedSize of output
	maxParsers   = 2   // parsing takes tens of times a document's size
	maxToolCalls = 64  // each holds one page of a search, or one descriptor
	maxFetches   = 64  // each holds at most one descriptor

	queueTime = 10 * time.Second
	// answerQueueTime is short, since a prepared answer is in memory while it waits.
	answerQueueTime = 250 * time.Millisecond
)

// capacity bounds what one class of callers can make the bridge hold at once.
type capacity struct {
	bodies  budget
	answers sharedBudget
	// These are who holds the answers, and who holds the downloads.
	sending, streaming transfers

	workers, parsers, fetches, downloads, streams, toolCalls slots
}

func newCapacity() *capacity {
	return &capacity{
		bodies:  budget{free: bodyBudget},
		answers: sharedBudget{free: answerBudget, readers: map[*answer]int{}},
		sending: transfers{calls: map[*call]struct{}{}}, streaming: transfers{calls: map[*call]struct{}{}},
		workers: make(slots, maxWorkers), parsers: make(slots, maxParsers), fetches: make(slots, maxFetches),
		downloads: make(slots, maxDownloads), streams: make(slots, maxStreams), toolCalls: make(slots, maxToolCalls),
	}
}

func errBusy(what string) error {
	return refusalf(http.StatusTooManyRequests, "the bridge is at its limit of %s in progress; try again shortly", what)
}

// slots is a counting semaphore.
type slots chan struct{}

func (s slots) tryTake() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

// take waits long enough for a burst to pass.
func (s slots) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-time.After(queueTime):
	case <-ctx.Done():
	}
	return false
}

func (s slots) give() { <-s }

// budget counts bytes. Nobody waits for it, since a waiter would hold its bytes all the same.
type budget struct {
	mu   sync.Mutex
	free int
}

func (b *budget) take(size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if size > b.free {
		return false
	}
	b.free -= size
	return true
}

func (b *budget) give(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += size
}

// sharedBudget counts the answers being sent, which a slow reader keeps in
// memory after the cache has let them go. Any number of readers share one charge.
type sharedBudget struct {
	mu      sync.Mutex
	free    int
	readers map[*answer]int
}

func (b *sharedBudget) take(a *answer) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.readers[a] == 0 {
		if len(a.body) > b.free && len(b.readers) > 0 { // alone, any answer fits
			return false
		}
		b.free -= len(a.body)
	}
	b.readers[a]++
	return true
}

func (b *sharedBudget) give(a *answer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.readers[a]--; b.readers[a] == 0 {
		delete(b.readers, a)
		b.free += len(a.body)
	}
}
