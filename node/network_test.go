package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// inVirtualTime runs a test on a mock network whose clock jumps whenever every node is waiting.
func inVirtualTime(t *testing.T, test func(*testing.T, *testnet.Mock)) {
	t.Helper()
	testkit.InVirtualTime(t, func(t *testing.T) { test(t, testnet.NewMock(t)) })
}

func hasDescriptor(t *testing.T, n *node.Node, want *skill.Descriptor) error {
	got, err := n.Descriptor(t.Context(), node.Ref{ID: want.ID, Private: true})
	if err == nil && !bytes.Equal(got.JSON(), want.JSON()) {
		return fmt.Errorf("descriptor is %s, want %s", got.JSON(), want.JSON())
	}
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("error is %v, want %v", got, want)
	}
}

func TestChainOverEachTransport(t *testing.T) {
	testkit.Slow(t)
	for name, listen := range map[string]string{"tcp": testnet.Loopback, "quic": "/ip4/127.0.0.1/udp/0/quic-v1"} {
		t.Run(name, func(t *testing.T) {
			cfg := node.Config{Listen: []string{listen}}
			a := testnet.Start(t, cfg)
			weather := testnet.Descriptor("provider/weather", skill.API, skill.Public)
			testnet.Publish(t, a, weather, testnet.Descriptor("atlas", skill.Knowledge, skill.Restricted))
			b := testnet.Start(t, cfg, a)
			testnet.PublishIDs(t, b, "translate")
			c := testnet.Start(t, cfg, b)

			testnet.AwaitAll(t, []*node.Node{a, b, c}, "provider/weather", "atlas", "translate")
			must(t, testnet.Lists(c, node.Query{Type: skill.Knowledge}, "atlas"))
			must(t, hasDescriptor(t, c, weather))

			must(t, a.Withdraw("atlas"))
			testnet.AwaitAll(t, []*node.Node{a, b, c}, "provider/weather", "translate")
		})
	}
}

func TestNewcomerHasEverythingOnceReady(t *testing.T) {
	first := testnet.Start(t, node.Config{})
	var ids []string
	for i := range 3000 { // several pages
		ids = append(ids, fmt.Sprint("skill-", i))
	}
	testnet.PublishIDs(t, first, ids...)
	second := testnet.Start(t, node.Config{}, first)
	testnet.AwaitAll(t, []*node.Node{second}, ids...)

	newcomer := testnet.Start(t, node.Config{Listen: []string{}}, second)
	must(t, newcomer.WaitReady(t.Context()))
	must(t, testnet.Lists(newcomer, node.Query{}, ids...))
	if addrs := newcomer.Addrs(); len(addrs) > 0 {
		t.Errorf("a node given no address listens on %v", addrs)
	}
}

func TestClientLooksUpOneType(t *testing.T) {
	a := testnet.Start(t, node.Config{})
	b := testnet.Start(t, node.Config{}, a)
	weather := testnet.Descriptor("weather", skill.API, skill.Public)
	testnet.Publish(t, b, weather, testnet.Descriptor("atlas", skill.Knowledge, skill.Public))
	testnet.AwaitAll(t, []*node.Node{a, b}, "weather", "atlas")

	client := testnet.Start(t, node.Config{Client: true}, a)
	must(t, client.Lookup(t.Context(), skill.API))
	must(t, testnet.Lists(client, node.Query{}, "weather"))
	must(t, hasDescriptor(t, client, weather))
	must(t, client.Lookup(t.Context()))
	must(t, testnet.AllList([]*node.Node{client}, "weather", "atlas"))

	apart := testnet.Start(t, node.Config{})
	testnet.PublishIDs(t, apart, "apart")
	client = testnet.Start(t, node.Config{Client: true}, a, apart)
	must(t, client.Lookup(t.Context(), skill.API))
	must(t, testnet.Lists(client, node.Query{}, "weather", "apart"))

	addr := a.Addrs()[0]
	testnet.Close(t, a)
	wantError(t, testnet.Start(t, node.Config{Client: true, Peers: []string{addr}}).Lookup(t.Context()), node.ErrUnreachable)
}

func TestChangesReachEveryNodeWithinTwoSeconds(t *testing.T) {
	testkit.Slow(t)
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		publisher := mock.Add(node.Config{})
		for last, i := publisher, 0; i < 20; i++ {
			last = mock.Add(node.Config{}, last)
		}
		testnet.AwaitAll(t, mock.Running())
		everywhere := func(q node.Query, want ...string) {
			t.Helper()
			testkit.Within(t, 2*time.Second, func() (err error) {
				for _, n := range mock.Running() {
					err = errors.Join(err, testnet.Lists(n, q, want...))
				}
				return err
			})
		}
		testnet.Publish(t, publisher.Node, testnet.Descriptor("x", skill.API, skill.Public))
		everywhere(node.Query{Type: skill.API}, "x")
		testnet.Publish(t, publisher.Node, testnet.Descriptor("x", skill.Task, skill.Public))
		everywhere(node.Query{Type: skill.API})
		everywhere(node.Query{Type: skill.Task}, "x")
		testnet.Publish(t, publisher.Node, testnet.Descriptor("x", skill.Task, skill.Private))
		everywhere(node.Query{})

		var burst []string
		for i := range 200 {
			burst = append(burst, fmt.Sprint("burst-", i))
			testnet.PublishIDs(t, publisher.Node, burst[i])
			time.Sleep(10 * time.Millisecond) // the pace of the burst
		}
		everywhere(node.Query{}, burst...)
	})
}

