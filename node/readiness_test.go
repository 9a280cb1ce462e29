package node_test

import (
	"errors"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/testkit"
	"github.com/skillnode/skillnode/internal/testnet"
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
