//go:build unix

package probe

import (
	"os/exec"
	"syscall"
)

// A family is a command and its descendants: the id of their process group.
type family int

// startFamily gives the command a session of its own, so that it also cannot prompt on the terminal.
func startFamily(cmd *exec.Cmd) (family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return family(cmd.Process.Pid), nil
}

// Both fail only if nothing is left to stop.

func (f family) terminate() { _ = syscall.Kill(-int(f), syscall.SIGTERM) }
func (f family) kill()      { _ = syscall.Kill(-int(f), syscall.SIGKILL) }
