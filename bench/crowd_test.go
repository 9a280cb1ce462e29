//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

var crowdSize = flag.Int("crowd", 1000, "how many publishers TestCrowd grows to")

// TestCrowd grows a network tenfold, lets it idle through a round of renewals, and stops half of it.
// Every publisher has the same type, which is the worst case for the nodes nearest its key.
func TestCrowd(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock, ms := meteredMock(t)
		var live []*testnet.Machine
		growTo := func(size int) {
			for i := len(live); i < size; i++ {
				m := mock.Add(node.Config{}, live[rand.N(max(i, 1)):][:min(i, 1)]...)
				testnet.Publish(t, m.Node, descriptor(i))
				live = append(live, m)
				if i%25 == 0 { // they arrive in waves, as in a roll-out
					time.Sleep(time.Second)
				}
			}
			time.Sleep(time.Minute)
			checkCrowd(t, mock, live, fmt.Sprintf("at %d publishers", size))
		}
		growTo(*crowdSize / 10)
		growTo(*crowdSize)

		time.Sleep(2 * time.Minute)     // past the table refreshes that follow a start
		const window = 30 * time.Minute // each publisher renews once or twice, and provides again
		var payloads []int64
		wire := ms.during(live, onTheWire, func() { payloads = ms.during(live, payload, func() { time.Sleep(window) }) })
		perSecond := func(bytes []int64) (mean int64, summary string) {
			for _, b := range bytes {
				mean += b
			}
			seconds := int64(window.Seconds())
			mean /= seconds * int64(len(bytes))
			return mean, fmt.Sprintf("mean %d B/s a node, median %d, most %d", mean, median(bytes)/seconds, slices.Max(bytes)/seconds)
		}
		mean, summary := perSecond(payloads)
		report(mean <= 2000, "2 KB a second", "idle traffic, sent plus received: %s", summary)
		mean, summary = perSecond(wire)
		report(mean <= 2000, "2 KB a second", "the same with handshakes and packet headers estimated: %s", summary)
		var connections []int
		for _, m := range live {
			connections = append(connections, len(m.Host.Network().Conns()))
		}
		report(slices.Max(connections) <= 256, "bounded", "connections: median %d, most %d", median(connections), slices.Max(connections))
		checkCrowd(t, mock, live, "after idling")

		rand.Shuffle(len(live), func(a, b int) { live[a], live[b] = live[b], live[a] })
		stopped := live[len(live)/2:]
		live = live[:len(live)/2]
		for _, m := range stopped {
			m.Unplug()
		}
		for _, m := range stopped {
			m.Stop()
		}
		time.Sleep(30 * time.Second)
		testnet.Publish(t, live[0].Node, descriptor(*crowdSize))
		time.Sleep(2 * time.Second)
		checkCrowd(t, mock, live, "after half stopped")
	})
}

// checkCrowd counts the skills of live publishers that are missing on any node, or from a lookup by key.
func checkCrowd(t *testing.T, mock *testnet.Mock, live []*testnet.Machine, when string) {
	want := map[string]int{}
	for _, m := range live {
		want[m.PeerID()] = m.Status(false).Skills.Own
	}
	missingAt := func(n *node.Node) (missing int) {
		has := map[string]int{}
		for _, p := range n.Publishers(false) {
			has[p.PeerID] = p.Skills[skill.API]
		}
		for publisher, count := range want {
			missing += count - has[publisher]
		}
		return missing
	}
	var missing int
	for _, m := range live {
		missing += missingAt(m.Node)
	}
	client := mock.Add(node.Config{Client: true}, live[rand.N(len(live))])
	defer mock.Remove(client)
	must(t, client.Lookup(t.Context(), skill.API))
	report(missing+missingAt(client.Node) == 0, "none missing", "%s: %d listings missing over %d nodes; %d missing from a lookup by key",
		when, missing, len(live), missingAt(client.Node))
}
