package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/follow"
	"github.com/skillnode/skillnode/node/source"
)

// A victim is the process that a test kills.
type victim int

const (
	theServer victim = iota
	thePublisher
	theRelay
	theCallersNode
	theCallersCommand // skillnode mcp
)

// It does not run beside other tests, whose goroutines and processes it would take for its own.
func TestCallsUnderKills(t *testing.T) {
	testkit.Slow(t)
	goroutines, children := goleak.IgnoreCurrent(), childrenOf(t, os.Getpid())
	t.Cleanup(func() {
		testkit.Eventually(t, func() error { return goleak.Find(goroutines) })
		testkit.WantEqual(t, "child processes", childrenOf(t, os.Getpid()), children)
	})
	for name, c := range map[string]struct {
		victim  victim
		relayed bool
	}{
		"the server":                        {victim: theServer},
		"the publisher":                     {victim: thePublisher},
		"the publisher, behind a relay":     {victim: thePublisher, relayed: true},
		"the relay":                         {victim: theRelay, relayed: true},
		"the caller's node":                 {victim: theCallersNode},
		"the caller's node, behind a relay": {victim: theCallersNode, relayed: true},
		"the caller's skillnode mcp":        {victim: theCallersCommand},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			team := newKillTeam(t, c.victim, c.relayed)
			team.killWithCallsHeld()
			team.killInAFlood()

			held, release := team.callers.hold(inFlight, 0)
			release()
			wantAnswered(t, held)
			team.awaitNothingLeft()
			team.callers.checkJournal()
			wantNoOrderIn(t, team.processes)
		})
	}
}

// A killTeam is a publisher, a caller and perhaps a relay, of which the first to start is the founder.
// The victim is a process. The other nodes are in this one, where their goroutines and streams can be seen.
type killTeam struct {
	t       *testing.T
	victim  victim
	relayed bool // the publisher and the caller have no port
	journal journal
	callers *callers

	invite    func(name string) (ticket string) // nil until there is a founder
	kill      func()
	revive    func()
	processes nodes // each run of the victim, if it is a node
	networks  []network.Network
}

func newKillTeam(t *testing.T, v victim, relayed bool) *killTeam {
	pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), pprof.Labels("test", t.Name()))) // goroutines inherit it
	k := &killTeam{t: t, victim: v, relayed: relayed, journal: newJournal(t, "journal")}
	if relayed {
		k.startRelay()
	}
	k.startPublisher()
	k.callers = newCallers(t, k.journal, k.startCaller())
	return k
}

// killWithCallsHeld kills while the server has begun each call and answered none.
func (k *killTeam) killWithCallsHeld() {
	held, _ := k.callers.hold(inFlight, 0)
	k.kill()
	wantUnavailable(k.t, held, call.MayHaveRun)
	if k.victim != theServer && k.victim != thePublisher {
		k.journal.await(callCancelled, idsOf(held)...)
	}
	if k.victim == thePublisher || k.victim == theRelay {
		wantUnavailable(k.t, k.callers.start(inFlight, order{}), call.NotRun)
	}
	k.revive()
	k.callers.awaitAnswer()
}

// killInAFlood kills while calls are at every point of their way, there and back.
func (k *killTeam) killInAFlood() {
	f := k.callers.flood()
	f.awaitAnswers()
	k.kill()
	k.revive()
	f.awaitAnswers()
	f.stop()
}

func (k *killTeam) startRelay() {
	if k.victim == theRelay {
		k.startVictim("relay")
	} else {
		k.startSurvivor("relay")
	}
}

func (k *killTeam) startPublisher() {
	config := configOf(k.t, k.journal)
	if k.victim == thePublisher {
		k.startVictim("publisher", "--follow", config, "--allow-calls")
		return
	}
	servers, err := follow.New(follow.Config{From: []string{config}, AllowCalls: true})
	must(k.t, err)
	k.startSurvivor("publisher", servers)
	if k.victim == theServer {
		k.kill = k.killServer
		k.revive = func() {} // its publisher does that
	}
}

