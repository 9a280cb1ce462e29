package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/skill"
)

// closedNet is a team or a keyed network on loopback, around its first full node.
type closedNet struct {
	testing.TB
	hub *node.Node
	key []byte // nil in a team
}

func newTeamNet(t testing.TB) *closedNet {
	return &closedNet{TB: t, hub: testnet.Start(t, node.Config{Name: "hq"})}
}

func newKeyedNet(t testing.TB) *closedNet {
	key := node.NewNetworkKey()
	return &closedNet{TB: t, hub: testnet.Start(t, node.Config{NetworkKey: key}), key: key}
}

func inClosedNets(t *testing.T, test func(*closedNet)) {
	t.Run("team", func(t *testing.T) { test(newTeamNet(t)) })
	t.Run("keyed", func(t *testing.T) { test(newKeyedNet(t)) })
}

func (c *closedNet) add(name string, cfg node.Config) *node.Node {
	c.Helper()
	if c.key != nil {
		cfg.NetworkKey = c.key
		return testnet.Start(c, cfg, c.hub)
	}
	cfg.Join = testnet.Invite(c, c.hub, node.Invitation{Name: name, Reusable: cfg.Client})
	return testnet.Start(c, cfg)
}

// addPair adds two light nodes, and returns once the second has called the first.
func (c *closedNet) addPair(tools *server) (publisher, caller *node.Node) {
	c.Helper()
	cfg := tools.config()
	cfg.Light = true
	publisher = c.add("server", cfg)
	caller = c.add("laptop", node.Config{Light: true})
	awaitListed(c, caller, "echo")
	testkit.Must(c, callID(c, caller, "echo"))
	return publisher, caller
}

func awaitListed(t testing.TB, n *node.Node, id string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		found, err := n.FindContext(t.Context(), node.Query{ID: id, Private: true})
		if err == nil && found.Len() == 0 {
			return fmt.Errorf("%s is not listed", id)
		}
		return err
	})
}

func connsBetween(a, b *node.Node) []network.Conn {
	return slices.DeleteFunc(a.Libp2pHost().Network().ConnsToPeer(b.Libp2pHost().ID()), network.Conn.IsClosed)
}

// relayBetween returns the peer id of the relay, and ends the test unless the two have one connection, which is relayed.
func relayBetween(t testing.TB, a, b *node.Node) string {
	t.Helper()
	conns := connsBetween(a, b)
	testkit.WantEqual(t, "connections", len(conns), 1)
	relay, err := conns[0].RemoteMultiaddr().ValueForProtocol(ma.P_P2P)
	testkit.Must(t, err)
	return relay
}

// carriesNothing returns an error if a node has a stream of a circuit or a call.
func carriesNothing(nodes ...*node.Node) error {
	for _, n := range nodes {
		for _, c := range n.Libp2pHost().Network().Conns() {
			for _, s := range c.GetStreams() {
				if p := string(s.Protocol()); strings.Contains(p, "/circuit/") || strings.Contains(p, "/call/") {
					return fmt.Errorf("%s has a stream of %s", n.PeerID(), p)
				}
			}
		}
	}
	return nil
}

func awaitCount(t testing.TB, what string, count *atomic.Int64, want int64) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if got := count.Load(); got != want {
			return fmt.Errorf("%d %s, want %d", got, what, want)
		}
		return nil
	})
}

func TestRelayCarriesCallsBetweenNodesWithNoPort(t *testing.T) {
	testkit.Slow(t)
	large := fmt.Appendf(nil, `{"text": %q}`, strings.Repeat("x", call.MaxArguments-100)) // far past libp2p's default limit
	noPort := []string{}
	inClosedNets(t, func(c *closedNet) {
		for i, roles := range [][2]node.Config{
			{{Light: true}, {Light: true}},
			{{Light: true}, {Client: true}},
			{{Listen: noPort}, {Listen: noPort}},
		} {
			id := fmt.Sprint("echo", i)
			roles[0].Sources = newServer(tool(id, call.Everyone)).config().Sources
			publisher := c.add(fmt.Sprint("server", i), roles[0])
			caller := c.add(fmt.Sprint("laptop", i), roles[1])
			awaitListed(c, caller, id)
			var callers sync.WaitGroup
			for range 4 {
				callers.Go(func() {
					result, err := caller.Call(c.Context(), node.Ref{ID: id}, call.Request{Arguments: large})
					if err != nil || !bytes.Equal(result, large) {
						c.Errorf("got %d bytes, %v", len(result), err)
					}
				})
			}
			callers.Wait()
			testkit.WantEqual(c, "the relay", relayBetween(c, caller, publisher), c.hub.PeerID())
			for _, pair := range [][2]*node.Node{{caller, publisher}, {publisher, caller}} {
				testkit.WantEqual(c, "the peers", pair[0].Peers(), []string{c.hub.PeerID()})
				testkit.WantEqual(c, "the addresses kept", len(pair[0].Libp2pHost().Peerstore().Addrs(pair[1].Libp2pHost().ID())), 0)
				testkit.WantEqual(c, "its own addresses", len(pair[0].Addrs()), 0)
			}
		}
	})
}

