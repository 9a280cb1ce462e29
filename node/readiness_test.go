package node_test

import (
	"errors"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

func TestIncompleteUntilTheFirstPeerIsUp(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		a := mock.Prepare(node.Config{})
		b := mock.Add(node.Config{}, a)
		c := mock.Add(node.Config{}, b)
		testnet.PublishIDs(t, b.Node, "early")
		time.Sleep(10 * time.Minute)
		must(t, testnet.Lists(c.Node, node.Query{}, "early"))
		if b.Complete() || c.Complete() || b.Ready() || c.Ready() {
			t.Fatal("a node is complete though the network that it was told to join is down")
		}
		must(t, errors.Join(testnet.HasProblem(b.Node, "unreachable"), testnet.HasProblem(c.Node, "not_joined")))

		a.Start()
		testkit.Within(t, 10*time.Second, func() error { return testnet.AllList(mock.Running(), "early") })
	})
}

func TestNodesThatNameEachOtherGetReady(t *testing.T) {
	shapes := map[string]func(i int, all []*testnet.Machine) []*testnet.Machine{
		"ring":                  func(i int, all []*testnet.Machine) []*testnet.Machine { return all[(i+1)%5:][:1] },
		"one list, with a dead": func(_ int, all []*testnet.Machine) []*testnet.Machine { return all },
	}
	for name, peersOf := range shapes {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
				var all []*testnet.Machine
				for range 6 {
					all = append(all, mock.Prepare(node.Config{}))
				}
				for i, machine := range all[:5] {
					for _, other := range peersOf(i, all) {
						machine.Config.Peers = append(machine.Config.Peers, other.Addr())
					}
					machine.Start()
				}
				testkit.Within(t, 10*time.Second, func() error { return testnet.AllList(mock.Running()) })
			})
		})
	}
}

func TestLosingEveryPeerMakesANodeIncomplete(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		founder := mock.Add(node.Config{})
		joiner := mock.Add(node.Config{}, founder)
		testnet.AwaitAll(t, mock.Running())

		mock.Partition(joiner)
		time.Sleep(10 * time.Second)
		if founder.Complete() || joiner.Complete() || !joiner.Ready() {
			t.Fatalf("complete: %v and %v; ready: %v", founder.Complete(), joiner.Complete(), joiner.Ready())
		}
		time.Sleep(2 * time.Minute)
		if !founder.Complete() || joiner.Complete() {
			t.Fatal("only the node that was told to join another should go on waiting")
		}
		mock.Partition()
		testkit.Within(t, 10*time.Second, func() error { return testnet.AllList(mock.Running()) })
	})
}

func TestTheFirstNodeCanDisappearForGood(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		first := mock.Add(node.Config{})
		b, c := mock.Add(node.Config{DataDir: t.TempDir()}, first), mock.Add(node.Config{DataDir: t.TempDir()}, first)
		time.Sleep(time.Minute)
		first.Stop()
		b.Stop()
		c.Stop()

		b.Start()
		testnet.PublishIDs(t, b.Node, "later")
		c.Start()
		testkit.Within(t, 30*time.Second, func() error { return testnet.AllList(mock.Running(), "later") })
	})
}

func TestAChoosyPeerDoesNotVouchForTheNetwork(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		blocked := mock.Add(node.Config{})
		testnet.PublishIDs(t, blocked.Node, "blocked there")
		choosy := mock.Add(node.Config{BlockPublishers: []string{blocked.ID()}}, blocked)
		time.Sleep(time.Minute)
		newcomer := mock.Add(node.Config{}, choosy)
		must(t, newcomer.WaitReady(t.Context()))
		must(t, testnet.Lists(newcomer.Node, node.Query{}, "blocked there"))
	})
}

func TestWakingUpIsNotComplete(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		var later clock
		server := mock.Add(node.Config{Now: later.now})
		laptop := mock.Add(node.Config{Now: later.now}, server)
		testnet.PublishIDs(t, server.Node, "server")
		time.Sleep(time.Minute)
		later.set(2 * time.Hour)
		if found, _ := laptop.Find(node.Query{}); found.Total == 0 && found.Complete {
			t.Error("everything has expired, and the answer is complete")
		}
		testkit.Within(t, 30*time.Second, func() error { return testnet.AllList(mock.Running(), "server") })
	})
}

func TestWhatIsLeftBecomesTheNetwork(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		first := mock.Add(node.Config{})
		survivor := mock.Add(node.Config{}, first)
		testnet.AwaitAll(t, mock.Running())
		first.Stop()
		time.Sleep(time.Hour)
		mock.Add(node.Config{}, survivor)
		testkit.Within(t, 10*time.Second, func() error { return testnet.AllList(mock.Running()) })
	})
}

func TestAFounderRestartedAloneIsReadyButNotComplete(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		founder := mock.Add(node.Config{DataDir: t.TempDir()})
		joiner := mock.Add(node.Config{}, founder)
		time.Sleep(time.Minute)
		founder.Stop()
		joiner.Stop()
		founder.Start()
		if time.Sleep(time.Second); !founder.Ready() || founder.Complete() {
			t.Errorf("ready: %v, complete: %v", founder.Ready(), founder.Complete())
		}
	})
}
