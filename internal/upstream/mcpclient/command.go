package mcpclient

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/remote"
)

// A server gets exitTime to end once its input is closed, and then terminateTime after being told to.
const (
	exitTime      = 300 * time.Millisecond
	terminateTime = time.Second
)

// outputBuffer is what a pipe holds.
const outputBuffer = 64 << 10

// ErrEnded means that a command ended before its session was open.
var ErrEnded = errors.New("its command ended")

// Start runs a command, and opens a session with it. OnChange is as for Dial.
// What the command writes to standard error is discarded: that may hold secrets in any encoding.
func Start(ctx context.Context, command *upstream.Command, first Generation, onChange func()) (*Session, error) {
	p, err := start(command)
	if err != nil {
		return nil, err
	}
	s := newSession(Stdio, onChange)
	s.link = p
	s.receive(func() { p.read(s.handle) })
	s, err = s.open(ctx, first)
	if errors.Is(err, ErrNotMCP) {
		return nil, fmt.Errorf("%w (%v) without answering; run it by hand to see why", ErrEnded, p.cmd.ProcessState)
	}
	return s, err
}

// A process is a running command, and the link on its standard input and output.
type process struct {
	cmd     *exec.Cmd
	family  family
	input   io.WriteCloser
	writing *semaphore.Weighted
	output  *bufio.Reader
}

func start(command *upstream.Command) (*process, error) {
	cmd := exec.Command(findProgram(command), command.Args...)
	cmd.Dir = command.Dir
	// The node's settings include its tokens.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SKILLNODE_") })
	for name, value := range command.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	p := &process{cmd: cmd, input: input, writing: semaphore.NewWeighted(1), output: bufio.NewReaderSize(output, outputBuffer)}
	p.family, err = startFamily(cmd)
	if err != nil {
		return nil, explainStart(command, err)
	}
	return p, nil
}

// findProgram prefers a PATH that the entry sets, as MCP clients do.
func findProgram(command *upstream.Command) string {
	if filepath.Base(command.Program) == command.Program {
		for _, dir := range filepath.SplitList(command.Env["PATH"]) {
			if path, err := exec.LookPath(filepath.Join(dir, command.Program)); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return command.Program
}

// explainStart names only the program's first word, in case a whole command line was put there.
func explainStart(command *upstream.Command, err error) error {
	word, _, _ := strings.Cut(command.Program, " ")
	if strings.Contains(word, "=") {
		word = "its command"
	}
	if _, statErr := os.Stat(command.Dir); command.Dir != "" && statErr != nil {
		return errors.New("the folder that its command runs in does not exist")
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	} else if failed, ok := errors.AsType[*exec.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot start %s: %w", filepath.Base(word), err)
}

// read handles each line, until the command's output ends.
func (p *process) read(handle func(message)) {
	var line spool
	for {
		err := line.readLine(p.output)
		handle(line.take())
		if err != nil {
			return
		}
	}
}

// send never gives up half way through a line, which would spoil the next.
func (p *process) send(ctx context.Context, m *outgoing) error {
	if err := p.writing.Acquire(ctx, 1); err != nil {
		return remote.Unsent(err)
	}
	defer p.writing.Release(1)
	n, err := p.input.Write(m.line)
	if n < len(m.body()) {
		return remote.Unsent(err)
	}
	return err
}

// close stops the command and all that it started.
func (p *process) close() {
	p.input.Close()
	terminate := time.AfterFunc(exitTime, p.family.terminate)
	kill := time.AfterFunc(exitTime+terminateTime, func() { _ = p.cmd.Process.Kill() })
	_ = p.cmd.Wait() // it has done its job, however it ends
	terminate.Stop()
	kill.Stop()
	p.family.kill()
}
