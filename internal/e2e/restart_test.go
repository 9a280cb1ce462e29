package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/testkit"
	"github.com/skillnode/skillnode/internal/testproc"
	"github.com/skillnode/skillnode/node"
)

// awaitExpiry waits for a publisher that has stopped to leave every list, and checks that it was not early.
// While it is listed, stillServed must hold.
func awaitExpiry(t *testing.T, network nodes, publisher *testproc.Node, stillServed func(*testproc.Node) error) {
	t.Helper()
	q := node.Query{Publisher: publisher.PeerID}
	found, err := network[0].Client("").Find(t.Context(), q)
	if must(t, err); found.Total == 0 {
		t.Fatal("a publisher left the list as soon as it stopped")
	}
	p := found.Skills[0].Publisher
	ttl := p.ExpiresAt.Sub(p.RenewedAt)
	latest := time.Now().Add(ttl)
	for _, n := range network {
		must(t, stillServed(n))
	}
	gone := testproc.Each(network, func(n *testproc.Node) error { return n.Lists(q) })
	testkit.Within(t, time.Until(latest), gone)
	if early := time.Until(p.ExpiresAt); early > 0 {
		t.Errorf("the publisher left %v before its TTL ended", early)
	}
}

func TestSkillsOutliveTheirPublisherUntilTheTTLEnds(t *testing.T) {
	t.Parallel()
	hub := skillnode.Serve(t)
	publisher := skillnode.Serve(t, "--peer", hub.Addr(), "--ttl", "15s", "--skills", folderOf(t, "mortal"))
	testproc.AwaitAll(t, nodes{hub, publisher}, "mortal")
	publisher.Stop() // before anybody has asked for the descriptor

	late := skillnode.Serve(t, "--peer", hub.Addr())
	testproc.AwaitAll(t, nodes{late}, "mortal")
	awaitExpiry(t, nodes{late, hub}, publisher, func(n *testproc.Node) error { return serves(t, n, publisher, "mortal") })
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
