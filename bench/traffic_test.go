//go:build bench && linux

package bench

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

// A mock network has no packets, so these stand in for what a real one adds. Each counts at both ends.
const (
	connectionOverhead = 5000 // TCP, TLS and identify, both ways
	streamOverhead     = 400  // opening, protocol negotiation and closing
	writeOverhead      = 100  // IP, TCP, TLS and yamux headers
)

// meter counts one node's traffic.
type meter struct {
	synced   atomic.Int64 // received over the sync protocol
	payload  atomic.Int64 // sent and received over skillnode's protocols
	overhead atomic.Int64 // what a real network would add to that
}

type meters struct{ byPeer sync.Map }

func (ms *meters) of(id peer.ID) *meter {
	m, ok := ms.byPeer.Load(id)
	if !ok {
		m, _ = ms.byPeer.LoadOrStore(id, new(meter))
	}
	return m.(*meter)
}

func meteredMock(t *testing.T) (*testnet.Mock, *meters) {
	mock, ms := testnet.NewMock(t), new(meters)
	mock.WrapHost = func(h host.Host) host.Host {
		own := ms.of(h.ID())
		h.Network().Notify(&network.NotifyBundle{ConnectedF: func(network.Network, network.Conn) { own.overhead.Add(connectionOverhead) }})
		return testnet.Tap(mock.Managed(h), func(s network.Stream) testnet.StreamTap {
			other, isSync := ms.of(s.Conn().RemotePeer()), s.Protocol() == dht.SyncProtocol
			own.overhead.Add(streamOverhead)
			count := func(data []byte) {
				for _, end := range []*meter{own, other} {
					end.payload.Add(int64(len(data)))
					end.overhead.Add(writeOverhead)
				}
			}
			return testnet.StreamTap{Wrote: count, Read: func(data []byte) {
				if isSync {
					own.synced.Add(int64(len(data)))
				} else if strings.Contains(string(s.Protocol()), "admission") { // it is opened on the connection, past the tap
					count(data)
				}
			}}
		})
	}
	return mock, ms
}

// during returns how much a counter of each machine grows while do runs.
func (ms *meters) during(machines []*testnet.Machine, counter func(*meter) int64, do func()) []int64 {
	grown := make([]int64, len(machines))
	for i, m := range machines {
		grown[i] = -counter(ms.of(m.Host.ID()))
	}
	do()
	for i, m := range machines {
		grown[i] += counter(ms.of(m.Host.ID()))
	}
	return grown
}

func received(m *meter) int64  { return m.synced.Load() }
func payload(m *meter) int64   { return m.payload.Load() }
func onTheWire(m *meter) int64 { return m.payload.Load() + m.overhead.Load() }

func TestEditCost(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock, ms := meteredMock(t)
		publisher := mock.Add(node.Config{})
		var peers []*testnet.Machine
		for range 15 {
			peers = append(peers, mock.Add(node.Config{}, publisher))
		}
		time.Sleep(2 * time.Minute)
		whole := ms.during(peers, received, func() {
			testnet.Publish(t, publisher.Node, descriptors(0, 10_000)...)
			time.Sleep(time.Minute)
		})
		var edits []int64
		for i := range 31 {
			d := descriptor(i * 300)
			d.Version = "1.0.1"
			edits = append(edits, ms.during(peers, received, func() {
				testnet.Publish(t, publisher.Node, d)
				time.Sleep(time.Second)
			})...)
			if s, err := peers[i%len(peers)].Get(node.Ref{ID: d.ID}); err != nil || s.Version != d.Version {
				t.Fatalf("the edit did not arrive: %v", err)
			}
		}
		report(median(edits) <= 64<<10, "a median of 64 KiB", "one edit of 10,000 skills: %.1f KiB to each peer, at most %.1f; the whole list is %d KiB",
			float64(median(edits))/1024, float64(percentile(edits, 100))/1024, median(whole)>>10)

		renewedAt := func(m *testnet.Machine) time.Time { return m.Publishers(false)[0].RenewedAt }
		var renewal []int64
		for last := renewedAt(publisher); renewedAt(publisher).Equal(last); {
			renewal = ms.during(peers, received, func() {
				if time.Sleep(time.Second); !renewedAt(publisher).Equal(last) {
					time.Sleep(2 * time.Minute) // renewals travel slowly, in batches
				}
			})
		}
		if !renewedAt(peers[0]).Equal(renewedAt(publisher)) {
			t.Fatal("the renewal did not arrive")
		}
		report(percentile(renewal, 100) < percentile(edits, 0), "no page moves", "a renewal, and 2 minutes of upkeep: %.1f KiB to each peer, at most %.1f; the cheapest edit took %.1f",
			float64(median(renewal))/1024, float64(percentile(renewal, 100))/1024, float64(percentile(edits, 0))/1024)
	})
}
