package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// checkFullDisk puts a node through a time without space.
func checkFullDisk(t *testing.T, n *testproc.Node, takeSpace, giveSpace func()) {
	peer := skillnode.Serve(t, "--peer", n.Addr())
	publish(t, n, "before")
	testproc.AwaitAll(t, nodes{n, peer}, "before")
	large := func(id string) string { // too large for the free pages of a database
		d := publicAPI(id)
		d.Output.Description = strings.Repeat("x", 512<<10)
		return save(t, t.TempDir(), d)
	}
	owner := skillnode
	owner.Env = []string{"SKILLNODE_BRIDGE=" + n.Bridge, "SKILLNODE_TOKEN=" + n.OwnerToken()}

	takeSpace()
	refused := owner.Try(t, "publish", large("ours"))
	if refused.Status != 1 {
		t.Fatalf("publishing to a full disk: %+v", refused)
	}
	wantMention(t, refused.Stderr, "disk is full")
	peer.Run("publish", large("theirs"))
	testproc.AwaitAll(t, nodes{n, peer}, "before", "theirs")
	must(t, serves(t, n, n, "before"))
	owner.Run(t, "get", "theirs")
	testkit.Eventually(t, func() error { return n.HasProblem("storage") })

	giveSpace()
	owner.Run(t, "publish", large("ours"))
	testproc.AwaitAll(t, nodes{n, peer}, "before", "theirs", "ours")
	wantNoProblem(t, n)
	n.Stop()
}

func TestFileSizeLimit(t *testing.T) {
	t.Parallel()
	n := skillnode.Serve(t)
	var usual unix.Rlimit
	must(t, unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, nil, &usual))
	checkFullDisk(t, n,
		func() {
			must(t, unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 4096, Max: usual.Max}, nil))
		},
		func() { must(t, unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, &usual, nil)) })

	n = n.Again()
	wantFound(t, n.Run("find", "--json"), "before", "theirs", "ours")
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	// The mount is the process's own, and goes when it does.
	onSmallDisk := skillnode
	onSmallDisk.Wrapper = []string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"`, disk}
	if output, err := exec.Command("unshare", append(onSmallDisk.Wrapper[1:], "true")...).CombinedOutput(); err != nil {
		testkit.Missing(t, "needs root, for a mount namespace: %v %s", err, output)
	}
	n := onSmallDisk.Serve(t, "--data", filepath.Join(disk, "data"))
	inside := fmt.Sprintf("/proc/%d/root", n.PID())
	n.Data = filepath.Join(inside, n.Data)
	ballast := filepath.Join(inside, disk, "ballast")
	checkFullDisk(t, n,
		func() {
			if err := os.WriteFile(ballast, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("filling the disk: %v", err)
			}
		},
		func() { must(t, os.Remove(ballast)) })
}
