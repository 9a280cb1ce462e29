package probe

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
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// A server gets exitTime to end once its input is closed, and then terminateTime after being told to.
const (
	exitTime      = 300 * time.Millisecond
	terminateTime = time.Second
)

// runCommand starts a server, lists its tools, and stops it. What the server
// writes to standard error is discarded: it may hold secrets in any encoding.
func runCommand(ctx context.Context, command *upstream.Command) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	p, err := start(command)
	if err != nil {
		return answer{}, err
	}
	var found *listing
	s := &session{transport: stdio}
	err = s.open(ctx, p)
	if err == nil {
		found, err = s.listTools(ctx)
		s.close()
	}
	switch {
	case errors.Is(err, errNotMCP):
		return answer{}, fmt.Errorf("its command ended (%v) without listing tools; run it by hand to see why", p.cmd.ProcessState)
	case err != nil:
		return answer{}, err
	}
	found.Inherited = os.Environ()
	return found.answer(), nil
}

// A process is a running command, and the MCP transport on its standard input and output.
type process struct {
	cmd    *exec.Cmd
	family family
	input  io.WriteCloser
	output *bufio.Scanner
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
	p := &process{cmd: cmd, input: input, output: bufio.NewScanner(output)}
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

func (p *process) Connect(context.Context) (mcp.Connection, error) { return p, nil }

func (p *process) SessionID() string { return "" }

// Read passes over lines that are not messages, such as the banners that many servers print.
func (p *process) Read(context.Context) (jsonrpc.Message, error) {
	for p.output.Scan() {
		if message, err := jsonrpc.DecodeMessage(slices.Clone(p.output.Bytes())); err == nil {
			return message, nil
		}
	}
	return nil, io.EOF
}

func (p *process) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err == nil {
		_, err = p.input.Write(append(line, '\n'))
	}
	return err
}

// Close stops the command and all that it started.
func (p *process) Close() error {
	err := p.input.Close()
	terminate := time.AfterFunc(exitTime, p.family.terminate)
	kill := time.AfterFunc(exitTime+terminateTime, func() { _ = p.cmd.Process.Kill() })
	_ = p.cmd.Wait() // it has done its job, however it ends
	terminate.Stop()
	kill.Stop()
	p.family.kill()
	return err
}
