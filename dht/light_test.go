package dht_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

const holderCount, keeperCount = 8, 3

var apiKey = string(dht.TypeKey(skill.API).Hash())

// byDistance returns the running machines, nearest to key first.
func byDistance(key string, machines []*testnet.Machine) []*testnet.Machine {
	running := slices.DeleteFunc(slices.Clone(machines), func(m *testnet.Machine) bool { return m.Node == nil })
	return slices.SortedFunc(slices.Values(running), func(a, b *testnet.Machine) int {
		if kbucket.Closer(a.Host.ID(), b.Host.ID(), key) {
			return -1
		}
		return 1
	})
}

func allList(machines []*testnet.Machine, q node.Query, want ...string) (err error) {
	for _, m := range machines {
		err = errors.Join(err, testnet.Lists(m.Node, q, want...))
	}
	return err
}

func fullNodes(mock *testnet.Mock, count int) (full []*testnet.Machine) {
	for range count {
		full = append(full, mock.Add(node.Config{}, full[:min(1, len(full))]...))
	}
	time.Sleep(time.Minute)
	return full
}

// strangers are full nodes that do not know each other. With no sync between
// them, each has only what a publisher has put there.
func strangers(mock *testnet.Mock) (full []*testnet.Machine) {
	for range 2 * holderCount {
		full = append(full, mock.Add(node.Config{}))
	}
	return full
}

func TestALightNodePublishesUnderTheTypeKey(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		full := strangers(mock)
		light := mock.Add(node.Config{Light: true, WithdrawOnExit: true}, full...)
		atTheKey := func(want ...string) {
			t.Helper()
			testkit.Within(t, 500*time.Millisecond, func() error { return allList(byDistance(apiKey, full)[:holderCount], node.Query{}, want...) })
		}
		time.Sleep(time.Minute)
		testnet.PublishIDs(t, light.Node, "first")
		atTheKey("first")
		if others := byDistance(apiKey, full)[holderCount:]; !slices.ContainsFunc(others, func(m *testnet.Machine) bool { return m.Status(false).Skills.Network == 0 }) {
			t.Fatal("every node has the skill, so this does not show that the key was used")
		}

		for _, m := range byDistance(apiKey, full)[:3] {
			crash(m)
		}
		time.Sleep(time.Minute)
		testnet.PublishIDs(t, light.Node, "second")
		atTheKey("first", "second")

		light.Stop()
		atTheKey()
	})
}

func TestAWithdrawalAtARestartReachesTheHolders(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		full := strangers(mock)
		holders := byDistance(apiKey, full)[:holderCount]
		parsed, err := source.Parse(testnet.Descriptor("gone", skill.API, skill.Public).JSON())
		must(t, err)
		skills := new(testnet.Source)
		skills.Set(parsed...)
		light := mock.Add(node.Config{Light: true, DataDir: t.TempDir(), Sources: []source.Source{skills}}, full...)
		testkit.Eventually(t, func() error { return allList(holders, node.Query{}, "gone") })
		light.Stop()

		skills.Set()
		light.Start()
		testkit.Eventually(t, func() error { return allList(holders, node.Query{}) })
	})
}

func TestALightNodeKeepsFewConnectionsAndNothingOfOthers(t *testing.T) {
	testkit.Slow(t)
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		mock.WrapHost = mock.Managed
		full := fullNodes(mock, 24)
		light := mock.Add(node.Config{Light: true, TTL: 5 * time.Minute}, full[0])
		testnet.PublishIDs(t, light.Node, "light")
		testnet.PublishIDs(t, full[1].Node, "full")
		time.Sleep(time.Minute)

		var calls atomic.Int64
		light.Host.Network().Notify(&network.NotifyBundle{ConnectedF: func(network.Network, network.Conn) { calls.Add(1) }})
		time.Sleep(12 * time.Minute)
		if calls.Load() > 0 {
			t.Errorf("its renewals took %d new connections", calls.Load())
		}
		must(t, allList(full, node.Query{}, "full", "light"))
		must(t, testnet.Lists(light.Node, node.Query{}, "light"))

		mock.Partition(light) // as when a laptop is off the network until its skills expire
		time.Sleep(6 * time.Minute)
		mock.Partition()
		testkit.Within(t, 5*time.Second, func() error { return allList(full, node.Query{}, "full", "light") })
		time.Sleep(2 * time.Minute)

		want := []string{full[0].ID()}
		for _, keeper := range byDistance(string(light.Host.ID()), full)[:keeperCount] {
			want = append(want, keeper.ID())
		}
		if got := slices.Sorted(slices.Values(light.Peers())); !slices.Equal(got, slices.Compact(slices.Sorted(slices.Values(want)))) {
			t.Errorf("it is connected to %v, want its keepers and the configured peer %v", got, want)
		}
		for _, m := range full {
			if slices.Contains(m.Peers(), light.ID()) || light.Stats().Neighbours > 0 {
				t.Error("a full node counts it as a peer")
			}
		}
	})
}

