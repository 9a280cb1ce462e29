// Package testnet builds networks of real nodes for tests and benchmarks, on
// loopback or on libp2p's in-memory mocknet.
package testnet

import (
	"fmt"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// Loopback is a free TCP port that only this machine can reach.
const Loopback = "/ip4/127.0.0.1/tcp/0"

// Start runs a node on loopback, joined to others, until the test ends.
// It verifies no origin unless cfg asks, so that no test looks up a real name.
func Start(t testing.TB, cfg node.Config, join ...*node.Node) *node.Node {
	t.Helper()
	if cfg.Listen == nil && cfg.Host == nil && !cfg.Client && !cfg.Light {
		cfg.Listen = []string{Loopback}
	}
	if cfg.VerifyOrigins == nil {
		cfg.VerifyOrigins = new(false)
	}
	for _, other := range join {
		cfg.Peers = append(slices.Clip(cfg.Peers), other.Addrs()[0])
	}
	n, err := node.Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { Close(t, n) })
	return n
}

// Close stops a node, and fails the test if that fails.
func Close(t testing.TB, n *node.Node) {
	t.Helper()
	if err := n.Close(); err != nil {
		t.Error(err)
	}
}

// Descriptor returns a valid descriptor for the caller to adjust.
func Descriptor(id string, capability skill.Type, access skill.Access) *skill.Descriptor {
	return &skill.Descriptor{
		Protocol: skill.Protocol{Version: string(skill.BaseEdition)},
		ID:       id, Name: "Skill " + id, Version: "1.0.0", CapabilityType: capability, Access: access,
		Description: "Does the work of " + id + ".",
		Provider:    skill.Provider{Name: "Test provider"},
		Endpoint:    skill.Endpoint{URL: "https://skills.example.com/call", Method: "POST"},
		Output:      skill.Output{ContentType: "application/json"},
		Auth:        skill.Auth{Type: "none"},
	}
}

// Native returns the compact native description of an MCP tool. A float64 would not keep its numbers.
func Native(tool string) []byte {
	return fmt.Appendf(nil, `{"protocol":"mcp","server":{"name":"test/tools"},"tool":{"name":%q,"inputSchema":{"maximum":12345678901234567890,"minimum":1.50}}}`, tool)
}

// PublishNative publishes a descriptor with a native description, and fails the test if that fails.
func PublishNative(t testing.TB, n *node.Node, d *skill.Descriptor, native []byte) {
	t.Helper()
	if err := n.PublishNative(0, d, native); err != nil {
		t.Fatal(err)
	}
}

// Publish publishes documents, and fails the test if that fails.
func Publish(t testing.TB, n *node.Node, docs ...skill.Document) {
	t.Helper()
	if err := n.Publish(docs...); err != nil {
		t.Fatal(err)
	}
}

// PublishIDs publishes a public API skill under each id.
func PublishIDs(t testing.TB, n *node.Node, ids ...string) {
	t.Helper()
	var docs []skill.Document
	for _, id := range ids {
		docs = append(docs, Descriptor(id, skill.API, skill.Public))
	}
	Publish(t, n, docs...)
}

// Lists returns an error unless the query finds exactly these ids, in any order.
func Lists(n *node.Node, q node.Query, want ...string) error {
	found, err := n.Find(q)
	if err != nil {
		return err
	}
	var got []string
	for s := range found.All() {
		got = append(got, s.ID)
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		return fmt.Errorf("%s lists %d skills %.400s, want %d %.400s", n.PeerID(), len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
	return nil
}

// AllList returns an error unless every node lists exactly these ids, and says that it is complete.
func AllList(nodes []*node.Node, want ...string) error {
	for _, n := range nodes {
		if err := Lists(n, node.Query{}, want...); err != nil {
			return err
		}
		if !n.Complete() {
			return fmt.Errorf("%s is not complete: %v", n.PeerID(), n.Problems())
		}
	}
	return nil
}

// AwaitAll waits until AllList holds.
func AwaitAll(t testing.TB, nodes []*node.Node, want ...string) {
	t.Helper()
	testkit.Eventually(t, func() error { return AllList(nodes, want...) })
}

// HasProblem returns an error unless the node reports a problem of that kind.
func HasProblem(n *node.Node, kind string) error {
	problems := n.Problems()
	if !slices.ContainsFunc(problems, func(p node.Problem) bool { return p.Kind == kind }) {
		return fmt.Errorf("%s reports no %q problem, only %v", n.PeerID(), kind, problems)
	}
	return nil
}
