package node_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

// onQuery is for Mock.WrapHost. It calls do as the host's node receives each query.
func onQuery(do func(network.Stream)) func(host.Host) host.Host {
	isQuery := func(frame []byte) bool {
		return bytes.Contains(frame[:min(len(frame), 6)], []byte{0xa2, 1, 8, 10}) // {1: operation 8, 10: ...}
	}
	return func(h host.Host) host.Host {
		return testnet.Tap(h, func(s network.Stream) testnet.StreamTap {
			return testnet.StreamTap{Wrote: func([]byte) {}, Read: func(data []byte) {
				if isQuery(data) {
					do(s)
				}
			}}
		})
	}
}

func wantHeldAtMost(t *testing.T, light *testnet.Machine, most int) {
	t.Helper()
	if held := light.Status(false).Skills.Network; held > most {
		t.Errorf("it holds %d skills, want at most %d", held, most)
	}
}

func TestALightNodeSendsInvalidTextWithinTheLimit(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 1, 20)[0]
		light := mock.Add(node.Config{Light: true}, full)
		wantSamePages(t, light.Node, full.Node, node.Query{Text: strings.Repeat("\xffq", 2500)})
		wantHeldAtMost(t, light, 0)
	})
}

func TestAResetQueryDownloadsNothing(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		mock.WrapHost = onQuery(func(s network.Stream) { _ = s.Reset() })
		full := fullNodes(t, mock, 1, 20)[0]
		light := mock.Add(node.Config{Light: true}, full)
		wantIDs(t, find(t, light.Node, node.Query{}), false)
		wantHeldAtMost(t, light, 0)

		_, err := mock.Add(node.Config{Client: true}, full).FindContext(t.Context(), node.Query{})
		wantError(t, err, node.ErrUnreachable)
	})
}

func TestACallersDeadlineIsNoNetworkFailure(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		mock.WrapHost = onQuery(func(network.Stream) { time.Sleep(200 * time.Millisecond) })
		light := mock.Add(node.Config{Light: true}, fullNodes(t, mock, 1, 1)[0])
		must(t, light.WaitReady(t.Context()))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		found, err := light.FindContext(ctx, node.Query{})
		must(t, err)
		wantIDs(t, found, false)
		if status := light.Status(false); !status.Complete {
			t.Errorf("its status is %+v", status)
		}
		wantIDs(t, find(t, light.Node, node.Query{}), true, "skill-0")
	})
}

func TestALoneHolderWithListsMakesNoCompleteAnswer(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		publisher := fullNodes(t, mock, 1, 20)[0]
		holder := mock.Add(node.Config{AllowPublishers: []string{mock.Prepare(node.Config{}).ID()}}, publisher)
		must(t, holder.WaitReady(t.Context()))
		light := mock.Prepare(node.Config{Light: true}, holder)
		mock.Partition(publisher)
		light.Start()
		must(t, light.WaitReady(t.Context()))

		wantIDs(t, find(t, light.Node, node.Query{}), false)
		if status := light.Status(false); status.Complete {
			t.Errorf("its status gives no reason: %+v", status)
		}
		_, err := light.Get(node.Ref{ID: "skill-0"})
		wantError(t, err, node.ErrUnreachable)
	})
}

func TestALightNodeAppliesLongLists(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 3, 10)
		var strangers []string
		for range 1100 {
			strangers = append(strangers, testnet.NewAuthor(t).Tree().Head.Version.Publisher.String())
		}
		listed := slices.Concat(strangers, []string{full[1].ID()})
		for _, cfg := range []node.Config{{AllowPublishers: listed}, {BlockPublishers: listed}} {
			same := mock.Add(cfg, full[0])
			must(t, same.WaitReady(t.Context()))
			list, search := node.Query{Limit: 7}, node.Query{Text: "weather"}
			wantList, wantFound := pages(t, same.Node, list), find(t, same.Node, search)
			mock.Remove(same) // or it would answer for the light node

			cfg.Light = true
			light := mock.Add(cfg, full[0])
			if got := pages(t, light.Node, list); !slices.Equal(got, wantList) {
				t.Errorf("the pages are\n%.2000q, want\n%.2000q", got, wantList)
			}
			if got := find(t, light.Node, search); got.Len() != wantFound.Len() || !got.Complete {
				t.Errorf("found %q, complete %v; want %q", idsOf(got), got.Complete, idsOf(wantFound))
			}
		}
	})
}

func TestAHoldersListsMatterOnlyIfTheyKeepOutWhatWasAskedFor(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		publishers := fullNodes(t, mock, 2, 1)
		for _, cfg := range []node.Config{{AllowPublishers: []string{publishers[0].ID()}}, {BlockPublishers: []string{publishers[1].ID()}}} {
			mock.Partition()
			holder := mock.Add(cfg, publishers...)
			other := mock.Add(cfg, holder) // a holder that loses every peer is incomplete for that reason
			time.Sleep(time.Minute)
			mock.Partition(publishers...)
			time.Sleep(time.Minute)

			light := mock.Add(node.Config{Light: true}, holder)
			wantIDs(t, find(t, light.Node, node.Query{}), false, "skill-0")
			wantIDs(t, find(t, light.Node, node.Query{Publisher: publishers[0].ID()}), true, "skill-0")
			cfg.Light = true
			wantIDs(t, find(t, mock.Add(cfg, holder).Node, node.Query{}), true, "skill-0")
			mock.Remove(holder)
			mock.Remove(other)
		}
	})
}

func TestHoldersDoNotOutvoteASkillThatTheyHaveNotSeen(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 3, 1)
		apart := mock.Add(node.Config{})
		testnet.PublishIDs(t, apart.Node, "lighthouse")
		client := mock.Add(node.Config{Client: true}, full[0], apart)
		wantIDs(t, find(t, client.Node, node.Query{Text: "lighthouse"}), true, "lighthouse")
	})
}

func TestALookupPagesThroughALongList(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 2, 1200)
		leaving := mock.Add(node.Config{}, full[0])
		testnet.PublishIDs(t, leaving.Node, "a-first")
		wantHeld := func(m *testnet.Machine, count int) {
			t.Helper()
			testkit.Eventually(t, func() error { return sameSize(full, count) })
			must(t, m.Lookup(t.Context()))
			if found, err := m.Find(node.Query{}); err != nil || found.Len() != count || !found.Complete {
				t.Errorf("it holds %d skills, complete %v, %v; want %d", found.Len(), found.Complete, err, count)
			}
		}
		client := mock.Add(node.Config{Client: true}, full[0])
		wantHeld(client, 2401)
		must(t, leaving.Withdraw("a-first"))
		wantHeld(client, 2400)
		wantHeld(full[1], 2400)

		small := mock.Add(node.Config{Light: true, Cache: node.CacheLimits{EntryBytes: 100 << 10}}, full[0])
		must(t, small.Lookup(t.Context()))
		wantHeldAtMost(t, small, 1000)
		if found, err := small.Find(node.Query{}); err != nil || found.Complete {
			t.Errorf("with %d skills it is complete, or failed: %v", found.Len(), err)
		}
	})
}

func sameSize(machines []*testnet.Machine, want int) error {
	for _, m := range machines {
		if count := m.Status(false).Skills.Network; count != want {
			return fmt.Errorf("%s lists %d skills, want %d", m.ID(), count, want)
		}
	}
	return nil
}
