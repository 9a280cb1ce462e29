package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

// awaitExpiry checks that each node lists a publisher that has stopped until its TTL ends, and no longer.
func awaitExpiry(t *testing.T, network nodes, publisher *testproc.Node, ttl time.Duration) {
	t.Helper()
	expiries := map[*testproc.Node]time.Time{}
	testkit.Within(t, ttl, func() (listed error) {
		for _, n := range network {
			found, err := n.Client("").Find(t.Context(), node.Query{Publisher: publisher.PeerID})
			must(t, err)
			expiry, seen := expiries[n]
			switch {
			case found.Total > 0:
				expiries[n], listed = found.At(0).Publisher.ExpiresAt, fmt.Errorf("%s lists it", n.PeerID)
			case !seen || time.Now().Before(expiry):
				t.Fatalf("%s dropped the publisher before its TTL ended", n.PeerID)
			}
		}
		return listed
	})
}

func TestSkillsOutliveTheirPublisherUntilTheTTLEnds(t *testing.T) {
	t.Parallel()
	const ttl = 20 * time.Second
	hub := skillnode.Serve(t)
	publisher := skillnode.Serve(t, "--peer", hub.Addr(), "--ttl", ttl.String(), "--skills", folderOf(t, "mortal"))
	testproc.AwaitAll(t, nodes{hub, publisher}, "mortal")
	publisher.Stop() // before anybody has asked for the descriptor

	late := skillnode.Serve(t, "--peer", hub.Addr())
	testproc.AwaitAll(t, nodes{late}, "mortal")
	must(t, serves(t, late, publisher, "mortal"))
	must(t, serves(t, hub, publisher, "mortal"))
	awaitExpiry(t, nodes{late, hub}, publisher, ttl)
	for _, n := range (nodes{late, hub}) {
		if serves(t, n, publisher, "mortal") == nil {
			t.Error("a descriptor is served after its TTL")
		}
	}
}

func TestNodeRestartedAloneServesWhatItHeld(t *testing.T) {
	t.Parallel()
	keeper := skillnode.Serve(t)
	publish(t, keeper, "own")
	publisher := skillnode.Serve(t, "--peer", keeper.Addr(), "--skills", folderOf(t, "theirs"))
	testproc.AwaitAll(t, nodes{keeper, publisher}, "own", "theirs")
	publisher.Stop()
	asker := skillnode.Serve(t, "--peer", keeper.Addr())
	testproc.AwaitAll(t, nodes{asker}, "own", "theirs")
	must(t, serves(t, asker, publisher, "theirs"))
	keeper.Stop()
	asker.Stop()

	for _, n := range (nodes{keeper, asker}) {
		alone := n.Again()
		must(t, alone.Lists(node.Query{}, "own", "theirs"))
		must(t, serves(t, alone, publisher, "theirs"))
		alone.Stop()
	}
}

func TestRestartedPeerIsRejoined(t *testing.T) {
	t.Parallel()
	seed := skillnode.Serve(t, "--listen", testproc.Loopback(testproc.FreePort(t)))
	follower := skillnode.Serve(t, "--peer", seed.Addr())
	publish(t, seed, "old")
	testproc.AwaitAll(t, nodes{seed, follower}, "old")

	seed.Kill()
	testkit.Eventually(t, func() error { return follower.HasProblem("refused") })
	publish(t, follower, "meanwhile")
	seed = seed.Again()
	withdraw(t, seed, "old")
	testkit.Within(t, healTime, testproc.AllList(nodes{seed, follower}, "meanwhile"))
}

func TestFirstNodeMayDisappearForGood(t *testing.T) {
	t.Parallel()
	first := skillnode.Serve(t)
	b := skillnode.Serve(t, "--peer", first.Addr(), "--skills", folderOf(t, "b"), "--listen", testproc.Loopback(testproc.FreePort(t)))
	c := skillnode.Serve(t, "--peer", first.Addr(), "--skills", folderOf(t, "c"))
	testproc.AwaitAll(t, nodes{b, c}, "b", "c")
	testkit.Eventually(t, havePeers(t, nodes{b, c}, 2))

	first.Kill()
	c.Stop()
	publish(t, b, "news")
	c = c.Again() // on another port, so only its own memory leads back to b
	testkit.Within(t, healTime, testproc.AllList(nodes{b, c}, "b", "c", "news"))
}

// havePeers returns a condition that holds when each node is connected to that many.
func havePeers(t *testing.T, network nodes, count int) func() error {
	return testproc.Each(network, func(n *testproc.Node) error {
		status, err := n.Owner().Status(t.Context())
		if err == nil && status.Peers != count {
			return fmt.Errorf("%s has %d peers, want %d", n.PeerID, status.Peers, count)
		}
		return err
	})
}
