//go:build packages && linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// overlayScript covers what dpkg writes to with layers in memory, says so, and lasts until its
// input closes. The empty /run keeps the package's scripts away from the machine's own systemd.
const overlayScript = `
layers=$1
mount -t tmpfs tmpfs "$layers"
for top in etc usr var; do
	mkdir -m 755 "$layers/$top" "$layers/$top.work"
	mount -t overlay overlay -o "lowerdir=/$top,upperdir=$layers/$top,workdir=$layers/$top.work" "/$top"
done
mount -t tmpfs -o mode=755 tmpfs /run
echo ready
exec cat
`

// newOverlay returns a root shell on a copy of this machine, in a mount namespace that ends with the test.
func newOverlay(t *testing.T) shell {
	t.Helper()
	if os.Geteuid() != 0 {
		testkit.Missing(t, "needs root, to install the package in a mount namespace")
	}
	needPrograms(t, "unshare", "nsenter", "setpriv", "mount")
	if _, err := (shell{}).try("unshare", "--mount", "true"); err != nil {
		testkit.Missing(t, "needs a mount namespace: %v", err)
	}

	var stderr strings.Builder
	holder := exec.Command("unshare", "--mount", "--propagation", "private", "sh", "-euc", overlayScript, "sh", t.TempDir())
	holder.Stderr = &stderr
	stdin, err := holder.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := holder.StdoutPipe()
	if err == nil {
		err = holder.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		stdin.Close()
		t.Fatalf("cannot mount the overlays: %v\n%s", holder.Wait(), &stderr)
	}
	t.Cleanup(func() {
		stdin.Close()
		if err := holder.Wait(); err != nil {
			t.Error(err)
		}
	})
	return shell{wrapper: []string{"nsenter", "--mount", fmt.Sprint("--target=", holder.Process.Pid)}}
}

// as returns the shell of another user, whose home and variables are as sudo -u would set them.
func (s shell) as(user, group string) shell {
	s.wrapper = append(slices.Clip(s.wrapper),
		"setpriv", "--reuid", user, "--regid", group, "--init-groups", "--reset-env")
	return s
}
