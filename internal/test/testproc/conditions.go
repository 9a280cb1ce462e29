package testproc

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
)

// Lists returns an error unless an anonymous query finds exactly these ids, in any order.
// An id counts once for each of its publishers.
func (n *Node) Lists(q node.Query, want ...string) error {
	found, err := n.Client("").Find(n.t.Context(), q)
	if err != nil {
		return err
	}
	var got []string
	for s := range found.All() {
		got = append(got, s.ID)
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		return fmt.Errorf("%s lists %d skills %.400s, want %d %.400s", n.PeerID, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
	return nil
}

// Ready returns an error unless /readyz answers 200.
func (n *Node) Ready() error {
	response, err := n.HTTP().Get(n.Bridge + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s is not ready: %s", n.PeerID, response.Status)
	}
	return nil
}

// Complete returns an error unless the node says that it lacks nothing.
func (n *Node) Complete() error {
	status, err := n.Owner().Status(n.t.Context())
	if err == nil && !status.Complete {
		return fmt.Errorf("%s is not complete, with %d peers and the problems %v", n.PeerID, status.Peers, status.Problems)
	}
	return err
}

// HasProblem returns an error unless the node's status has a problem of that kind.
func (n *Node) HasProblem(kind string) error {
	status, err := n.Owner().Status(n.t.Context())
	if err == nil && !slices.ContainsFunc(status.Problems, func(p node.Problem) bool { return p.Kind == kind }) {
		return fmt.Errorf("%s reports no %q problem, only %v", n.PeerID, kind, status.Problems)
	}
	return err
}

// Each returns a condition that holds when check does for every node.
func Each(nodes []*Node, check func(*Node) error) func() error {
	return func() error {
		for _, n := range nodes {
			if err := check(n); err != nil {
				return err
			}
		}
		return nil
	}
}

// AllList returns a condition that holds when every node lists exactly these ids, and is complete.
func AllList(nodes []*Node, want ...string) func() error {
	return Each(nodes, func(n *Node) error {
		if err := n.Lists(node.Query{}, want...); err != nil {
			return err
		}
		return n.Complete()
	})
}

// AwaitAll waits until AllList holds.
func AwaitAll(t testing.TB, nodes []*Node, want ...string) {
	t.Helper()
	testkit.Eventually(t, AllList(nodes, want...))
}
