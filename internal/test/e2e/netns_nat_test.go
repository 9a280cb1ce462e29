//go:build netns && linux

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

// checkOffices joins the hosts of some offices, each behind its own NAT, through the one host that all can reach.
func checkOffices(t *testing.T, sizes ...int) {
	internet := newLink(t)
	server := internet.add(publicIP(0))
	network, ids := nodes{server.serve("--skills", folderOf(t, "server"))}, []string{"server"}
	for office, size := range sizes {
		for desk, h := range internet.office(publicIP(1+office), size) {
			id := fmt.Sprintf("office-%d-desk-%d", office, desk)
			network, ids = append(network, h.launch("--peer", server.addrOf(network[0]), "--skills", folderOf(t, id))), append(ids, id)
		}
	}
	awaitUp(network)
	testproc.AwaitAll(t, network, ids...)
	for _, n := range network {
		for i, publisher := range network {
			must(t, serves(t, n, publisher, ids[i]))
		}
	}
}

func TestNetnsTwentyNodesBehindOneNAT(t *testing.T) {
	t.Parallel()
	checkOffices(t, 20)
}

func TestNetnsTwoNATs(t *testing.T) {
	t.Parallel()
	checkOffices(t, 4, 4)
}

func TestNetnsForwardedPort(t *testing.T) {
	t.Parallel()
	internet, key := newLink(t), newNetworkKey(t)
	container := internet.office(publicIP(0), 1, "iifname eth0 tcp dport 30471 dnat to "+privateIP(2)+":7471")[0]
	hidden := container.serve("--network-key", key, "--skills", folderOf(t, "hidden"), "--announce", "/ip4/"+publicIP(0)+"/tcp/30471")

	// The last node hears of the address from a peer, and cannot be dialled itself.
	server := internet.add(publicIP(1))
	first := server.serve("--network-key", key, "--peer", hidden.Addr())
	second := internet.office(publicIP(2), 1)[0].serve("--network-key", key, "--peer", server.addrOf(first))
	testproc.AwaitAll(t, nodes{first, second}, "hidden")
	testkit.Eventually(t, havePeers(t, nodes{hidden}, 2))
}

func TestNetnsPresenceBehindANAT(t *testing.T) {
	t.Parallel()
	internet := newLink(t)
	server := internet.add(publicIP(0))
	seed := server.serve()
	hidden := internet.office(publicIP(1), 1)[0].serve("--peer", server.addrOf(seed), "--skills", folderOf(t, "hidden"))
	asker := internet.office(publicIP(2), 1)[0].serve("--peer", server.addrOf(seed))
	testproc.AwaitAll(t, nodes{seed, asker}, "hidden")

	testkit.Eventually(t, checkGives(t, asker, hidden, node.Connected))
	hidden.Kill()
	testkit.Eventually(t, checkGives(t, asker, hidden, node.Unreachable))
}

func TestNetnsLightNodesBehindTwoNATs(t *testing.T) {
	t.Parallel()
	internet := newLink(t)
	server := internet.add(publicIP(0))
	seed := server.serve()
	full := nodes{seed}
	for i := range 2 { // one that outlived the seed alone would not be complete
		full = append(full, internet.add(publicIP(1+i)).serve("--peer", server.addrOf(seed)))
	}
	var light nodes
	var ids []string
	for office := range 2 {
		for desk, h := range internet.office(publicIP(len(full)+office), 3) {
			id := fmt.Sprintf("office-%d-desk-%d", office, desk)
			light, ids = append(light, h.launch("--light", "--peer", server.addrOf(seed), "--skills", folderOf(t, id))), append(ids, id)
		}
	}
	awaitUp(light)
	testproc.AwaitAll(t, slices.Concat(full, light), ids...)
	for i, publisher := range light {
		if len(publisher.Addrs) > 0 {
			t.Errorf("a light node listens on %v", publisher.Addrs)
		}
		must(t, serves(t, light[len(light)-1-i], publisher, ids[i])) // from the other office
	}

	testkit.Eventually(t, havePeers(t, light, len(full)))
	testkit.Eventually(t, havePeers(t, full, len(full)-1))
	seed.Kill()
	testproc.AwaitAll(t, light, ids...)
	testkit.Eventually(t, checkGives(t, light[5], light[0], node.Connected))
	light[0].Kill()
	testkit.Eventually(t, checkGives(t, light[5], light[0], node.Unreachable))
}

func checkGives(t *testing.T, asker, publisher *testproc.Node, want node.Presence) func() error {
	return func() error {
		got, err := asker.Client("").Check(t.Context(), publisher.PeerID)
		if err == nil && got != want {
			return fmt.Errorf("a check gives %q, want %q", got, want)
		}
		return err
	}
}