func TestRelayIsNotHeldUpByAnAddressThatNeverAnswers(t *testing.T) {
	testkit.Slow(t)
	silent, err := manet.Listen(ma.StringCast(testnet.Loopback))
	must(t, err)
	defer silent.Close()
	c := newTeamNet(t)
	cfg := newServer(tool("echo", call.Everyone)).config()
	cfg.Light = true
	publisher, caller := c.add("server", cfg), c.add("laptop", node.Config{Light: true})
	awaitListed(t, caller, "echo")
	caller.Libp2pHost().Peerstore().AddAddr(publisher.Libp2pHost().ID(), silent.Multiaddr(), peerstore.PermanentAddrTTL)

	must(t, callID(t, caller, "echo"))
	dial, err := silent.Accept()
	must(t, err)
	defer dial.Close()
	if !isOpen(t, dial) {
		t.Error("the call came back only after the dial had been given up")
	}
}

// isOpen reports whether the other end has yet to close a connection, without waiting for that.
func isOpen(t *testing.T, c manet.Conn) bool {
	must(t, c.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	_, err := io.Copy(io.Discard, c)
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func TestRelayCarriesPrivateSkillsAndTheirFiles(t *testing.T) {
	inClosedNets(t, func(c *closedNet) {
		reader := c.add("laptop", node.Config{Light: true})
		notes := testnet.AgentSkill("notes", skill.Private, files{"SKILL.md": "Do it."})
		cfg := newServer(notes, testnet.Tool("echo", skill.Private, "", call.Everyone)).config()
		cfg.Light = true
		cfg.ShareWith = []string{reader.PeerID()}
		publisher := c.add("server", cfg)
		awaitListed(c, reader, "notes")
		awaitListed(c, reader, "echo")

		s, err := reader.Get(node.Ref{ID: "notes", Publisher: publisher.PeerID(), Private: true})
		testkit.Must(c, err)
		text, err := reader.File(c.Context(), s, "SKILL.md")
		testkit.Must(c, err)
		testkit.WantEqual(c, "the file", string(text), "Do it.")
		_, err = reader.Call(c.Context(), node.Ref{ID: "echo", Publisher: publisher.PeerID(), Private: true}, call.Request{})
		testkit.Must(c, err)
		testkit.WantEqual(c, "the relay", relayBetween(c, reader, publisher), c.hub.PeerID())
	})
}

func awaitPeers(t testing.TB, n *node.Node, least int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if peers := n.Peers(); len(peers) < least {
			return fmt.Errorf("%s has only the peers %v", n.PeerID(), peers)
		}
		return nil
	})
}

func TestRelaysAreKeptByANodeThatPublishesNothingPublic(t *testing.T) {
	const others, keepers = 5, 3
	c := newKeyedNet(t)
	var full []*node.Node
	for range others {
		full = append(full, c.add("", node.Config{}))
	}
	for _, n := range full {
		awaitPeers(t, n, others)
	}
	quiet := c.add("", node.Config{Light: true})
	awaitPeers(t, quiet, 1+others)
	for _, n := range full {
		must(t, quiet.Libp2pHost().Network().ClosePeer(n.Libp2pHost().ID()))
	}
	awaitPeers(t, quiet, keepers)

	testnet.Close(t, c.hub)
	caller := testnet.Start(t, node.Config{Client: true, NetworkKey: c.key}, full[0])
	wantFailure(t, caller.CallUnlisted(t.Context(), quiet.PeerID(), "none", call.Request{}), call.NotFound, call.NotRun) // as only it says
}

