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

var (
	crowdSize = flag.Int("crowd", 1000, "how many full nodes TestCrowd and TestIdleCrowd have")
	idleTime  = flag.Duration("idle", time.Hour, "how long crowds idle; a publisher renews within 20 minutes, and provides again within 60")
)

// grow adds publishers of one skill until there are size. Each joins a random earlier one.
// They all have the same type, which is the worst case for the nodes nearest its key.
func grow(t *testing.T, mock *testnet.Mock, live []*testnet.Machine, size int) []*testnet.Machine {
	for i := len(live); i < size; i++ {
		m := mock.Add(node.Config{}, live[rand.N(max(i, 1)):][:min(i, 1)]...)
		testnet.Publish(t, m.Node, descriptor(i))
		live = append(live, m)
		if i%25 == 0 { // they arrive in waves, as in a roll-out
			time.Sleep(time.Second)
		}
	}
	time.Sleep(time.Minute)
	return live
}

// crash stops count random machines at once, and returns the others.
func crash(machines []*testnet.Machine, count int) []*testnet.Machine {
	rand.Shuffle(len(machines), func(a, b int) { machines[a], machines[b] = machines[b], machines[a] })
	for _, m := range machines[:count] {
		m.Unplug()
	}
	for _, m := range machines[:count] {
		m.Stop()
	}
	return machines[count:]
}

// TestCrowd grows a network tenfold, and stops half of it.
func TestCrowd(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock, _ := meteredMock(t)
		var live []*testnet.Machine
		for _, size := range []int{*crowdSize / 10, *crowdSize} {
			live = grow(t, mock, live, size)
			checkCrowd(t, mock, live, fmt.Sprintf("at %d publishers", size))
		}
		live = crash(live, len(live)/2)
		time.Sleep(30 * time.Second)
		testnet.Publish(t, live[0].Node, descriptor(*crowdSize))
		time.Sleep(2 * time.Second)
		checkCrowd(t, mock, live, "after half stopped")
	})
}

func TestIdleCrowd(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock, ms := meteredMock(t)
		live := grow(t, mock, nil, *crowdSize)
		time.Sleep(2 * time.Minute) // past the table refreshes that follow a start
		ms.reportIdle(map[string][]*testnet.Machine{"full": live})
		checkCrowd(t, mock, live, "after idling")
	})
}

// reportIdle lets time pass, and reports what each group sent and received meanwhile.
func (ms *meters) reportIdle(groups map[string][]*testnet.Machine) {
	seconds := int64(idleTime.Seconds())
	idle := func() { time.Sleep(*idleTime) }
	for role, machines := range groups {
		inner := idle
		idle = func() {
			var payloads []int64
			wire := ms.during(machines, onTheWire, func() { payloads = ms.during(machines, payload, inner) })
			perSecond := func(bytes []int64) string {
				var sum int64
				for _, b := range bytes {
					sum += b
				}
				return fmt.Sprintf("mean %d B/s, median %d, most %d", sum/seconds/int64(len(bytes)), median(bytes)/seconds, slices.Max(bytes)/seconds)
			}
			report(slices.Max(payloads) <= 2000*seconds, "2 KB a second at the busiest", "idle traffic of %d %s nodes, sent plus received: %s; with handshakes and packet headers estimated: %s",
				len(machines), role, perSecond(payloads), perSecond(wire))
			var connections, links []int
			for _, m := range machines {
				connections, links = append(connections, len(m.Host.Network().Conns())), append(links, m.Stats().Neighbours)
			}
			report(slices.Max(connections) <= 512, "within the 512 that a node accepts", "their connections: median %d, most %d; links: median %d, most %d",
				median(connections), slices.Max(connections), median(links), slices.Max(links))
		}
	}
	idle()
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