func (k *killTeam) killServer() {
	server, worker := k.journal.latest(serverStarted), k.journal.latest(workerStarted)
	must(k.t, syscall.Kill(server, syscall.SIGKILL))
	awaitEnded(k.t, server, worker)
}

func (k *killTeam) startCaller() callFunc {
	if k.victim == theCallersNode {
		return throughBridge(k.startVictim("caller"))
	}
	caller := k.startSurvivor("caller")
	if k.victim == theCallersCommand {
		return k.startCommand(caller)
	}
	return func(ctx context.Context, skill string, arguments []byte) ([]byte, error) {
		return caller.Call(ctx, node.Ref{ID: skill}, call.Request{Arguments: arguments})
	}
}

func (k *killTeam) listens(name string) bool { return !k.relayed || name == "relay" }

// startVictim starts a node that keeps its addresses when it is revived.
func (k *killTeam) startVictim(name string, args ...string) *testproc.Node {
	args = append(args, "--http", fmt.Sprintf("127.0.0.1:%d", testproc.FreePort(k.t)), "--log-level", "debug")
	if k.listens(name) {
		args = append(args, "--listen", testproc.Loopback(testproc.FreePort(k.t)))
	} else {
		args = append(args, "--light")
	}
	if k.invite != nil {
		args = append(args, "--join", k.invite(name))
	}
	n := skillnode.Serve(k.t, args...)
	if k.invite == nil {
		k.invite = func(name string) string { return n.Run("invite", name) }
	}
	k.processes = nodes{n}
	k.kill = func() {
		descendants := childrenOf(k.t, n.PID())
		if k.victim == thePublisher {
			descendants = append(descendants, k.journal.latest(serverStarted), k.journal.latest(workerStarted))
		}
		n.Kill()
		awaitEnded(k.t, descendants...)
	}
	k.revive = func() {
		n = n.Again()
		k.processes = append(k.processes, n)
	}
	return n
}

func (k *killTeam) startSurvivor(name string, sources ...source.Source) *node.Node {
	address := libp2p.NoListenAddrs
	if k.listens(name) {
		address = libp2p.ListenAddrStrings(testnet.Loopback)
	}
	h, err := libp2p.New(address, libp2p.EnableRelay(), libp2p.DisableMetrics(), libp2p.ResourceManager(&network.NullResourceManager{}))
	must(k.t, err)
	k.t.Cleanup(func() { must(k.t, h.Close()) })
	k.networks = append(k.networks, h.Network())
	cfg := node.Config{Host: h, Light: !k.listens(name), DataDir: k.t.TempDir(), Sources: sources}
	if k.invite != nil {
		cfg.Join = k.invite(name)
	}
	n := testnet.Start(k.t, cfg)
	if k.invite == nil {
		k.invite = func(name string) string { return testnet.Invite(k.t, n, node.Invitation{Name: name}) }
	}
	return n
}

// startCommand runs skillnode mcp on a node's bridge, under the SDK's client.
func (k *killTeam) startCommand(n *node.Node) callFunc {
	bridge := httptest.NewServer(httpbridge.New(n, httpbridge.Options{}))
	k.t.Cleanup(bridge.Close)
	var session atomic.Pointer[mcp.ClientSession]
	k.revive = func() {
		cmd := exec.Command(skillnode.Path, "mcp", "--bridge", bridge.URL)
		cmd.Env = []string{"SKILLNODE_TOKEN=" + n.OwnerToken(), "HOME=" + k.t.TempDir()}
		client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil)
		opened, err := client.Connect(k.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		must(k.t, err)
		k.t.Cleanup(func() { opened.Close() })
		session.Store(opened)
		k.kill = func() { must(k.t, cmd.Process.Kill()) }
	}
	k.revive()
	return func(ctx context.Context, skill string, arguments []byte) ([]byte, error) {
		params := &mcp.CallToolParams{Name: "call_skill", Arguments: members{"id": skill, "arguments": jsontext.Value(arguments)}}
		result, err := session.Load().CallTool(ctx, params)
		if err != nil { // all that an agent knows of a command that has died
			return nil, call.Fail(call.Unavailable, call.MayHaveRun, "%v", err)
		}
		if f, failed := result.Meta["skillnode/failure"].(members); failed {
			return nil, call.Fail(call.Reason(fmt.Sprint(f["reason"])), call.Outcome(fmt.Sprint(f["outcome"])), "%v", f["message"])
		}
		return json.Marshal(result)
	}
}

