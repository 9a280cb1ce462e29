package node_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func listsAs(n *node.Node, ref node.Ref, want node.Presence) func() error {
	return func() error {
		s, err := n.Get(ref)
		if err == nil && s.Publisher.Presence != want {
			return fmt.Errorf("%s is %s, want %s", ref.Publisher, s.Publisher.Presence, want)
		}
		return err
	}
}

func TestListsFollowPresenceWithoutEvents(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		reader := mock.Add(node.Config{})
		far := mock.Add(node.Config{DataDir: t.TempDir()}, reader)
		testnet.PublishIDs(t, reader.Node, "own")
		testnet.PublishIDs(t, far.Node, "far")
		testnet.AwaitAll(t, mock.Running(), "own", "far")
		events, err := reader.Watch(t.Context(), node.Query{})
		must(t, err)
		becomes := func(want node.Presence) {
			t.Helper()
			testkit.Eventually(t, listsAs(reader.Node, node.Ref{ID: "far", Publisher: far.ID()}, want))
			got, err := reader.Check(t.Context(), far.ID(), false)
			if got != want || err != nil {
				t.Fatalf("a check found %q, %v; want %s", got, err, want)
			}
		}

		must(t, listsAs(reader.Node, node.Ref{ID: "own"}, node.Connected)())
		becomes(node.Connected)
		far.Stop()
		becomes(node.Stopped)
		far.Start()
		becomes(node.Connected)
		far.Unplug()
		becomes(node.Unreachable)
		mock.Partition()
		becomes(node.Connected)
		select {
		case event := <-events:
			t.Errorf("got the event %+v", event)
		case <-time.After(time.Second):
		}
	})
}

func TestAnyReplicaIsALiveOne(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		reader := mock.Add(node.Config{})
		var replicas []*testnet.Machine
		for range 6 {
			replica, d := mock.Add(node.Config{}, reader), testnet.Descriptor("tides", skill.API, skill.Public)
			d.Provider.Name = replica.ID()
			testnet.Publish(t, replica.Node, d)
			replicas = append(replicas, replica)
		}
		testnet.AwaitAll(t, mock.Running(), "tides", "tides", "tides", "tides", "tides", "tides")
		replicas[2].Stop()
		replicas[3].Stop()
		replicas[4].Unplug()
		replicas[5].Unplug()

		anyone, taken := node.Ref{ID: "tides", Any: true}, map[string]bool{}
		for range 40 {
			d, err := reader.Descriptor(t.Context(), anyone)
			must(t, err)
			picked, err := reader.Pick(t.Context(), anyone)
			must(t, err)
			taken[d.Provider.Name], taken[picked.Publisher.PeerID] = true, true
		}
		if len(taken) != 2 || !taken[replicas[0].ID()] || !taken[replicas[1].ID()] {
			t.Errorf("took %v, want both live replicas and no other", taken)
		}
		_, err := reader.Pick(t.Context(), node.Ref{ID: "tides"})
		if _, ambiguous := errors.AsType[*node.AmbiguousError](err); !ambiguous {
			t.Errorf("without Any, got %v", err)
		}
	})
}

func TestDescriptorMovesOnFromAReplicaThatCannotSupplyOne(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		linker := mock.Add(node.Config{})
		entry := testnet.Descriptor("tides", skill.API, skill.Public).Entry()
		entry.DescriptorURL = "https://skills.invalid/tides.json"
		testnet.Publish(t, linker.Node, &skill.Index{Protocol: skill.Protocol{Version: "1.0.0"}, Provider: skill.Provider{Name: "P"}, Skills: []skill.Entry{entry}})
		testnet.PublishIDs(t, mock.Add(node.Config{}, linker).Node, "tides")
		testnet.AwaitAll(t, mock.Running(), "tides", "tides")
		for range 30 {
			_, err := linker.Descriptor(t.Context(), node.Ref{ID: "tides", Any: true})
			must(t, err)
		}
	})
}

func TestChooseGoesByPresenceAfterTrust(t *testing.T) {
	now := time.Now()
	stopped := node.Publisher{PeerID: "stopped", Presence: node.Stopped, RenewedAt: now, ExpiresAt: now.Add(time.Hour)}
	quiet := node.Publisher{PeerID: "quiet", Presence: node.Unknown, RenewedAt: now.Add(-50 * time.Minute), ExpiresAt: now.Add(10 * time.Minute)}
	owner := node.Publisher{PeerID: "owner", Presence: node.Unreachable, VerifiedOrigin: "https://example.com"}
	for want, among := range map[string][]node.Publisher{"quiet": {stopped, quiet}, "owner": {stopped, quiet, owner}} {
		for range 30 {
			got, err := node.Choose("com.example.tides", among, true)
			if got.PeerID != want || err != nil {
				t.Fatalf("chose %q, %v; want %s", got.PeerID, err, want)
			}
		}
	}
}

func TestAnUnreachablePublisherGivesWayInAFullCache(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		reader := mock.Add(node.Config{Cache: node.CacheLimits{Publishers: 1}})
		crashed := mock.Add(node.Config{}, reader)
		testnet.PublishIDs(t, crashed.Node, "old")
		testnet.AwaitAll(t, mock.Running(), "old")
		crashed.Unplug()
		mock.Remove(crashed)
		testkit.Eventually(t, listsAs(reader.Node, node.Ref{ID: "old"}, node.Unreachable))

		testnet.PublishIDs(t, mock.Add(node.Config{}, reader).Node, "new")
		testnet.AwaitAll(t, []*node.Node{reader.Node}, "new")
	})
}
