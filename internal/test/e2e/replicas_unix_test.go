//go:build unix

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
)

func TestAnyReplicaIsTheLiveOne(t *testing.T) {
	const id = "com.example.tides-v1"
	freeze := func(t *testing.T, n *testproc.Node) { must(t, syscall.Kill(n.PID(), syscall.SIGSTOP)) }
	kill := func(_ *testing.T, n *testproc.Node) { n.Kill() }
	for name, c := range map[string]struct {
		listen string
		fault  func(*testing.T, *testproc.Node)
	}{
		"TCP":             {testnet.Loopback, kill},
		"QUIC":            {"/ip4/127.0.0.1/udp/0/quic-v1", kill},
		"TCP, one frozen": {testnet.Loopback, freeze},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub := skillnode.Serve(t, "--listen", c.listen)
			var replicas nodes
			for range 5 {
				replica, d := skillnode.Serve(t, "--listen", c.listen, "--peer", hub.Addr()), publicAPI(id)
				d.Provider.Name = replica.PeerID
				must(t, replica.Owner().Publish(t.Context(), id, d.JSON(), 0))
				replicas = append(replicas, replica)
			}
			testproc.AwaitAll(t, append(nodes{hub}, replicas...), slices.Repeat([]string{id}, 5)...)
			live := replicas[0]
			replicas[1].Stop()
			replicas[2].Stop()
			replicas[3].Kill()
			c.fault(t, replicas[4])

			for range 20 {
				wantMention(t, hub.Run("get", id, "--any"), live.PeerID)
			}
			for range 3 {
				wantMention(t, skillnode.Run(t, "get", id, "--any", "--peer", hub.Addr()), live.PeerID)
			}

			refused := hub.Try("get", id)
			wantMention(t, refused.Stderr, "5 publishers", "PRESENCE", "connected", "stopped")
			for _, answer := range []string{hub.Run("find", "--json"), skillnode.Run(t, "find", "--json", "--peer", hub.Addr())} {
				listed := decode[ssp.Page](t, answer).Skills
				wantFound(t, answer, slices.Repeat([]string{id}, 5)...)
				for _, s := range listed {
					p := s.Publisher
					stopped := p.PeerID == replicas[1].PeerID || p.PeerID == replicas[2].PeerID
					if p.Presence == "" || stopped != (p.Presence == node.Stopped) || p.PeerID == live.PeerID && p.Presence.Gone() {
						t.Errorf("%s is listed as %q in %s", p.PeerID, p.Presence, strings.TrimSpace(answer))
					}
				}
			}
		})
	}
}
