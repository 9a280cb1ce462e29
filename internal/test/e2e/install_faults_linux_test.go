package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/internal/test/testkit"
)

// syscallInfo is Linux's struct ptrace_syscall_info, at the entry to a call.
type syscallInfo struct {
	op     uint8
	_      [23]byte
	number uint64
	args   [6]uint64
	_      [8]byte
}

// changesFiles reports whether a thread is stopped at the entry to a call that makes, fills, moves or deletes a file.
func changesFiles(thread int, under string) bool {
	var call syscallInfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread),
		unsafe.Sizeof(call), uintptr(unsafe.Pointer(&call)), 0, 0)
	if errno != 0 || call.op != unix.PTRACE_SYSCALL_INFO_ENTRY {
		return false
	}
	switch call.number {
	case unix.SYS_OPENAT:
		return call.args[2]&unix.O_CREAT != 0
	case unix.SYS_WRITE:
		path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, call.args[0]))
		return strings.HasPrefix(path, under)
	case unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2:
		return true
	}
	return false
}

// killAtStep runs skillnode, and sends it SIGKILL in place of its step'th change to a file. It is false if there are fewer.
func killAtStep(t *testing.T, step int, to string, args ...string) (killed bool) {
	t.Helper()
	runtime.LockOSThread() // only the thread that started a process may trace it
	defer runtime.UnlockOSThread()
	cmd := exec.Command(skillnode.Path, append(args, "--to", to)...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	if err := cmd.Start(); err != nil {
		testkit.Missing(t, "needs ptrace: %v", err)
	}
	pid := cmd.Process.Pid
	defer cmd.Process.Release() //nolint:errcheck // the loop has waited for it
	for started := false; ; started = true {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		must(t, err)
		if !started {
			must(t, unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL))
		}
		if !status.Stopped() && thread == pid {
			testkit.WantEqual(t, "it failed", !killed && status.ExitStatus() != 0, false)
			return killed
		}
		signal := status.StopSignal()
		if signal == unix.SIGTRAP|0x80 && changesFiles(thread, to) {
			step--
		}
		if step == 0 && !killed {
			killed = true
			must(t, unix.Kill(pid, unix.SIGKILL))
		}
		if signal != unix.SIGURG { // the others are the tracer's own
			signal = 0
		}
		_ = unix.PtraceSyscall(thread, int(signal)) // the thread may have ended
	}
}

// wantWhole checks that the folder has one of the versions, of which nil is none, and that its record agrees.
func wantWhole(t *testing.T, to string, versions ...testkit.Tree) (version int) {
	t.Helper()
	entries, err := install.Open(to).List()
	must(t, err)
	for i, files := range versions {
		_, err := os.Lstat(filepath.Join(to, "notes"))
		if files == nil && err != nil && len(entries) == 0 {
			return i
		}
		if files != nil && holdsNotes(t, to, files) && len(entries) == 1 && entries[0].Condition == install.Intact && !entries[0].Unrecorded {
			return i
		}
	}
	t.Fatalf("the entries are %+v, and the files %q", entries, testkit.ReadTree(t, to))
	return -1
}

func wantNothingStaged(t *testing.T, to string) {
	t.Helper()
	left, err := os.ReadDir(filepath.Join(to, guard.StagingFolder))
	must(t, err)
	testkit.WantEqual(t, "staged entries", len(left), 0)
}

func TestAKillAtEachStepLeavesTheOldSkillOrTheNew(t *testing.T) {
	t.Parallel()
	source, installed := t.TempDir(), t.TempDir()
	n := skillnode.Serve(t, "--follow", source)
	publishNotes(t, n, source, notesAt(1))
	n.Run("install", "notes", "--to", installed)
	publishNotes(t, n, source, notesAt(2))

	for command, old := range map[string]testkit.Tree{"install": nil, "update": notesAt(1)} {
		var outcomes [2]int
		for step, killed := 1, true; killed; step++ {
			to := t.TempDir()
			if old != nil {
				must(t, os.CopyFS(to, os.DirFS(installed)))
			}
			killed = killAtStep(t, step, to, command, "notes", "--bridge", n.Bridge)
			outcomes[wantWhole(t, to, old, notesAt(2))]++

			n.Run(command, "notes", "--to", to)
			wantNothingStaged(t, to)
			wantWhole(t, to, notesAt(2))
		}
		t.Logf("%s: %d kills left the old, and %d the new", command, outcomes[0], outcomes[1]-1)
		if outcomes[0] < 10 || outcomes[1] < 3 {
			t.Error("the kills missed steps")
		}
	}
}

func TestAnUpdateOnAFullDiskLeavesTheOldSkill(t *testing.T) {
	t.Parallel()
	source, disk := t.TempDir(), t.TempDir()
	onSmallDisk := skillnode // the mount is the node's own, and goes when that does
	onSmallDisk.Wrapper = []string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"`, disk}
	if output, err := exec.Command("unshare", append(onSmallDisk.Wrapper[1:], "true")...).CombinedOutput(); err != nil {
		testkit.Missing(t, "needs root, for a mount namespace: %v %s", err, output)
	}
	n := onSmallDisk.Serve(t, "--follow", source)
	disk = fmt.Sprintf("/proc/%d/root%s", n.PID(), disk)
	to, ballast := filepath.Join(disk, "skills"), filepath.Join(disk, "ballast")
	publishNotes(t, n, source, notesAt(1))
	n.Run("install", "notes", "--to", to)
	publishNotes(t, n, source, notesAt(2))
	if err := os.WriteFile(ballast, make([]byte, 1<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}

	// Each round frees a page, so that the disk fills one file later.
	var refusals string
	for result := n.Try("update", "--to", to); result.Status != 0; result = n.Try("update", "--to", to) {
		refusals += result.Stderr
		wantMention(t, result.Stderr, "no space left")
		wantWhole(t, to, notesAt(1))
		wantNothingStaged(t, to)
		info, err := os.Stat(ballast)
		must(t, err)
		must(t, os.Truncate(ballast, info.Size()-int64(os.Getpagesize())))
	}
	wantMention(t, refusals, "SKILL.md", "record")
	wantWhole(t, to, notesAt(2))
}
