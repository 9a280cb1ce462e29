package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// wantDiagnosis checks that a node which cannot join says so, and that status gives the cause.
func wantDiagnosis(t *testing.T, n *testproc.Node, kind string, words ...string) {
	t.Helper()
	testkit.Eventually(t, func() error { return n.HasProblem(kind) })
	wantMention(t, n.Run("status"), words...)
	wantMention(t, n.Try("find").Stderr, "incomplete")
	if n.Ready() == nil {
		t.Error("a node that has joined nobody is ready")
	}
}

func TestPeerThatIsDownAtStartIsNamedAndThenJoined(t *testing.T) {
	t.Parallel()
	data, listen := t.TempDir(), testproc.Loopback(testproc.FreePort(t))
	early := skillnode.Serve(t, "--peer", listen+"/p2p/"+skillnode.Run(t, "id", "--data", data))
	wantDiagnosis(t, early, "refused", "refused")

	skillnode.Serve(t, "--data", data, "--listen", listen, "--skills", folderOf(t, "late"))
	testkit.Within(t, healTime, testproc.AllList(nodes{early}, "late"))
	wantNoProblem(t, early)
}

func wantNoProblem(t *testing.T, n *testproc.Node) {
	t.Helper()
	testkit.Eventually(t, func() error {
		status, err := n.Owner().Status(t.Context())
		if err == nil && len(status.Problems) > 0 {
			return fmt.Errorf("%s reports %v", n.PeerID, status.Problems)
		}
		return err
	})
}

func TestStatusNamesAWrongPeerID(t *testing.T) {
	t.Parallel()
	a := skillnode.Serve(t)
	b := skillnode.Serve(t, "--peer", strings.Replace(a.Addr(), a.PeerID, skillnode.Run(t, "id"), 1))
	wantDiagnosis(t, b, "wrong_peer_id", "wrong peer id", a.PeerID)
}

func TestStatusNamesOneIdentityOnTwoHosts(t *testing.T) {
	t.Parallel()
	hub := skillnode.Serve(t)
	first := skillnode.Serve(t, "--peer", hub.Addr(), "--skills", folderOf(t, "first"))
	testproc.AwaitAll(t, nodes{hub}, "first")
	first.Stop()
	image := copyOf(t, first.Data)
	first = first.Again()
	clone := skillnode.Serve(t, "--data", image, "--peer", hub.Addr(), "--skills", folderOf(t, "clone"))

	testkit.Eventually(t, func() error { return first.HasProblem("duplicate_identity") })
	wantMention(t, first.Run("status"), "two hosts share one identity")

	// The manual's cure.
	clone.Stop()
	must(t, os.Remove(filepath.Join(image, "identity.key")))
	testproc.AwaitAll(t, nodes{hub, first, clone.Again()}, "first", "clone")
}

func TestPeerByDNSName(t *testing.T) {
	t.Parallel()
	a := skillnode.Serve(t, "--skills", folderOf(t, "named"))
	for _, name := range []string{"/dns4/localhost", "/dns/localhost"} {
		addr := strings.Replace(a.Addr(), "/ip4/127.0.0.1", name, 1)
		testproc.AwaitAll(t, nodes{skillnode.Serve(t, "--peer", addr)}, "named")
		wantFound(t, skillnode.Run(t, "find", "--json", "--peer", addr), "named")
	}
}

func TestInviteSaysWhenNoOtherHostCouldJoin(t *testing.T) {
	t.Parallel()
	wantMention(t, skillnode.Serve(t).Try("invite", "laptop").Stderr, "only on loopback")
}