func TestALightNodeOutlivesThePeersThatItKnew(t *testing.T) {
	testkit.Slow(t)
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		full := fullNodes(mock, 12)
		light := mock.Add(node.Config{Light: true, DataDir: t.TempDir()}, full[0])
		testnet.PublishIDs(t, light.Node, "service")
		time.Sleep(time.Minute)
		self := string(light.Host.ID())
		crash(full[0])
		for _, keeper := range byDistance(self, full)[:keeperCount] {
			crash(keeper)
		}
		time.Sleep(5 * time.Second)

		ask, ref := byDistance(self, full)[keeperCount+2], node.Ref{ID: "service"}
		check := func(want node.Presence) {
			t.Helper()
			if got, err := ask.Check(t.Context(), light.ID(), false); got != want {
				t.Fatalf("a check gives %q, %v; want %q", got, err, want)
			}
		}
		check(node.Connected)
		crash(light)
		check(node.Unreachable)
		_, err := ask.Descriptor(t.Context(), ref) // from a new keeper
		must(t, err)

		light.Start()
		testnet.PublishIDs(t, light.Node, "later")
		testkit.Within(t, time.Second, func() error { return allList(byDistance(self, full), node.Query{}, "later", "service") })
		light.Stop()
		time.Sleep(time.Second)
		if s, err := ask.Get(ref); err != nil || s.Publisher.Presence != node.Stopped {
			t.Errorf("after its exit: %+v, %v", s.Publisher, err)
		}
	})
}

func TestALightNodeSaysThatItHasNoFullNode(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		seed := mock.Prepare(node.Config{})
		light := mock.Add(node.Config{Light: true}, seed)
		testnet.PublishIDs(t, light.Node, "service")
		for restart := range 3 {
			time.Sleep(10 * time.Second)
			must(t, testnet.HasProblem(light.Node, problem.NoFullNode))
			if s := light.Status(false); !s.Light || s.Complete || light.Ready() != (restart > 0) {
				t.Fatalf("alone: %+v, ready %v", s, light.Ready())
			}
			seed.Start() // with nothing in its cache
			testkit.Within(t, 5*time.Second, func() error { return testnet.Lists(seed.Node, node.Query{}, "service") })
			time.Sleep(time.Second)
			if problems := light.Problems(); len(problems) > 0 || !light.Ready() {
				t.Fatalf("with a full node: %v, ready %v", problems, light.Ready())
			}
			seed.Stop()
		}
	})
}

func TestALightNodeCannotBeJoined(t *testing.T) {
	light := testnet.Start(t, node.Config{Light: true, Listen: []string{testnet.Loopback}})
	for _, cfg := range []node.Config{{}, {Light: true}} {
		n := testnet.Start(t, cfg, light)
		testnet.PublishIDs(t, n, "offered")
		testkit.Eventually(t, func() error {
			if problems := n.Problems(); !strings.Contains(fmt.Sprint(problems), "it is a light node") {
				return fmt.Errorf("its problems are %v", problems)
			}
			return nil
		})
		if n.Ready() {
			t.Error("it is ready")
		}
		testnet.Close(t, n)
	}
	must(t, testnet.Lists(light, node.Query{}))
}