// stockHost returns a host that has libp2p's relay client and none of a node's rules, connected to a node.
func stockHost(t *testing.T, to *node.Node) host.Host {
	h, err := libp2p.New(libp2p.NoListenAddrs, libp2p.EnableRelay(), libp2p.DisableMetrics())
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	must(t, h.Connect(t.Context(), *host.InfoFromHost(to.Libp2pHost())))
	return h
}

func wantNoRelaying(t *testing.T, relay, publisher *node.Node) {
	reserving, dialling := stockHost(t, relay), stockHost(t, relay)
	var tries sync.WaitGroup
	tries.Go(func() {
		if _, err := client.Reserve(t.Context(), reserving, peer.AddrInfo{ID: relay.Libp2pHost().ID()}); err == nil {
			t.Error("a reservation was taken")
		}
	})
	circuit := ma.StringCast("/p2p/" + relay.PeerID() + "/p2p-circuit")
	if err := dialling.Connect(t.Context(), peer.AddrInfo{ID: publisher.Libp2pHost().ID(), Addrs: []ma.Multiaddr{circuit}}); err == nil {
		t.Error("a circuit was made")
	}
	tries.Wait()
}

func TestRelayRefusesAnOutsider(t *testing.T) {
	testkit.Slow(t) // a stranger has ten seconds to show a proof
	t.Parallel()
	c := newTeamNet(t)
	publisher, _ := c.addPair(newServer(tool("echo", call.Everyone))) // so it has a reservation
	wantNoRelaying(t, c.hub, publisher)
}

func TestRelayIsOffInAnOpenNetwork(t *testing.T) {
	hub := testnet.Start(t, node.Config{})
	cfg := newServer(tool("echo", call.Everyone)).config()
	cfg.Light = true
	publisher, caller := testnet.Start(t, cfg, hub), testnet.Start(t, node.Config{Light: true}, hub)
	awaitListed(t, caller, "echo")
	wantFailure(t, caller.CallUnlisted(t.Context(), publisher.PeerID(), "echo", call.Request{}), call.Unavailable, call.NotRun)
	wantNoRelaying(t, hub, publisher)
}

func TestRelayEndsTheCircuitsOfARemovedMember(t *testing.T) {
	for _, removed := range []string{"laptop", "server"} {
		t.Run(removed, func(t *testing.T) {
			c := newTeamNet(t)
			tools := newServer(tool("echo", call.Everyone), tool("wait", call.Everyone))
			publisher, caller := c.addPair(tools)
			done := make(chan error, 1)
			go func() { done <- callID(t, caller, "wait") }()
			awaitCount(t, "calls begun", &tools.began, 2)

			must(t, c.hub.RemoveMember(removed))
			if failure, ok := errors.AsType[*call.Error](<-done); !ok || failure.Outcome != call.MayHaveRun {
				t.Errorf("got %v", failure)
			}
			awaitCount(t, "calls ended", &tools.ended, 2)
			testkit.Eventually(t, func() error {
				if len(connsBetween(caller, publisher)) > 0 {
					return errors.New("the two are still connected")
				}
				return carriesNothing(c.hub, publisher, caller)
			})
			if err := caller.CallUnlisted(t.Context(), publisher.PeerID(), "echo", call.Request{}); err == nil {
				t.Error("a call was answered")
			}
			testkit.WantEqual(t, "connections", len(connsBetween(caller, publisher)), 0)
		})
	}
}

func TestRelayThatDiesIsReplaced(t *testing.T) {
	const inFlight = 64
	leavesNothing(t, func() {
		c := newTeamNet(t)
		full := []*node.Node{c.hub, c.add("desk", node.Config{})}
		tools := newServer(tool("echo", call.Everyone), tool("wait", call.Everyone))
		publisher, caller := c.addPair(tools)
		awaitPeers(t, publisher, len(full))
		var callers sync.WaitGroup
		for range inFlight {
			callers.Go(func() { wantFailure(t, callID(t, caller, "wait"), call.Unavailable, call.MayHaveRun) })
		}
		awaitCount(t, "calls begun", &tools.began, 1+inFlight)

		if relayBetween(t, caller, publisher) != full[0].PeerID() {
			slices.Reverse(full)
		}
		must(t, full[0].Libp2pHost().Network().Close()) // with no goodbye
		callers.Wait()
		awaitCount(t, "calls ended", &tools.ended, 1+inFlight)
		must(t, callID(t, caller, "echo"))
		testkit.WantEqual(t, "the relay", relayBetween(t, caller, publisher), full[1].PeerID())
		testkit.WantEqual(t, "calls begun", tools.began.Load(), 2+inFlight)

		testnet.Close(t, publisher)
		testkit.Eventually(t, func() error { return carriesNothing(full[1]) })
		testkit.Eventually(t, func() error {
			err := caller.CallUnlisted(t.Context(), publisher.PeerID(), "echo", call.Request{})
			if !strings.Contains(fmt.Sprint(err), "most likely stopped") {
				return fmt.Errorf("a call to a stopped publisher ends in %w", err)
			}
			return nil
		})
		testkit.Eventually(t, func() error { return carriesNothing(caller) })
		for _, n := range append(full, caller) {
			testnet.Close(t, n)
		}
	})
}

