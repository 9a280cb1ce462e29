package loop_test

import (
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
)

func TestAQueueRunsTasksInOrderAndReleasesWaitersWhenStopped(t *testing.T) {
	group := loop.NewGroup()
	q := loop.NewQueue(group)
	var got, want []int
	for i := range 1000 {
		want = append(want, i)
		q.Add(func() { got = append(got, i) })
	}
	q.Wait()
	if !slices.Equal(got, want) {
		t.Errorf("ran %v", got)
	}

	group.Stop()
	for range 1000 {
		q.Add(func() { t.Error("a task ran after Stop") })
	}
	q.Wait()
}

func TestBackoffDoublesUpToItsMaximum(t *testing.T) {
	b := loop.Backoff{First: time.Second, Max: 5 * time.Second}
	for range 2 {
		for _, seconds := range []int{1, 2, 4, 5, 5} {
			if got, most := b.Next(), time.Duration(seconds)*time.Second; got > most || got < most*3/4 {
				t.Errorf("paused %v, want about %v", got, most)
			}
		}
		b.Reset()
	}
}
