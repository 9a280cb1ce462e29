//go:build netns && linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// silenceTime is ample for keep-alives to find a connection dead. The product promises no time for that.
const silenceTime = 2 * time.Minute

// lan starts a node on each of size hosts on one link. All join the first, and node i publishes "old-i".
func lan(t *testing.T, size int, flags ...string) (hosts []*host, network nodes) {
	t.Helper()
	l := newLink(t)
	var ids []string
	for i := range size {
		hosts, ids = append(hosts, l.add(privateIP(1+i))), append(ids, fmt.Sprint("old-", i))
		network = append(network, hosts[i].serve(flags...))
		publish(t, network[i], ids[i])
		if i == 0 {
			flags = append(flags, "--peer", hosts[0].addrOf(network[0]))
		}
	}
	testproc.AwaitAll(t, network, ids...)
	testkit.Eventually(t, havePeers(t, network, size-1))
	return hosts, network
}

func TestNetnsPartition(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tcpOnly, untilNoticed bool
		atLeast               time.Duration
	}{
		"brief":                          {},
		"until connections die":          {untilNoticed: true},
		"until TCP connections die":      {untilNoticed: true, tcpOnly: true},
		"until TCP has backed off a lot": {atLeast: 28 * time.Second, tcpOnly: true}, // just past a retry, with the next far off
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var flags []string
			if c.tcpOnly {
				flags = []string{"--network-key", newNetworkKey(t)}
			}
			hosts, network := lan(t, 4, flags...)
			for i, h := range hosts {
				other := hosts[2-i/2*2:]
				h.filter(fmt.Sprintf("ip saddr { %s, %s } drop", other[0].ip, other[1].ip))
			}
			for _, i := range []int{1, 3} {
				withdraw(t, network[i], fmt.Sprint("old-", i))
				publish(t, network[i], fmt.Sprint("new-", i))
			}
			time.Sleep(c.atLeast)
			if c.untilNoticed {
				testkit.Within(t, silenceTime, havePeers(t, network, 1))
			}
			testkit.Eventually(t, func() error { return network[0].Lists(node.Query{}, "old-0", "new-1", "old-2", "old-3") })
			testkit.Eventually(t, func() error { return network[2].Lists(node.Query{}, "old-0", "old-1", "old-2", "new-3") })

			for _, h := range hosts {
				h.filter()
			}
			testkit.Within(t, healTime, testproc.AllList(network, "old-0", "new-1", "old-2", "new-3"))

			// Once a later change has gone all the way round, nothing withdrawn has come back with it.
			publish(t, network[0], "healed")
			testproc.AwaitAll(t, network, "old-0", "new-1", "old-2", "new-3", "healed")
		})
	}
}

func TestNetnsLinkDown(t *testing.T) {
	t.Parallel()
	// The first node was told of no peer, so it has only its memory to go by.
	for name, cut := range map[string]int{"of the first node": 0, "of a later node": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts, network := lan(t, 3)
			lonely := network[cut]
			hosts[cut].configure("link set eth0 down")
			testkit.Within(t, silenceTime, havePeers(t, nodes{lonely}, 0))

			// A type that is new to the node sets off a lookup, and Kademlia drops each peer that fails it.
			for i, n := range network {
				withdraw(t, n, fmt.Sprint("old-", i))
				d := testnet.Descriptor(fmt.Sprint("new-", i), skill.Task, skill.Public)
				must(t, n.Owner().Publish(t.Context(), d.ID, d.JSON(), 0))
			}
			testkit.Within(t, silenceTime, havePeers(t, slices.Delete(slices.Clone(network), cut, cut+1), 1))
			testkit.Eventually(t, func() error { return lonely.HasProblem("unreachable") })

			hosts[cut].configure("link set eth0 up")
			testkit.Within(t, healTime, testproc.AllList(network, "new-0", "new-1", "new-2"))
		})
	}
}

func TestNetnsPacketLoss(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	var hosts []*host
	for i := range 4 {
		hosts = append(hosts, l.add(privateIP(1+i)))
		hosts[i].filter("iifname eth0 numgen random mod 100 < 20 counter drop")
	}
	checkConvergence(t, hosts)
	for _, h := range hosts {
		if rules := h.run("", "nft", "list", "ruleset"); strings.Contains(rules, "packets 0 ") {
			t.Errorf("no packet was lost:\n%s", rules)
		}
	}
}

func TestNetnsStatusNamesATimeOut(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	walled, outside := l.add(privateIP(1)), l.add(privateIP(2))
	walled.filter("iifname eth0 drop")
	n := outside.serve("--peer", walled.addrOf(walled.serve("--skills", folderOf(t, "walled"))))
	wantDiagnosis(t, n, "timed_out", "timed out", "firewall")

	walled.filter()
	testkit.Within(t, healTime, testproc.AllList(nodes{n}, "walled"))
}
