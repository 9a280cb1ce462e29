package e2e

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

func awaitUp(network nodes) {
	for _, n := range network {
		n.AwaitUp()
	}
}

func TestFleetStartsAtOnceWithOneConfiguration(t *testing.T) {
	const size, seeds = 20, 3
	flags := make([][]string, size)
	var peers, ids []string
	for i := range seeds {
		identity, listen := filepath.Join(t.TempDir(), "seed.key"), testproc.Loopback(testproc.FreePort(t))
		peers = append(peers, listen+"/p2p/"+skillnode.Run(t, "id", "--identity", identity))
		flags[size-1-i] = []string{"--identity", identity, "--listen", listen} // the seeds start last
	}
	configured := skillnode
	configured.Env = []string{"SKILLNODE_PEER=" + strings.Join(peers, ","), "SKILLNODE_NETWORK_KEY=" + newNetworkKey(t)}

	var fleet nodes
	for i := range size {
		ids = append(ids, fmt.Sprint("host-", i))
		fleet = append(fleet, configured.Launch(t, append(flags[i], "--skills", folderOf(t, ids[i]))...))
	}
	awaitUp(fleet)
	testkit.Eventually(t, testproc.Each(fleet, (*testproc.Node).Ready))
	testproc.AwaitAll(t, fleet, ids...)
}

// forward passes connections from a new loopback port on to another, and counts them.
func forward(t *testing.T, to int) (from int, count *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	count = new(atomic.Int32)
	pipe := func(dst, src net.Conn) {
		defer dst.Close()
		_, _ = io.Copy(dst, src) // until either node ends
	}
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			inner, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", to))
			if err != nil {
				outer.Close()
				continue
			}
			count.Add(1)
			go pipe(inner, outer)
			go pipe(outer, inner)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, count
}

func TestNodeIsJoinedByItsAnnouncedAddress(t *testing.T) {
	t.Parallel()
	key, inner := newNetworkKey(t), testproc.FreePort(t)
	outer, forwarded := forward(t, inner)
	hidden := skillnode.Serve(t, "--network-key", key, "--skills", folderOf(t, "hidden"),
		"--listen", testproc.Loopback(inner), "--announce", testproc.Loopback(outer))
	if want := testproc.Loopback(outer) + "/p2p/" + hidden.PeerID; !slices.Equal(hidden.Addrs, []string{want}) {
		t.Fatalf("it gives its addresses as %v, want only %s", hidden.Addrs, want)
	}

	// The last node hears of the address from a peer, not from its operator.
	first := skillnode.Serve(t, "--network-key", key, "--peer", hidden.Addr())
	second := skillnode.Serve(t, "--network-key", key, "--peer", first.Addr())
	testproc.AwaitAll(t, nodes{first, second}, "hidden")
	testkit.Eventually(t, havePeers(t, nodes{hidden}, 2))
	if forwarded.Load() == 0 {
		t.Error("nothing came through the forwarded port")
	}
}

func TestReplicasComeAndGo(t *testing.T) {
	const id, count, ttl = "replicated", 30, 10 * time.Second
	dir, hub := folderOf(t, id), skillnode.Serve(t)
	flags := []string{"--skills", dir, "--peer", hub.Addr(), "--withdraw-on-exit"}
	var replicas nodes
	for range count - 1 {
		replicas = append(replicas, skillnode.Launch(t, flags...)) // their TTL is an hour, so only a withdrawal removes them
	}
	awaitUp(replicas)
	doomed := skillnode.Serve(t, append(flags, "--ttl", ttl.String())...)
	testproc.AwaitAll(t, append(nodes{hub, doomed}, replicas...), slices.Repeat([]string{id}, count)...)
	wantSameJSON(t, []byte(hub.Run("get", id, "--any")), publicAPI(id).JSON())

	leaving, staying := replicas[:10], append(nodes{hub}, replicas[10:]...)
	for _, n := range leaving {
		n.Terminate()
	}
	remaining := slices.Repeat([]string{id}, count-len(leaving))
	testkit.Within(t, spreadTime, testproc.Each(append(nodes{doomed}, staying...), func(n *testproc.Node) error {
		return n.Lists(node.Query{}, remaining...)
	}))
	for _, n := range leaving {
		if result := n.Wait(); result.Status != 0 {
			t.Errorf("a replica did not stop cleanly: %+v", result)
		}
	}

	doomed.Kill()
	awaitExpiry(t, staying, doomed, ttl)
	testproc.AwaitAll(t, staying, remaining[1:]...)
}
