package node

import (
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestCountingProblemsIsRareAndNeverWaitsLong(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		tasks := loop.NewGroup()
		defer tasks.Stop()
		var counter problemCounter
		var problems []Problem
		var busy time.Duration
		list := func() []Problem { // finds one more each time
			time.Sleep(busy)
			problems = append(problems, Problem{Kind: "file"})
			return problems
		}
		want := func(count int, wait time.Duration) {
			t.Helper()
			for range 3 {
				began := time.Now()
				got := counter.get(tasks, list)["file"]
				if took := time.Since(began); got != count || took != wait {
					t.Fatalf("counted %d in %v, want %d in %v", got, took, count, wait)
				}
			}
		}
		want(1, 0)
		time.Sleep(countLife)
		want(2, 0)
		time.Sleep(countLife)
		busy = time.Minute
		want(2, countWait)
		time.Sleep(time.Minute)
		want(3, 0)
	})
}