// awaitNothingLeft looks at nodes that still run. It takes ten seconds, for which they keep idle streams.
func (k *killTeam) awaitNothingLeft() {
	k.t.Helper()
	testkit.Eventually(k.t, k.checkStreams)
	testkit.Eventually(k.t, k.checkGoroutines)
	servers, workers := k.journal.pids(serverStarted), k.journal.pids(workerStarted)
	starts := 1
	if k.victim == theServer || k.victim == thePublisher {
		starts = 3
	}
	testkit.WantEqual(k.t, "starts of the server", len(servers), starts)
	awaitEnded(k.t, slices.Concat(servers[:starts-1], workers[:starts-1])...)
}

func (k *killTeam) checkStreams() error {
	var calls, circuits int
	for _, n := range k.networks {
		for _, c := range n.Conns() {
			for _, s := range c.GetStreams() {
				switch protocol := string(s.Protocol()); {
				case strings.HasPrefix(protocol, "/skillnode/call/"):
					calls++
				case strings.Contains(protocol, "/circuit/"):
					circuits++
				}
			}
		}
	}
	// The circuit that is in use has two streams. Each has two ends, and a victim hides those that it has.
	circuitEnds := 0
	if k.victim == theRelay {
		circuitEnds = 2
	} else if k.relayed {
		circuitEnds = 3
	}
	if calls > 0 || circuits != circuitEnds {
		return fmt.Errorf("%d ends of call streams are left, and %d of circuits in place of %d", calls, circuits, circuitEnds)
	}
	return nil
}

// checkGoroutines returns an error if one that this test caused is still on the path of a call, or reads from a server that has gone.
func (k *killTeam) checkGoroutines() error {
	readers := 1
	if k.victim == thePublisher {
		readers = 0
	}
	for function, want := range map[string]int{
		"dht/internal/calls.": 0, "dht/internal/relay.(*search).run": 0, "node.(*Node).callAny": 0, "node.(*Node).run": 0,
		"httpbridge.": 0, "mcpclient.(*Session).CallTool": 0, "mcpclient.(*process).send": 0, "mcpclient.(*process).read": readers,
	} {
		if got, stacks := k.goroutinesIn(function); got != want {
			return fmt.Errorf("%d goroutines are in %s, want %d:\n%.4000s", got, function, want, stacks)
		}
	}
	return nil
}

func (k *killTeam) goroutinesIn(function string) (total int, stacks string) {
	var profile strings.Builder
	must(k.t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	_, groups, _ := strings.Cut(profile.String(), "\n")
	for group := range strings.SplitSeq(groups, "\n\n") {
		if strings.Contains(group, fmt.Sprintf(`"test":%q`, k.t.Name())) && strings.Contains(group, "/"+function) {
			var count int
			_, err := fmt.Sscan(group, &count)
			must(k.t, err)
			total += count
			stacks += group + "\n"
		}
	}
	return total, stacks
}

// wantNoOrderIn fails the test if a node has logged or stored an argument or a result.
func wantNoOrderIn(t *testing.T, all nodes) {
	t.Helper()
	for _, n := range all {
		if files := filesHolding(t, n.Data, orderMark); len(files) > 0 || strings.Contains(n.Stderr(), orderMark) {
			t.Errorf("an order is in the files %q, or else in the log of %s", files, n.PeerID)
		}
	}
}
