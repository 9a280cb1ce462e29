//go:build unix

package mcpclient

import (
	"fmt"
	"os/exec"
	"syscall"
)

// A family is a command and its descendants.
type family struct {
	group    int // of processes
	watchdog *exec.Cmd
}

// watchdogScript ends a group once its input closes, which the system does even for a process that it kills.
const watchdogScript = `read group && { read _; kill -s KILL -- "-$group"; }`

// startFamily gives the command a session of its own, so that it also cannot prompt on the terminal.
func startFamily(cmd *exec.Cmd) (family, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.SysProcAttr, watchdog.Env = &syscall.SysProcAttr{Setsid: true}, []string{}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return family{}, err
	}
	_ = watchdog.Start() // a system with no shell is a container, whose processes end together
	f := family{watchdog: watchdog}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		f.dismissWatchdog()
		return family{}, err
	}
	f.group = cmd.Process.Pid
	fmt.Fprintln(lifeline, f.group)
	return f, nil
}

// The signals fail only if nothing is left to stop.

func (f family) terminate() { _ = syscall.Kill(-f.group, syscall.SIGTERM) }

func (f family) kill() {
	_ = syscall.Kill(-f.group, syscall.SIGKILL)
	f.dismissWatchdog()
}

func (f family) dismissWatchdog() {
	if f.watchdog.Process != nil {
		_ = f.watchdog.Process.Kill()
		_ = f.watchdog.Wait()
	}
}
