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
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/remote"
)

// A server gets exitTime to end once its input is closed, and then terminateTime after being told to.
const (
	exitTime      = 300 * time.Millisecond
	terminateTime = time.Second
)

// drainTime is how long the output of a command that has ended is still read.
const drainTime = time.Second

// outputBuffer is what a pipe holds.
const outputBuffer = 64 << 10

// ErrEnded means that a command ended before its session was open.
var ErrEnded = errors.New("its command ended")

// Start runs a target's command, and opens a session with it. OnChange is as for Dial.
// Stderr, which may get secrets, is written to until this has failed or the session is closed.
func Start(ctx context.Context, target upstream.Target, stderr io.Writer, first Generation, onChange func()) (*Session, error) {
	p, err := start(target.Command, target.Inherits, stderr)
	if err != nil {
		return nil, err
	}
	s := newSession(serverjson.Stdio, onChange)
	s.link = p
	s.receive(func() { p.read(s.handle) })
	s, err = s.open(ctx, first)
	if errors.Is(err, ErrNotMCP) {
		return nil, fmt.Errorf("%w (%v) without answering", ErrEnded, p.cmd.ProcessState)
	}
	return s, err
}

// A process is a running command, and the link on its standard input and output.
type process struct {
	cmd     *exec.Cmd
	family  family
	input   io.WriteCloser
	writing *semaphore.Weighted
	output  *os.File
	exited  chan struct{} // closed once the command has ended, and its family is killed
}

func start(command *upstream.Command, inherits upstream.Inheritance, stderr io.Writer) (*process, error) {
	cmd := exec.Command(findProgram(command), command.Args...)
	cmd.Dir = command.Dir
	cmd.Env = inherits.Of(cmd.Environ())
	cmd.Stderr = stderr
	cmd.WaitDelay = exitTime // a child of it may hold that open
	for name, value := range command.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, stdout, err := os.Pipe() // Wait would close a StdoutPipe before the last answers are read
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	cmd.Stdout = stdout
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	p := &process{cmd: cmd, input: input, writing: semaphore.NewWeighted(1), output: output, exited: make(chan struct{})}
	p.family, err = startFamily(cmd)
	if err != nil {
		output.Close()
		return nil, explainStart(command, err)
	}
	go p.awaitExit()
	return p, nil
}

// awaitExit ends the output once the command has ended. A child that has inherited it would keep it open, and calls waiting.
func (p *process) awaitExit() {
	_ = p.cmd.Wait() // it has done its job, however it ends
	p.family.kill()
	time.AfterFunc(drainTime, func() { p.output.Close() }) // a child may have left the family
	close(p.exited)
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
	output := bufio.NewReaderSize(p.output, outputBuffer)
	var line spool
	for {
		err := line.readLine(output)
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
	if !p.exitsWithin(exitTime) {
		p.family.terminate()
	}
	if !p.exitsWithin(terminateTime) {
		_ = p.cmd.Process.Kill() // it may just have ended
	}
	<-p.exited
	p.output.Close()
}

func (p *process) exitsWithin(limit time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}
