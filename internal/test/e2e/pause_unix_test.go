//go:build unix

package e2e

import (
	"syscall"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

func TestAPausedNodeIsNotCompleteBeforeItHasSynced(t *testing.T) {
	t.Parallel()
	publisher := skillnode.Serve(t, "--ttl", "5s", "--skills", folderOf(t, "theirs"))
	paused := skillnode.Serve(t, "--ttl", "5s", "--skills", folderOf(t, "own"), "--peer", publisher.Addr())
	testproc.AwaitAll(t, nodes{publisher, paused}, "own", "theirs")
	signal := func(n *testproc.Node, sig syscall.Signal) { must(t, syscall.Kill(n.PID(), sig)) }
	defer signal(paused, syscall.SIGCONT)
	defer signal(publisher, syscall.SIGCONT)

	signal(paused, syscall.SIGSTOP)
	testkit.Eventually(t, func() error { return publisher.Lists(node.Query{}, "theirs") })
	// The publisher is held still in turn, so that the first requests surely come before a sync.
	signal(publisher, syscall.SIGSTOP)
	signal(paused, syscall.SIGCONT)
	testkit.Eventually(t, func() error {
		if paused.Complete() == nil {
			t.Fatal("complete before it has synced")
		}
		return paused.Lists(node.Query{}, "own")
	})

	signal(publisher, syscall.SIGCONT)
	testproc.AwaitAll(t, nodes{publisher, paused}, "own", "theirs")
}
