package dht_test

import (
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/store"
)

// startFleet returns a seed that publishes "seed", and peers with no head that have joined it.
func startFleet(t *testing.T, net *faultyNet, size int) (seed *testnet.Machine, fleet []*testnet.Machine) {
	seed = net.Add(node.Config{DataDir: t.TempDir()})
	testnet.PublishIDs(t, seed.Node, "seed")
	for range size {
		fleet = append(fleet, net.Add(node.Config{}, seed))
	}
	testnet.AwaitAll(t, net.Running(), "seed")
	time.Sleep(time.Minute)
	return seed, fleet
}

func (f *faultyNet) failedDialsDuring(d time.Duration, by *testnet.Machine) int64 {
	before := f.failedDials(by.ID()).Load()
	time.Sleep(d)
	return f.failedDials(by.ID()).Load() - before
}

func TestASeedForgetsAFleetThatSaysGoodbye(t *testing.T) {
	testkit.Slow(t)
	testkit.InVirtualTime(t, func(t *testing.T) {
		net := newFaultyNet(t)
		seed, fleet := startFleet(t, net, 24)
		for _, machine := range fleet {
			machine.Stop()
		}
		for range 100 {
			if !seed.Complete() || len(seed.Problems()) > 0 {
				t.Fatalf("complete: %v, problems: %v", seed.Complete(), seed.Problems())
			}
			time.Sleep(50 * time.Millisecond)
		}
		if dials := net.failedDialsDuring(2*time.Hour, seed); dials > 0 {
			t.Errorf("%d dials to the departed", dials)
		}
		seed.Stop()
		disk, err := store.Open(seed.Config.DataDir)
		must(t, err)
		defer disk.Close()
		if peers, err := disk.Peers(); err != nil || len(peers) > 0 {
			t.Errorf("it remembers %v, %v", peers, err)
		}
	})
}

func TestMembersDoNotCallThoseThatSaidGoodbye(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		net := newFaultyNet(t)
		_, fleet := startFleet(t, net, 5)
		for _, machine := range fleet[:4] {
			machine.Stop()
		}
		time.Sleep(time.Second)
		if dials := net.failedDialsDuring(10*time.Minute, fleet[4]); dials > 0 {
			t.Errorf("%d dials to the departed", dials)
		}
	})
}

func TestLostPeersAreCalledEverMoreRarely(t *testing.T) {
	testkit.Slow(t)
	testkit.InVirtualTime(t, func(t *testing.T) {
		const size = 6
		net := newFaultyNet(t)
		seed, fleet := startFleet(t, net, size)
		for _, machine := range fleet {
			crash(machine)
		}
		time.Sleep(10 * time.Hour)
		if problems := seed.Problems(); len(problems) != 1 {
			t.Errorf("want one problem: %v", problems)
		}
		// The pause is now about ten minutes.
		if dials := net.failedDialsDuring(time.Hour, seed); dials < 5*size || dials > 9*size {
			t.Errorf("%d dials in the eleventh hour", dials)
		}
		seed.Stop()
		seed.Start()
		if dials := net.failedDialsDuring(time.Hour, seed); dials > 16*size {
			t.Errorf("%d dials in the hour after a restart", dials)
		}

		// One that comes back is called promptly when it is lost again.
		returned := fleet[0]
		returned.Start()
		time.Sleep(time.Minute)
		crash(returned)
		returned.Config.Peers = nil
		time.Sleep(10 * time.Second)
		returned.Start()
		testkit.Within(t, 4*time.Second, func() error { return testnet.Lists(returned.Node, node.Query{}, "seed") })
	})
}

func TestAPartitionHeals(t *testing.T) {
	testkit.Slow(t)
	for name, c := range map[string]struct {
		length, healing time.Duration
		seedSpans       bool
	}{
		"short":               {20 * time.Minute, 30 * time.Second, false},
		"long":                {5 * time.Hour, 5*time.Minute + 10*time.Second, false},
		"long, with a --peer": {5 * time.Hour, 30 * time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.InVirtualTime(t, func(t *testing.T) {
				net := newFaultyNet(t)
				seed, fleet := startFleet(t, net, 4)
				must(t, seed.Withdraw("seed"))
				if !c.seedSpans {
					net.Remove(seed)
				}
				net.Partition(fleet[0], fleet[1])
				time.Sleep(c.length)
				testnet.PublishIDs(t, fleet[0].Node, "left")
				testnet.PublishIDs(t, fleet[3].Node, "right")
				net.Partition()
				testkit.Within(t, c.healing, func() error { return testnet.AllList(net.Running(), "left", "right") })
			})
		})
	}
}

func TestANodeBehindANATFindsItsLastPeerAgain(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		net := newFaultyNet(t)
		first := net.Add(node.Config{})
		reachable := net.Add(node.Config{DataDir: t.TempDir()}, first)
		hidden := net.Prepare(node.Config{}, first)
		net.behindNAT.Store(hidden.ID(), true)
		hidden.Start()
		testnet.PublishIDs(t, hidden.Node, "hidden")
		time.Sleep(time.Minute)
		net.Remove(first)

		for _, down := range []time.Duration{0, 10 * time.Second, time.Hour} {
			reachable.Stop()
			time.Sleep(down)
			reachable.Start()
			testnet.PublishIDs(t, reachable.Node, "back")
			testkit.Within(t, 4*time.Second+down/8, func() error { return testnet.Lists(hidden.Node, node.Query{}, "back", "hidden") })
			must(t, reachable.Withdraw("back"))
			testkit.Within(t, 10*time.Second, func() error { return testnet.AllList(net.Running(), "hidden") })
		}
	})
}

func TestAStoppedNetworkFormsAgainWithoutItsFirstPeer(t *testing.T) {
	testkit.Slow(t)
	for _, reversed := range []bool{false, true} {
		testkit.InVirtualTime(t, func(t *testing.T) {
			net := newFaultyNet(t)
			first := net.Add(node.Config{})
			ids := testnet.IDs("skill", 5)
			var fleet []*testnet.Machine
			for i := range ids {
				machine := net.Prepare(node.Config{DataDir: t.TempDir()}, first)
				if i >= 3 {
					net.behindNAT.Store(machine.ID(), true)
				}
				machine.Start()
				fleet = append(fleet, machine)
			}
			time.Sleep(time.Minute)
			net.Remove(first)
			for _, machine := range fleet {
				machine.Stop()
			}
			time.Sleep(14 * 24 * time.Hour)

			if reversed {
				slices.Reverse(fleet)
			}
			for i, machine := range fleet {
				machine.Start()
				testnet.PublishIDs(t, machine.Node, ids[i])
				time.Sleep(5 * time.Second)
			}
			testkit.Within(t, 30*time.Second, func() error { return testnet.AllList(net.Running(), ids...) })
		})
	}
}
