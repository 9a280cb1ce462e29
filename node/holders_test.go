package node_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"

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
