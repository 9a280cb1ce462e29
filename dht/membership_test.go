package dht_test

import (
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/problem"
)

func TestIncompleteSaysWhy(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		seed, machine := mock.Prepare(node.Config{}), mock.Prepare(node.Config{})
		info, err := peer.AddrInfoFromString(seed.Addr())
		must(t, err)
		var offset atomic.Int64
		m := &member{host: machine.Boot()}
		m.start(t, false, func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }, *info)
		want := func(kind problem.Kind, text string) {
			t.Helper()
			if got := m.network.Incomplete(); len(got) != 1 || got[0].Kind != kind || !strings.Contains(got[0].Message, text) {
				t.Fatalf("got %v, want %s with %q", got, kind, text)
			}
		}

		want(problem.NotJoined, "since it started")
		seed.Start()
		time.Sleep(10 * time.Second)
		if allocs := testing.AllocsPerRun(100, func() { m.network.Incomplete() }); allocs > 0 || m.network.Incomplete() != nil {
			t.Fatalf("once synced: %v, with %v allocations", m.network.Incomplete(), allocs)
		}

		offset.Store(int64(time.Hour))
		want(problem.NotJoined, "its clock jumped")
		time.Sleep(time.Minute)
		want(problem.ClockSkew, "clock")

		seed.Stop()
		time.Sleep(10 * time.Second)
		want(problem.NotJoined, "lost every peer")
	})
}

func TestASeedThatLinksButCannotSyncIsRetriedAtAPace(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		seed := mock.Prepare(node.Config{})
		r := newRelay(t, seed.Boot())
		var links atomic.Int64
		var healed atomic.Bool
		r.intercept = func(op int, f frames) bool {
			switch {
			case op == 1:
				links.Add(1)
				_ = f.send(true)
				_, _ = io.Copy(io.Discard, f)
			case healed.Load():
				_ = f.send(map[int]any{1: true, 2: true, 4: time.Now().UnixMilli()})
			}
			return true
		}
		target := mock.Add(node.Config{}, seed)
		time.Sleep(time.Minute)
		if target.Ready() {
			t.Error("ready without a sync")
		}
		if count := links.Load(); count < 20 || count > 35 {
			t.Errorf("%d links in a minute, want one about every 3 s", count)
		}

		healed.Store(true)
		testkit.Within(t, 4*time.Second, func() error { return testnet.AllList([]*node.Node{target.Node}) })
	})
}

func TestLinksAreSpreadEvenly(t *testing.T) {
	testkit.Slow(t)
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		var full []*testnet.Machine
		for i := range 50 {
			full = append(full, mock.Add(node.Config{}, full[max(0, i-1):]...))
			time.Sleep(2 * time.Second)
		}
		for i, m := range full {
			if links := m.Stats().Neighbours; links > 6+8+1 || links < 6 {
				t.Errorf("node %d has %d links", i, links)
			}
		}
	})
}
