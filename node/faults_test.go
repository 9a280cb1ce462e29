package node_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

// clock is a wall clock that a test can set wrong.
type clock struct{ offset atomic.Int64 }

func (c *clock) set(offset time.Duration) { c.offset.Store(int64(offset)) }
func (c *clock) now() time.Time           { return time.Now().Add(time.Duration(c.offset.Load())) }

func TestWrongClocks(t *testing.T) {
	for _, sign := range []int{+1, -1} {
		inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
			var wrong clock
			wrong.set(time.Duration(sign*2) * time.Minute)
			right := mock.Add(node.Config{})
			skewed := mock.Add(node.Config{Now: wrong.now}, right)
			testnet.PublishIDs(t, right.Node, "right")
			testnet.PublishIDs(t, skewed.Node, "skewed")
			for range 3 * 60 {
				time.Sleep(time.Minute)
				must(t, testnet.AllList(mock.Running(), "right", "skewed"))
			}
			if problems := skewed.Problems(); len(problems) > 0 {
				t.Errorf("two minutes are a problem: %v", problems)
			}

			wrong.set(time.Duration(sign*24) * time.Hour)
			skewed.Stop()
			skewed.Start()
			testkit.Within(t, 10*time.Second, func() error {
				return errors.Join(testnet.HasProblem(skewed.Node, "clock_skew"), testnet.HasProblem(right.Node, "clock_skew"))
			})

			testnet.PublishIDs(t, skewed.Node, "skewed")
			if time.Sleep(time.Minute); skewed.Complete() {
				t.Error("complete with a clock that is a day off")
			}
			wrong.set(0)
			testkit.Within(t, 30*time.Second, func() error { return testnet.AllList(mock.Running(), "right", "skewed") })
		})
	}
}

func TestALaptopIsListedAgainOnWaking(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		var asleepAt atomic.Pointer[time.Time]
		server := mock.Add(node.Config{})
		laptop := mock.Add(node.Config{Now: func() time.Time {
			if at := asleepAt.Load(); at != nil {
				return *at
			}
			return time.Now()
		}}, server)
		testnet.PublishIDs(t, server.Node, "server")
		testnet.PublishIDs(t, laptop.Node, "laptop")
		testnet.AwaitAll(t, mock.Running(), "server", "laptop")

		asleepAt.Store(new(time.Now()))
		mock.Partition(laptop)
		time.Sleep(2 * time.Hour)
		must(t, testnet.Lists(server.Node, node.Query{}, "server"))
		asleepAt.Store(nil)
		mock.Partition()
		testkit.Within(t, 30*time.Second, func() error { return testnet.AllList(mock.Running(), "server", "laptop") })
	})
}

func TestAHealedPartitionBringsNothingWithdrawnBack(t *testing.T) {
	testkit.Slow(t)
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		machines := []*testnet.Machine{mock.Add(node.Config{})}
		for i := range 29 {
			machines = append(machines, mock.Add(node.Config{}, machines[i]))
		}
		left, right := machines[3], machines[27]
		testnet.PublishIDs(t, left.Node, "left, old")
		testnet.PublishIDs(t, right.Node, "right, old")
		testnet.AwaitAll(t, mock.Running(), "left, old", "right, old")
		time.Sleep(time.Minute)

		mock.Partition(machines[:15]...)
		must(t, errors.Join(left.Withdraw("left, old"), right.Withdraw("right, old")))
		testnet.PublishIDs(t, left.Node, "left")
		testnet.PublishIDs(t, right.Node, "right")
		time.Sleep(3 * time.Minute) // each side finds new neighbours, and is content
		must(t, testnet.Lists(machines[0].Node, node.Query{}, "left", "right, old"))

		mock.Partition()
		testkit.Within(t, 30*time.Second, func() error { return testnet.AllList(mock.Running(), "left", "right") })
		must(t, left.Withdraw("left"))
		testkit.Within(t, 2*time.Second, func() error { return testnet.AllList(mock.Running(), "right") })
	})
}

func TestARestoredFolderWinsEvenWithItsClockBehind(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		var wrong clock
		other := mock.Add(node.Config{})
		restored := mock.Add(node.Config{DataDir: t.TempDir(), Now: wrong.now}, other)
		testnet.PublishIDs(t, restored.Node, "backed up")
		restored.Stop()
		backup := filepath.Join(t.TempDir(), "backup")
		must(t, os.CopyFS(backup, os.DirFS(restored.Config.DataDir)))
		time.Sleep(time.Minute)
		restored.Start()
		testnet.PublishIDs(t, restored.Node, "forgotten")
		testnet.AwaitAll(t, mock.Running(), "backed up", "forgotten")
		restored.Stop()

		wrong.set(-2 * time.Minute)
		restored.Config.DataDir = backup
		restored.Start()
		testnet.PublishIDs(t, restored.Node, "next")
		testkit.Within(t, 2*time.Second, func() error { return testnet.AllList(mock.Running(), "backed up", "next") })
		if testnet.HasProblem(restored.Node, "duplicate_identity") == nil {
			t.Error("a restore is taken for a second host")
		}
	})
}

func TestANodeThatLostItsDataTakesBackWhatItPublished(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		forgetful := mock.Add(node.Config{}, mock.Add(node.Config{}))
		testnet.PublishIDs(t, forgetful.Node, "lost")
		testnet.AwaitAll(t, mock.Running(), "lost")
		forgetful.Stop()
		time.Sleep(time.Second)
		forgetful.Start()
		testkit.Within(t, 2*time.Second, func() error { return testnet.AllList(mock.Running()) })
	})
}

func TestPublisherListsApplyToWhatIsCached(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		a := mock.Add(node.Config{})
		b := mock.Add(node.Config{}, a)
		chooser := mock.Add(node.Config{DataDir: t.TempDir()}, a)
		testnet.PublishIDs(t, a.Node, "a")
		testnet.PublishIDs(t, b.Node, "b")
		testnet.PublishIDs(t, chooser.Node, "own")
		for _, lists := range []node.Config{{BlockPublishers: []string{b.ID()}}, {AllowPublishers: []string{a.ID()}}} {
			chooser.Stop()
			chooser.Config.AllowPublishers, chooser.Config.BlockPublishers = nil, nil
			chooser.Start()
			testnet.AwaitAll(t, mock.Running(), "a", "b", "own")

			chooser.Stop()
			chooser.Config.AllowPublishers, chooser.Config.BlockPublishers = lists.AllowPublishers, lists.BlockPublishers
			chooser.Start()
			must(t, testnet.Lists(chooser.Node, node.Query{}, "a", "own"))
			time.Sleep(time.Hour)
			must(t, testnet.AllList([]*node.Node{chooser.Node}, "a", "own"))
		}
	})
}

func TestOneIdentityOnTwoHostsIsNamed(t *testing.T) {
	testkit.Slow(t)
	dir := t.TempDir()
	between := testnet.Start(t, node.Config{})
	first := testnet.Start(t, node.Config{DataDir: dir}, between)
	testnet.PublishIDs(t, first, "first")
	testnet.AwaitAll(t, []*node.Node{between}, "first")
	second := testnet.Start(t, node.Config{IdentityFile: filepath.Join(dir, "identity.key")}, between)
	testnet.PublishIDs(t, second, "second")
	testkit.Eventually(t, func() error {
		return errors.Join(testnet.HasProblem(first, "duplicate_identity"), testnet.Lists(between, node.Query{}, "second"))
	})
}