func TestPrivateSkillsGoBothWaysOverALightNodesConnection(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		full := fullNodes(mock, 12)
		friend := full[5]
		light := mock.Prepare(node.Config{Light: true, ShareWith: []string{friend.ID(), full[6].ID()}}, friend)
		light.Start()
		testnet.Publish(t, light.Node, testnet.Descriptor("of-light", skill.API, skill.Private))
		time.Sleep(time.Minute)

		friend.Stop()
		friend.Config.ShareWith = []string{light.ID()}
		friend.Start()
		testnet.Publish(t, friend.Node, testnet.Descriptor("of-full", skill.API, skill.Private))
		time.Sleep(time.Minute)
		must(t, allList([]*testnet.Machine{light, friend}, node.Query{Private: true}, "of-full", "of-light"))
		must(t, allList(full[6:7], node.Query{Private: true}, "of-light"))
		must(t, allList(full[7:], node.Query{Private: true}))
	})
}

func TestALightNodeSharesWithAnotherThatListens(t *testing.T) {
	full := testnet.Start(t, node.Config{})
	receiver := testnet.Start(t, node.Config{Light: true, Listen: []string{testnet.Loopback}}, full)
	sender := testnet.Start(t, node.Config{Light: true, ShareWith: []string{receiver.PeerID()}}, full)
	testnet.Publish(t, sender, testnet.Descriptor("shared", skill.API, skill.Private))
	testkit.Eventually(t, func() error { return testnet.Lists(receiver, node.Query{Private: true}, "shared") })
}

// It runs on loopback, since a mock network has one host for an identity.
func TestTheNewerOfTwoLightProcessesSpeaksForTheirIdentity(t *testing.T) {
	full, key := testnet.Start(t, node.Config{}), filepath.Join(t.TempDir(), "identity.key")
	_, err := store.Identity(key, true)
	must(t, err)
	older := testnet.Start(t, node.Config{Light: true, IdentityFile: key, WithdrawOnExit: true}, full)
	testnet.PublishIDs(t, older, "older")
	testnet.AwaitAll(t, []*node.Node{full}, "older")

	// Its clock is behind, so it must learn the last sequence from the network.
	newer := testnet.Start(t, node.Config{Light: true, IdentityFile: key, Now: func() time.Time { return time.Now().Add(-time.Minute) }}, full)
	testnet.PublishIDs(t, newer, "newer")
	testnet.AwaitAll(t, []*node.Node{full}, "newer")
	testkit.Eventually(t, func() error { return testnet.HasProblem(older, problem.DuplicateIdentity) })
	testnet.Close(t, older)
	must(t, testnet.Lists(full, node.Query{}, "newer"))
}

func TestRenewalsGoToTheHoldersIfNoKeeperTakesThem(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		full := mock.Add(node.Config{Cache: node.CacheLimits{DescriptorBytes: 1}})
		light := mock.Add(node.Config{Light: true, TTL: 10 * time.Second}, full)
		testnet.PublishIDs(t, light.Node, "service")
		for range 20 {
			time.Sleep(5 * time.Second)
			must(t, testnet.Lists(full.Node, node.Query{}, "service"))
		}
	})
}

func TestAKeeperStaysConnectedToABoundedNumberOfPublishers(t *testing.T) {
	testkit.Slow(t)
	const maxWards = 256
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		full, ids := mock.Add(node.Config{}), testnet.IDs("skill", maxWards+1)
		var light []*testnet.Machine
		for _, id := range ids {
			light = append(light, mock.Add(node.Config{Light: true}, full))
			testnet.PublishIDs(t, light[len(light)-1].Node, id)
			time.Sleep(50 * time.Millisecond)
		}
		time.Sleep(time.Second)
		must(t, testnet.Lists(full.Node, node.Query{}, ids...))
		for i, kept := range map[int]bool{maxWards - 1: true, maxWards: false} {
			light[i].Unplug()
			if _, err := full.Descriptor(t.Context(), node.Ref{ID: ids[i]}); (err == nil) != kept {
				t.Errorf("the descriptor of publisher %d: %v", i, err)
			}
		}
	})
}
