package main

import (
	"context"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/node"
)

const (
	// gcPercent is low because most of a node's heap is entries that live for
	// hours, and Go's default would let it double between collections.
	gcPercent = 20

	// With so little room, a small heap is collected every hundred requests. So a node that answers
	// busyRequests in one loadInterval may make busyGarbage between collections, until it has been calm for calmTime.
	busyRequests = 100
	busyGarbage  = 12 << 20
	loadInterval = 250 * time.Millisecond
	calmTime     = 2 * time.Second
)

// A load counts what a node answers: requests to its bridge, and the calls of its peers.
type load struct {
	node     *node.Node
	requests atomic.Int64
}

func (l *load) counting(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.requests.Add(1)
		next.ServeHTTP(w, r)
	})
}

func (l *load) total() int64 {
	total := l.requests.Load()
	for kind, count := range door.Of(l.node).CallCounts(true) {
		if kind.Served {
			total += int64(count)
		}
	}
	return total
}

// tuneCollector is for when loading, which mostly makes garbage, is over. It runs until ctx ends.
func tuneCollector(ctx context.Context, answered func() int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	reduceMemory()
	ticker := time.NewTicker(loadInterval)
	defer ticker.Stop()
	var before int64
	var lastBusy time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		total := answered()
		switch {
		case total-before >= busyRequests:
			lastBusy = time.Now()
			debug.SetGCPercent(busyPercent(liveHeap()))
		case !lastBusy.IsZero() && time.Since(lastBusy) >= calmTime:
			lastBusy = time.Time{}
			reduceMemory()
		}
		before = total
	}
}

func reduceMemory() {
	debug.SetGCPercent(gcPercent)
	debug.FreeOSMemory()
}

// busyPercent leaves a large heap as it is, since gcPercent of it is room enough.
func busyPercent(live uint64) int { return max(gcPercent, int(100*busyGarbage/max(live, 4<<20))) }

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