func TestSkillsOutliveTheirPublisherUntilTheTTL(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		first := mock.Add(node.Config{})
		for range 11 {
			mock.Add(node.Config{}, first)
		}
		publisher := mock.Add(node.Config{TTL: time.Minute}, first)
		weather := testnet.Descriptor("weather", skill.API, skill.Public)
		testnet.Publish(t, publisher.Node, weather)
		time.Sleep(5 * time.Minute) // many TTLs, which renewals must bridge
		must(t, testnet.AllList(mock.Running(), "weather"))

		listed, err := publisher.Get(node.Ref{ID: "weather"})
		must(t, err)
		publisher.Unplug()
		publisher.Stop()
		time.Sleep(time.Until(listed.Publisher.ExpiresAt) - 10*time.Second)
		for _, n := range mock.Running() {
			must(t, hasDescriptor(t, n, weather))
		}
		time.Sleep(time.Until(listed.Publisher.ExpiresAt) - time.Millisecond)
		must(t, testnet.AllList(mock.Running(), "weather"))
		time.Sleep(time.Millisecond)
		must(t, testnet.AllList(mock.Running()))
		wantError(t, hasDescriptor(t, first.Node, weather), node.ErrNotFound)
	})
}

func TestStoppingRightAfterAChangeLosesNothing(t *testing.T) {
	a := testnet.Start(t, node.Config{})
	b := testnet.Start(t, node.Config{}, a)
	must(t, b.WaitReady(t.Context()))
	weather := testnet.Descriptor("weather", skill.API, skill.Public)
	testnet.Publish(t, b, weather)
	testnet.Close(t, b)
	must(t, hasDescriptor(t, a, weather))
}

func TestAKeeperThatWasAwayKeepsAgain(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		publisher := mock.Add(node.Config{})
		keeper := mock.Add(node.Config{}, publisher)
		weather := testnet.Descriptor("weather", skill.API, skill.Public)
		testnet.Publish(t, publisher.Node, weather)
		time.Sleep(time.Second)
		keeper.Stop()
		time.Sleep(time.Second)
		keeper.Start() // with nothing
		time.Sleep(200 * time.Millisecond)
		publisher.Unplug()
		must(t, hasDescriptor(t, keeper.Node, weather))
	})
}

func TestWithdrawOnExit(t *testing.T) {
	a := testnet.Start(t, node.Config{})
	cfg := node.Config{DataDir: t.TempDir(), WithdrawOnExit: true}
	b := testnet.Start(t, cfg, a)
	testnet.PublishIDs(t, b, "replica")
	testnet.AwaitAll(t, []*node.Node{a, b}, "replica")
	testnet.Close(t, b)
	must(t, testnet.Lists(a, node.Query{}))

	testnet.AwaitAll(t, []*node.Node{a, testnet.Start(t, cfg, a)}, "replica")
}

func TestRestartAloneServesWhatWasCached(t *testing.T) {
	publisher := testnet.Start(t, node.Config{})
	weather := testnet.Descriptor("weather", skill.API, skill.Public)
	testnet.Publish(t, publisher, weather)
	cfg := node.Config{DataDir: t.TempDir(), Peers: publisher.Addrs()}
	reader := testnet.Start(t, cfg)
	secret := testnet.Descriptor("secret", skill.Task, skill.Private)
	testnet.Publish(t, reader, secret)
	testkit.Eventually(t, func() error { return hasDescriptor(t, reader, weather) })
	token, err := reader.AddToken("agent", "com.example.")
	must(t, err)
	id := reader.PeerID()
	testnet.Close(t, reader)
	testnet.Close(t, publisher)

	reader = testnet.Start(t, cfg)
	must(t, testnet.Lists(reader, node.Query{Private: true}, "weather", "secret"))
	must(t, hasDescriptor(t, reader, weather))
	must(t, hasDescriptor(t, reader, secret))
	if grant, ok := reader.Authenticate(token); !ok || !grant.MayChange("com.example.x") || grant.MayChange("org.x") {
		t.Errorf("the token now grants %+v, %v", grant, ok)
	}
	if reader.PeerID() != id || reader.Complete() || reader.Ready() {
		t.Errorf("peer id %s (was %s), complete %v, ready %v", reader.PeerID(), id, reader.Complete(), reader.Ready())
	}
}

func TestNobodyReplacesAnothersSkill(t *testing.T) {
	a := testnet.Start(t, node.Config{})
	b := testnet.Start(t, node.Config{}, a)
	testnet.PublishIDs(t, a, "same")
	testnet.PublishIDs(t, b, "same")
	testnet.AwaitAll(t, []*node.Node{a, b}, "same", "same")

	_, err := a.Get(node.Ref{ID: "same"})
	if ambiguous, ok := errors.AsType[*node.AmbiguousError](err); !ok || len(ambiguous.Publishers) != 2 {
		t.Fatalf("error is %v, want one that lists both publishers", err)
	}
	must(t, b.Withdraw("same"))
	testnet.AwaitAll(t, []*node.Node{a, b}, "same")
}
