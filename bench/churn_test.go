//go:build bench && linux

package bench

import (
	"context"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// churnScale divides both the two new identities a minute and the cache's limits.
const churnScale = 20

// dialCounter counts the calls that make a host dial.
type dialCounter struct {
	host.Host
	dials *atomic.Int64
}

func (h dialCounter) count(id peer.ID) {
	if h.Network().Connectedness(id) != network.Connected {
		h.dials.Add(1)
	}
}

func (h dialCounter) Connect(ctx context.Context, info peer.AddrInfo) error {
	h.count(info.ID)
	return h.Host.Connect(ctx, info)
}

func (h dialCounter) NewStream(ctx context.Context, id peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	h.count(id)
	return h.Host.NewStream(ctx, id, protocols...)
}

func heapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func folderMiB(t *testing.T, dir string) (size float64) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		size += float64(info.Size()) / (1 << 20)
	}
	return size
}

// lookupMS is the median time of a new client's lookup: the virtual time that it waits, plus the processor's.
func lookupMS(t *testing.T, mock *testnet.Mock, seed *testnet.Machine) float64 {
	spent := func() time.Duration {
		var usage syscall.Rusage
		must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(time.Now().UnixNano() + usage.Utime.Nano() + usage.Stime.Nano())
	}
	var times []time.Duration
	for range 9 {
		client := mock.Add(node.Config{Client: true}, seed)
		began := spent()
		must(t, client.Lookup(t.Context(), skill.API))
		times = append(times, spent()-began)
		mock.Remove(client)
	}
	return median(times).Seconds() * 1000
}

// TestWeekOfChurn runs two lasting nodes among replicas that each have a new identity, and
// in turn withdraw, stop or are killed. The first week fills the memory of heads, and the second must add nothing.
func TestWeekOfChurn(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		const interval = churnScale * time.Minute / 2
		limits := node.CacheLimits{
			Publishers: node.DefaultCachePublishers / churnScale, Skills: node.DefaultCacheSkills / churnScale,
			EntryBytes: node.DefaultCacheEntryBytes / churnScale, DescriptorBytes: node.DefaultCacheDescriptorBytes / churnScale,
		}
		harness := heapMiB()
		var dials atomic.Int64
		mock := testnet.NewMock(t)
		mock.WrapHost = func(h host.Host) host.Host { return dialCounter{h, &dials} }
		seed := mock.Add(node.Config{DataDir: t.TempDir(), Cache: limits})
		other := mock.Add(node.Config{DataDir: t.TempDir(), Cache: limits}, seed)
		mock.WrapHost = nil
		testnet.Publish(t, other.Node, descriptor(0))

		var heap, disk, dialled, lookup []float64
		visitors, unlisted := 0, 0
		for range 14 {
			for range 24 * time.Hour / interval {
				visitors++
				visitor := mock.Add(node.Config{Cache: limits, WithdrawOnExit: visitors%3 == 0}, seed)
				testnet.Publish(t, visitor.Node, descriptors(1, 10)...)
				time.Sleep(time.Minute)
				for _, n := range []*testnet.Machine{seed, other} {
					if found, err := n.Find(node.Query{Publisher: visitor.ID()}); err != nil || found.Total != 10 {
						unlisted++
					}
				}
				if visitors%3 == 1 {
					visitor.Unplug()
				}
				mock.Remove(visitor)
				time.Sleep(interval - time.Minute)
			}
			heap, disk = append(heap, heapMiB()-harness), append(disk, folderMiB(t, seed.Config.DataDir)) // before any client
			dialled, lookup = append(dialled, float64(dials.Swap(0))/(24*60)), append(lookup, lookupMS(t, mock, seed))
		}

		refused := seed.Stats().Refusals["no_slot"] + other.Stats().Refusals["no_slot"]
		report(refused+unlisted == 0, "none", "%d identities against a limit of %d: %d refusals, %d not listed while they ran", visitors, limits.Publishers, refused, unlisted)
		flat := func(name string, byDay []float64) {
			report(median(byDay[11:]) <= 1.1*median(byDay[6:9]), "flat over the second week, to within a tenth", "%s, by day: %.1f", name, byDay)
		}
		flat("heap of both nodes in MiB", heap)
		flat("the seed's data folder in MiB", disk)
		flat("dials of both nodes a minute", dialled)
		flat("a new client's lookup in ms", lookup)
	})
}
