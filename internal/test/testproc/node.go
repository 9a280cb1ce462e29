package testproc

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/test/testkit"
)

// Node is a run of skillnode serve.
type Node struct {
	*Process
	Data   string   // its data folder
	Bridge string   // its bridge's URL
	PeerID string   // its peer id
	Addrs  []string // its multiaddrs, which end in /p2p/ and the peer id

	program   Program
	args      []string
	transport *http.Transport
}

// Serve starts a node and waits until it is up, which may be before it has synced. Unless args,
// as "--flag", "value", say otherwise, it has a new data folder, listens on free loopback ports
// only, and verifies no origin, so that no test looks up a real name.
func (p Program) Serve(t testing.TB, args ...string) *Node {
	t.Helper()
	n := p.Launch(t, args...)
	n.AwaitUp()
	return n
}

// Launch is Serve without the wait, for nodes that start together or must fail to start.
func (p Program) Launch(t testing.TB, args ...string) *Node {
	t.Helper()
	args = slices.Clone(args)
	for _, setting := range [][]string{{"--data", filepath.Join(t.TempDir(), "data")}, {"--http", "127.0.0.1:0"}} {
		if !slices.Contains(args, setting[0]) {
			args = append(args, setting...)
		}
	}
	if !slices.Contains(args, "--listen") && !slices.Contains(args, "--light") {
		args = append(args, "--listen", Loopback(0))
	}
	if !slices.Contains(args, "--verify-origins") {
		args = append(args, "--verify-origins=false")
	}
	n := &Node{
		Process: p.Start(t, append([]string{"serve", "--json"}, args...)...),
		Data:    args[slices.Index(args, "--data")+1],
		program: p, args: args,
		transport: &http.Transport{DialContext: p.Dial, ResponseHeaderTimeout: patience, MaxIdleConnsPerHost: 8},
	}
	t.Cleanup(n.transport.CloseIdleConnections)
	return n
}

// AwaitUp waits until the node has printed its addresses, and fills in Bridge, PeerID and Addrs.
func (n *Node) AwaitUp() {
	n.t.Helper()
	var banner struct {
		Bridge string   `json:"bridge"`
		PeerID string   `json:"peer_id"`
		Addrs  []string `json:"addrs"`
	}
	testkit.Eventually(n.t, func() error {
		select {
		case <-n.exited:
			n.t.Fatalf("%s did not start: %s", n.Process, n.Stderr())
		default:
		}
		return json.Unmarshal([]byte(n.Stdout()), &banner)
	})
	n.Bridge, n.PeerID, n.Addrs = banner.Bridge, banner.PeerID, banner.Addrs
}

// Again starts a node that has ended, with the same arguments and data folder.
func (n *Node) Again() *Node {
	n.t.Helper()
	return n.program.Serve(n.t, n.args...)
}

// Addr returns the address to give to --peer.
func (n *Node) Addr() string { return n.Addrs[0] }

// Try runs a command against the node, as its owner.
func (n *Node) Try(args ...string) Result {
	n.t.Helper()
	return n.program.Try(n.t, append(slices.Clip(args), "--data", n.Data)...)
}

// Run is Try for a command that must succeed, and returns its trimmed output.
func (n *Node) Run(args ...string) string {
	n.t.Helper()
	return n.program.Run(n.t, append(slices.Clip(args), "--data", n.Data)...)
}

// HTTP returns a plain client that reaches the bridge.
func (n *Node) HTTP() *http.Client { return &http.Client{Transport: n.transport} }

// Client returns a client of the bridge. An empty token makes it anonymous.
func (n *Node) Client(token string) *client.Client {
	n.t.Helper()
	c, err := client.New(n.Bridge, token, client.WithTransport(n.transport))
	if err != nil {
		n.t.Fatal(err)
	}
	return c
}

// OwnerToken returns the token in the data folder.
func (n *Node) OwnerToken() string {
	n.t.Helper()
	token, err := os.ReadFile(filepath.Join(n.Data, "token"))
	if err != nil {
		n.t.Fatal(err)
	}
	return strings.TrimSpace(string(token))
}

// Owner returns a client with the owner token.
func (n *Node) Owner() *client.Client {
	n.t.Helper()
	return n.Client(n.OwnerToken())
}
