package e2e

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
)

// journalVariable turns the test binary into an MCP server on standard input and output, and names its journal.
const journalVariable = "E2E_JOURNAL"

func init() {
	if path := os.Getenv(journalVariable); path != "" {
		if err := serveJournal(path); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

// The events of a journal. Each is followed by a process id, or by a call's id.
const (
	serverStarted = "server"
	workerStarted = "worker"
	callRan       = "ran"
	callCancelled = "cancelled"
)

// An order is the arguments of the server's tools. They answer with its id.
type order struct {
	ID      string `json:"id"`
	Gate    string `json:"gate,omitzero"`    // a file that must exist before the answer
	Padding int    `json:"padding,omitzero"` // spaces after the id
}

// serveJournal has the tools write and read, which differ only in what they say of themselves.
func serveJournal(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	note := func(event string, subject any) {
		if _, err := fmt.Fprintln(file, event, subject); err != nil {
			log.Fatal(err)
		}
	}
	// As most languages do by default, it lets a child inherit its pipes. They then stay open when it is killed.
	worker := exec.Command("sleep", "300")
	worker.Stdin = os.Stdin
	worker.Stdout = os.Stdout
	if err := worker.Start(); err != nil {
		return err
	}
	note(workerStarted, worker.Process.Pid)
	note(serverStarted, os.Getpid())

	server := testmcp.New(filepath.Base(path))
	for _, name := range []string{"write", "read"} {
		tool := &mcp.Tool{
			Name: name, InputSchema: jsontext.Value(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "read"},
		}
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var o order
			if err := json.Unmarshal(req.Params.Arguments, &o); err != nil {
				return nil, err
			}
			note(callRan, o.ID)
			if o.Gate != "" && !awaitFile(ctx, o.Gate) {
				note(callCancelled, o.ID) // and it answers all the same, which must reach nobody
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: o.ID + strings.Repeat(" ", o.Padding)}}}, nil
		})
	}
	return server.Run(context.Background(), &mcp.StdioTransport{})
}

// awaitFile reports whether a file came to exist before ctx ended.
func awaitFile(ctx context.Context, path string) bool {
	for {
		if _, err := os.Stat(path); err == nil {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// A journal is the file in which one server, through all its restarts, notes what it does.
type journal struct {
	t    *testing.T
	path string
}

func newJournal(t *testing.T, server string) journal {
	return journal{t: t, path: writeFile(t, t.TempDir(), server, nil)}
}

func (j journal) server() string { return filepath.Base(j.path) }

func (j journal) skill(tool string) string { return j.server() + "." + tool + "-v1" }

// configOf returns a client configuration that runs the server of each journal.
func configOf(t *testing.T, journals ...journal) string {
	self, err := os.Executable()
	must(t, err)
	servers := members{}
	for _, j := range journals {
		servers[j.server()] = members{"command": self, "env": members{journalVariable: j.path}}
	}
	text, err := json.Marshal(members{"mcpServers": servers})
	must(t, err)
	return writeFile(t, t.TempDir(), "mcp.json", text)
}

// subjects returns what follows each event of one kind, in order.
func (j journal) subjects(event string) (subjects []string) {
	for line := range strings.Lines(string(readFile(j.t, j.path))) {
		if subject, isEvent := strings.CutPrefix(line, event+" "); isEvent && strings.HasSuffix(subject, "\n") {
			subjects = append(subjects, strings.TrimSpace(subject))
		}
	}
	return subjects
}

// counts returns how often each call has had an event.
func (j journal) counts(event string) map[string]int {
	counts := map[string]int{}
	for _, id := range j.subjects(event) {
		counts[id]++
	}
	return counts
}

// await waits until each of the calls has had an event.
func (j journal) await(event string, ids ...string) {
	j.t.Helper()
	testkit.Eventually(j.t, func() error {
		counts := j.counts(event)
		for _, id := range ids {
			if counts[id] == 0 {
				return fmt.Errorf("the server has not noted %q for %s", event, id)
			}
		}
		return nil
	})
}

func (j journal) pids(event string) (pids []int) {
	for _, subject := range j.subjects(event) {
		pid, err := strconv.Atoi(subject)
		must(j.t, err)
		pids = append(pids, pid)
	}
	return pids
}

// latest returns the id of the process that started last.
func (j journal) latest(event string) int {
	pids := j.pids(event)
	return pids[len(pids)-1]
}

// processState returns a process's state letter and its parent, or an error if there is no such process.
func processState(pid int) (state string, parent int, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "", 0, err
	}
	afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
	_, err = fmt.Sscan(afterName, &state, &parent)
	return state, parent, err
}

// childrenOf includes those that have ended, but that it has not waited for.
func childrenOf(t *testing.T, parent int) (children []int) {
	entries, err := os.ReadDir("/proc")
	must(t, err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if _, its, err := processState(pid); err == nil && its == parent {
			children = append(children, pid)
		}
	}
	return children
}

// awaitEnded takes a zombie for ended, since in a container nothing may reap an orphan.
func awaitEnded(t *testing.T, pids ...int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		for _, pid := range pids {
			if state, _, err := processState(pid); !errors.Is(err, fs.ErrNotExist) && state != "Z" {
				return fmt.Errorf("the process %d is left, in the state %q", pid, state)
			}
		}
		return nil
	})
}
