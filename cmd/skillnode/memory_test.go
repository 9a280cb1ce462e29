package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestOnlyABusyNodeWithASmallHeapGetsMoreRoom(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	percent := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var answered atomic.Int64
		go tuneCollector(ctx, answered.Load)
		after := func(requests int64, wait time.Duration) uint64 {
			answered.Add(requests)
			time.Sleep(wait)
			synctest.Wait()
			return percent()
		}
		testkit.WantEqual(t, "the percentage after a few requests", after(busyRequests-1, loadInterval), gcPercent)
		testkit.WantEqual(t, "more room after many", after(busyRequests, loadInterval) > gcPercent, true)
		testkit.WantEqual(t, "the percentage once it is calm", after(0, calmTime), gcPercent)
	})
	testkit.WantEqual(t, "the percentage for a large heap", busyPercent(200<<20), gcPercent)
}