func TestRelayThatRestartsIsUsedAgain(t *testing.T) {
	cfg := node.Config{DataDir: t.TempDir(), NetworkKey: node.NewNetworkKey()}
	c := &closedNet{TB: t, hub: testnet.Start(t, cfg), key: cfg.NetworkKey}
	publisher, caller := c.addPair(newServer(tool("echo", call.Everyone)))
	cfg.Listen = []string{c.hub.Libp2pHost().Addrs()[0].String()}
	testnet.Close(t, c.hub)
	hub := testnet.Start(t, cfg)
	testkit.Eventually(t, func() error { return callID(t, caller, "echo") })
	testkit.WantEqual(t, "the relay", relayBetween(t, caller, publisher), hub.PeerID())
}

// A direct connection that is made beside a busy relayed one is what a hole punch gives.
func TestRelayGivesWayToADirectConnection(t *testing.T) {
	const inFlight = 16 // more streams than a stranger may have
	c := newTeamNet(t)
	tools := newServer(tool("echo", call.Everyone), tool("wait", call.Everyone))
	publisher, caller := c.addPair(tools)
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer cancel()
	for range inFlight {
		callers.Go(func() {
			_, err := caller.Call(ctx, node.Ref{ID: "wait"}, call.Request{})
			wantFailure(t, err, call.Cancelled, call.MayHaveRun)
		})
	}
	awaitCount(t, "calls begun", &tools.began, 1+inFlight)

	listening := publisher.Libp2pHost()
	must(t, listening.Network().Listen(ma.StringCast(testnet.Loopback)))
	info := peer.AddrInfo{ID: listening.ID(), Addrs: ma.FilterAddrs(listening.Network().ListenAddresses(), manet.IsIPLoopback)}
	must(t, caller.Libp2pHost().Connect(network.WithForceDirectDial(ctx, "test"), info))
	testkit.Eventually(t, func() error {
		must(t, callID(t, caller, "echo"))
		for _, conn := range connsBetween(caller, publisher) {
			isCall := func(s network.Stream) bool { return strings.Contains(string(s.Protocol()), "/call/") }
			if conn.RemoteMultiaddr().Equal(info.Addrs[0]) && slices.ContainsFunc(conn.GetStreams(), isCall) {
				return nil
			}
		}
		return errors.New("calls do not use the direct connection")
	})
}

// BenchmarkRelay makes calls from 16 callers, with all three nodes in this process.
func BenchmarkRelay(b *testing.B) {
	const callers = 16
	for _, size := range []int{100, 256 << 10} {
		for _, path := range []string{"direct", "relayed"} {
			b.Run(fmt.Sprintf("%dB/%s", size, path), func(b *testing.B) {
				c := newTeamNet(b)
				cfg := newServer(tool("echo", call.Everyone)).config()
				cfg.Light = path == "relayed"
				c.add("server", cfg)
				caller := c.add("laptop", node.Config{Listen: []string{}})
				awaitListed(b, caller, "echo")
				testkit.Must(b, callID(b, caller, "echo"))
				req := call.Request{Arguments: fmt.Appendf(nil, `{"text": %q}`, strings.Repeat("x", size))}
				var made atomic.Int64
				var running sync.WaitGroup
				b.ResetTimer()
				for range callers {
					running.Go(func() {
						for made.Add(1) <= int64(b.N) {
							if _, err := caller.Call(b.Context(), node.Ref{ID: "echo"}, req); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				running.Wait()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
			})
		}
	}
}
