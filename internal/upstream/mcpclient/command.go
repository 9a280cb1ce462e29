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

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// A server gets exitTime to end once its input is closed, and then terminateTime after being told to.
const (
	exitTime      = 300 * time.Millisecond
	terminateTime = time.Second
)

// Start runs a command, and opens a session with it. What it writes to standard error is discarded: that may hold secrets in any encoding.
func Start(ctx context.Context, command *upstream.Command) (*Session, error) {
	p, err := start(command)
	if err != nil {
		return nil, err
	}
	s := newSession(Stdio, nil)
	s.link = p
	s.receive(p.read)
	s, err = s.open(ctx)
	if errors.Is(err, ErrNotMCP) {
		return nil, fmt.Errorf("its command ended (%v) without answering; run it by hand to see why", p.cmd.ProcessState)
	}
	return s, err
}

// A process is a running command, and the link on its standard input and output.
type process struct {
	cmd     *exec.Cmd
	family  family
	input   io.WriteCloser
	writing *semaphore.Weighted
	output  *bufio.Scanner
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
	p := &process{cmd: cmd, input: input, writing: semaphore.NewWeighted(1), output: bufio.NewScanner(output)}
	p.output.Buffer(nil, skill.MaxFileSize)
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

// read passes over lines that are not messages, such as the banners that many servers print.
func (p *process) read(context.Context) (jsonrpc.Message, error) {
	for p.output.Scan() {
		if message, err := jsonrpc.DecodeMessage(slices.Clone(p.output.Bytes())); err == nil {
			return message, nil
		}
	}
	return nil, io.EOF
}

// send never gives up half way through a line, which would spoil the next.
func (p *process) send(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	if err := p.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.writing.Release(1)
	_, err = p.input.Write(append(line, '\n'))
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
