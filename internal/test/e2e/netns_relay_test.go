//go:build netns && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

// twoOffices is a publisher and a caller, each behind its own NAT, and the one node that both can reach.
type twoOffices struct {
	t                      *testing.T
	hubHost                *host
	hub, publisher, caller *testproc.Node
	id                     string       // of the tool that counts
	runs                   atomic.Int64 // of that tool
}

// newTwoOffices makes a team, or with a key a keyed network. The nodes in the offices also get the flags.
func newTwoOffices(t *testing.T, nat natKind, key string, flags ...string) *twoOffices {
	internet := newLink(t)
	o := &twoOffices{t: t, hubHost: internet.add(publicIP(0))}
	admit := func(name string) []string { return []string{"--join", o.hub.Run("invite", name)} }
	if key == "" {
		o.hub = o.hubHost.serve()
	} else {
		o.hub = o.hubHost.serve("--network-key", key)
		admit = func(string) []string { return []string{"--network-key", key, "--peer", o.hubHost.addrOf(o.hub)} }
	}
	here, there := internet.officeBehind(nat, publicIP(1), 1)[0], internet.officeBehind(nat, publicIP(2), 1)[0]
	o.publisher = there.serve(slices.Concat(admit("server"), flags, []string{"--follow", serveCounter(there, &o.runs), "--allow-calls"})...)
	o.caller = here.serve(slices.Concat(admit("laptop"), flags)...)
	o.awaitListed()
	return o
}

// serveCounter returns the URL of an MCP server on a host's loopback, whose one tool says how often it has run.
func serveCounter(h *host, runs *atomic.Int64) string {
	server := testmcp.New("counter")
	mcp.AddTool(server, &mcp.Tool{Name: "count", Description: "Counts its calls."},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(runs.Add(1))}}}, nil, nil
		})
	var listener net.Listener
	must(h.t, h.inside(func() (err error) {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}))
	web := &http.Server{Handler: testmcp.Streamable(server)}
	go func() { _ = web.Serve(listener) }() // until Close
	h.t.Cleanup(func() { must(h.t, web.Close()) })
	return "http://" + listener.Addr().String() + "/mcp"
}

func (o *twoOffices) awaitListed() {
	testkit.Eventually(o.t, func() error {
		found, err := o.caller.Owner().Find(o.t.Context(), node.Query{})
		if err != nil || found.Len() == 0 {
			return errors.Join(errors.New("the tool is not listed"), err)
		}
		o.id = found.At(0).ID
		return nil
	})
}

// wantCall ends the test unless a call runs the tool exactly once.
func (o *twoOffices) wantCall() {
	o.t.Helper()
	want := fmt.Sprint(o.runs.Load() + 1)
	testkit.WantEqual(o.t, "the result", o.caller.Run("call", o.id), want)
}

func TestNetnsCallsStayOnTheRelayWhereNoHoleCanBePunched(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		nat   natKind
		key   string
		flags []string
	}{
		"random ports": {nat: randomPorts},
		"light nodes":  {nat: samePorts, flags: []string{"--light"}},
		"keyed":        {nat: samePorts, key: newNetworkKey(t)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newTwoOffices(t, test.nat, test.key, test.flags...)
			for range 3 {
				o.wantCall()
			}
			must(t, havePeers(t, nodes{o.publisher, o.caller}, 1)()) // neither takes the other for a neighbour

			o.publisher.Kill()
			testkit.Eventually(t, func() error {
				if said := o.caller.Try("call", o.id).Stderr; !strings.Contains(said, "most likely stopped") {
					return fmt.Errorf("a call to a publisher that was killed gives %q", said)
				}
				return nil
			})
			o.publisher = o.publisher.Again()
			testkit.Eventually(t, func() error {
				if result := o.caller.Try("call", o.id); result.Stderr != "" {
					return errors.New(result.Stderr)
				}
				return nil
			})
			testkit.WantEqual(t, "runs", o.runs.Load(), 4)
		})
	}
}

func TestNetnsCallsGoDirectWhereAHoleCanBePunched(t *testing.T) {
	t.Parallel()
	for name, restarted := range map[string]bool{"after joining": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newTwoOffices(t, samePorts, "")
			if restarted { // so they call the hub at the addresses that they remember
				o.publisher.Stop()
				o.caller.Stop()
				o.publisher = o.publisher.Again()
				o.caller = o.caller.Again()
				testkit.Eventually(t, o.publisher.Complete)
				o.awaitListed()
			}
			o.wantCall()
			testkit.Eventually(t, havePeers(t, nodes{o.publisher, o.caller}, 2)) // which counts only direct connections

			o.hubHost.filter("iifname eth0 drop")
			o.wantCall()
		})
	}
}
