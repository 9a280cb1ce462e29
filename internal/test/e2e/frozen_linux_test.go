package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

// Its connection outlasts it by 30 s or more, and is no sign of life. Nor is its last renewal the last sign.
func TestAFrozenPeerWasLastHeardWhenItFroze(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	summaryOf := func(reader, peer *testproc.Node) (s node.Summary) {
		network, err := reader.Client("").Network(t.Context())
		must(t, err)
		if i := slices.IndexFunc(network.Nodes, func(s node.Summary) bool { return s.PeerID == peer.PeerID }); i >= 0 {
			s = network.Nodes[i]
		}
		return s
	}
	type pair struct {
		reader, peer *testproc.Node
		frozenAt     time.Time
	}
	started := time.Now()
	var pairs []pair
	for _, listen := range []string{testnet.Loopback, "/ip4/127.0.0.1/udp/0/quic-v1"} {
		reader := skillnode.Serve(t, "--listen", listen)
		peer := skillnode.Serve(t, "--listen", listen, "--skills", folderOf(t, "tides"), "--peer", reader.Addr())
		testproc.AwaitAll(t, nodes{reader, peer}, "tides")
		defer freeze(t, peer.PID())()
		pairs = append(pairs, pair{reader: reader, peer: peer, frozenAt: time.Now()})

		_, err := reader.Client("").Check(t.Context(), peer.PeerID)
		must(t, err)
		checked := summaryOf(reader, peer)
		testkit.WantEqual(t, "its presence", checked.Presence, node.Unreachable)
		testkit.WantEqual(t, "the time while the connection lasts", checked.LastHeard, time.Time{})
	}
	for _, p := range pairs {
		var heard time.Time
		testkit.Within(t, 2*time.Minute, func() error {
			if heard = summaryOf(p.reader, p.peer).LastHeard; heard.IsZero() {
				return fmt.Errorf("%s still has a connection", p.peer.Addr())
			}
			return nil
		})
		if heard.Before(started.Add(-time.Second)) || heard.After(p.frozenAt.Add(20*time.Second)) {
			t.Errorf("%s froze at %v, and was last heard at %v", p.peer.Addr(), p.frozenAt, heard)
		}
	}
}
