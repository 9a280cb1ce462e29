//go:build netns && linux

package e2e

import (
	"errors"
	"net"
	"sync/atomic"
	"testing"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// watchPort counts the TCP connections and UDP packets that reach port 9000 on any of h's addresses.
func (h *host) watchPort() *atomic.Int32 {
	var stream net.Listener
	var packets net.PacketConn
	must(h.t, h.inside(func() (err error) {
		if stream, err = net.Listen("tcp4", "0.0.0.0:9000"); err == nil {
			packets, err = net.ListenPacket("udp4", "0.0.0.0:9000")
		}
		return err
	}))
	h.t.Cleanup(func() {
		stream.Close()
		packets.Close()
	})
	visits := new(atomic.Int32)
	go func() {
		for conn, err := stream.Accept(); err == nil; conn, err = stream.Accept() {
			visits.Add(1)
			conn.Close()
		}
	}()
	go func() {
		for {
			if _, _, err := packets.ReadFrom(make([]byte, 1)); err != nil {
				return
			}
			visits.Add(1)
		}
	}()
	return visits
}

func TestNetnsPublicPeerCannotPointAtPrivateAddresses(t *testing.T) {
	t.Parallel()
	if !manet.IsPublicAddr(ma.StringCast("/ip4/" + publicIP(1))) {
		t.Fatalf("libp2p no longer takes %s for public", publicIP(1))
	}
	internet := newLink(t)
	home, abroad := internet.add(publicIP(0)), internet.add(publicIP(1))
	home.configure("address add " + privateIP(1) + "/32 dev lo")
	visits := home.watchPort()
	wantNoVisit := func(when string) {
		t.Helper()
		if count := visits.Swap(0); count > 0 {
			t.Errorf("%s, the node called its own host %d times at a stranger's word", when, count)
		}
	}
	var inward []string
	for _, name := range []string{"/ip4/127.0.0.1", "/ip4/" + privateIP(1), "/dns4/localhost"} {
		inward = append(inward, "--announce", name+"/tcp/9000", "--announce", name+"/udp/9000/quic-v1")
	}

	// The stranger names those addresses as its own, and passes them on as those of a peer that only it can reach.
	n := home.serve()
	stranger := abroad.serve(append([]string{"--announce", "/ip4/" + abroad.ip + "/tcp/7471", "--peer", home.addrOf(n), "--skills", folderOf(t, "direct")}, inward...)...)
	cellar, backLink := newHost(t), newLink(t)
	backLink.plug(abroad, "lan0", privateIP(2))
	backLink.plug(cellar, "eth0", privateIP(3))
	behind := cellar.serve(append([]string{"--peer", "/ip4/" + privateIP(2) + "/tcp/7471/p2p/" + stranger.PeerID, "--skills", folderOf(t, "hearsay")}, inward...)...)
	testproc.AwaitAll(t, nodes{n}, "direct", "hearsay")
	must(t, serves(t, n, behind, "hearsay"))
	wantNoVisit("while joining")

	wantFound(t, home.program().Run(t, "find", "--json", "--peer", abroad.addrOf(stranger)), "direct", "hearsay")
	publish(t, n, "own")
	testproc.AwaitAll(t, nodes{stranger}, "direct", "hearsay", "own")
	wantNoVisit("while looking up")

	behind.Kill()
	stranger.Kill()
	testkit.Within(t, silenceTime, func() error { return n.HasProblem("refused") })
	wantNoVisit("while calling a lost peer")

	n.Stop()
	n = n.Again()
	testkit.Eventually(t, func() error { return n.HasProblem("refused") })
	wantNoVisit("after a restart")

	// The operator may point there, and the watch sees it.
	home.program().Serve(t, "--peer", "/ip4/127.0.0.1/tcp/9000/p2p/"+stranger.PeerID)
	testkit.Eventually(t, func() error {
		if visits.Load() == 0 {
			return errors.New("the watch saw no connection")
		}
		return nil
	})
}
