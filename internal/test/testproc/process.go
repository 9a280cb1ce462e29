package testproc

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// patience only matters when a test is about to fail.
const patience = 2 * time.Minute

// Process is one run of a Program.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Result is what a process left.
type Result struct {
	Stdout, Stderr string
	Status         int // -1 if a signal ended it
}

// Start runs the program with exactly these arguments, and does not wait.
// A process that panics fails the test, and a test that fails shows the end of each process's log.
func (p Program) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	testkit.Slow(t)
	if p.noteSources != nil {
		p.noteSources()
	}
	words := slices.Concat(p.Wrapper, []string{p.Path}, args)
	proc := &Process{t: t, cmd: exec.Command(words[0], words[1:]...), exited: make(chan struct{})}
	proc.cmd.Env = append(cleanEnvironment(t.TempDir()), p.Env...)
	proc.cmd.Stdout, proc.cmd.Stderr = &proc.stdout, &proc.stderr
	proc.cmd.SysProcAttr = dieWithParent()
	if err := proc.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(proc.exited)
		_ = proc.cmd.Wait() // Result has the status
	}()
	t.Cleanup(func() {
		proc.Kill()
		const shown = 1500
		if log := proc.Stderr(); strings.Contains(log, "\ngoroutine ") {
			t.Errorf("%s crashed:\n%.8000s", proc, log)
		} else if t.Failed() && log != "" {
			t.Logf("%s:\n%s", proc, log[max(0, len(log)-shown):])
		}
	})
	return proc
}

// Try runs a command to its end.
func (p Program) Try(t testing.TB, args ...string) Result {
	t.Helper()
	return p.Start(t, args...).Wait()
}

// Run returns the trimmed output of a command that must succeed.
func (p Program) Run(t testing.TB, args ...string) string {
	t.Helper()
	proc := p.Start(t, args...)
	result := proc.Wait()
	if result.Status != 0 {
		t.Fatalf("%s: exit status %d\n%.2000s", proc, result.Status, result.Stdout)
	}
	return strings.TrimSpace(result.Stdout)
}

// cleanEnvironment keeps a process away from the user's own node and settings.
func cleanEnvironment(home string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SKILLNODE_") || strings.HasPrefix(variable, "XDG_")
	})
	return append(env, "HOME="+home, "USERPROFILE="+home, "LOCALAPPDATA="+home)
}

func (p *Process) String() string { return fmt.Sprintf("%.400s", p.cmd) }

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s still runs after %v", p, patience)
	}
	return Result{p.Stdout(), p.Stderr(), p.cmd.ProcessState.ExitCode()}
}

// Terminate sends SIGTERM and does not wait. It skips the test where there is no such signal.
func (p *Process) Terminate() {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		testkit.Missing(p.t, "needs SIGTERM")
	}
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		p.t.Fatalf("%s: %v", p, err)
	}
}

// Stop sends SIGTERM, and fails the test unless the process then ends cleanly.
func (p *Process) Stop() {
	p.t.Helper()
	p.Terminate()
	if result := p.Wait(); result.Status != 0 {
		p.t.Fatalf("%s: exit status %d after SIGTERM", p, result.Status)
	}
}

// Kill sends SIGKILL and waits. It may be called again, and from any goroutine.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// output can be read while the process writes.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
