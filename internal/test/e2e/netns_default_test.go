//go:build netns && linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

func TestNetnsANodeWithNoNetworkStaysOnItsHost(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	laptop, other := l.add(privateIP(1)), l.add(privateIP(2))
	stranger := other.serve("--skills", folderOf(t, "strange"))
	data := filepath.Join(t.TempDir(), "data")
	serve := func(args ...string) *testproc.Node {
		return laptop.program().Serve(t, append(args, "--data", data)...)
	}
	joined := serve("--peer", other.addrOf(stranger))
	testproc.AwaitAll(t, nodes{joined}, "strange")
	joined.Stop()

	// It remembers the stranger, and a node on its own host names the stranger too.
	alone := serve("--skills", folderOf(t, "own"))
	wantMention(t, alone.Run("status"), "as a peer, only this host", "Peers:     0", "Complete:  yes")
	must(t, stranger.Lists(node.Query{}, "strange"))
	neighbour := laptop.program().Serve(t, "--peer", alone.Addr(), "--peer", other.addrOf(stranger))
	testproc.AwaitAll(t, nodes{neighbour, stranger}, "own", "strange")
	if sockets := laptop.run("", "ss", "-Htunp", "dst", other.ip); strings.Contains(sockets, fmt.Sprintf("pid=%d,", alone.PID())) {
		t.Errorf("it called the other host:\n%s", sockets)
	}
	wantMention(t, alone.Run("status"), "Peers:     1 connected")
	neighbour.Stop()
	alone.Stop()

	publish(t, stranger, "later")
	testproc.AwaitAll(t, nodes{serve("--open")}, "strange", "later")
}

// readmeBlocks returns the blocks of shell commands.
func readmeBlocks(t *testing.T) (blocks []string) {
	text := strings.ReplaceAll(string(readFile(t, filepath.Join(testkit.Root(), "README.md"))), "\r", "")
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// gitServerVariable makes the test binary an MCP server with the tool that the README calls.
const gitServerVariable = "README_GIT_SERVER"

func init() {
	if os.Getenv(gitServerVariable) == "" {
		return
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "git", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "git_status", Description: "Shows the working tree status"}, gitStatus)
	_ = server.Run(context.Background(), &mcp.StdioTransport{}) // until its input closes
	os.Exit(0)
}

type gitStatusInput struct {
	RepoPath string `json:"repo_path"`
}

// gitStatus names the folder that it was asked about, which shows where it ran.
func gitStatus(_ context.Context, _ *mcp.CallToolRequest, input gitStatusInput) (*mcp.CallToolResult, any, error) {
	folder, err := filepath.Abs(input.RepoPath)
	if err != nil {
		return nil, nil, err
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the status of " + folder}}}, nil, nil
}

// gitServerConfig returns a configuration of VS Code that names that server git.
func gitServerConfig(t *testing.T) string {
	self, err := os.Executable()
	must(t, err)
	return fmt.Sprintf(`{"servers": {"git": {"command": %q, "env": {%q: "1"}}}}`, self, gitServerVariable)
}

func TestNetnsReadmeOnOneHostAndOnTwo(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	a, b := l.add(privateIP(1)), l.add(privateIP(2))
	here, there, blocks := a.shell(), b.shell(), readmeBlocks(t)
	work := testkit.Tree{
		"examples":         "-> " + filepath.Join(testkit.Root(), "examples"),
		".vscode/mcp.json": gitServerConfig(t),
	}.Write(t, t.TempDir())
	// start runs a block up to the node that it starts. The binary is built already.
	start := func(sh testproc.Program, block string) *testproc.Process {
		script := regexp.MustCompile(`(?m)^go install .*`).ReplaceAllString(block, "")
		serve := sh.Start(t, "-ec", "cd "+work+"\n"+strings.Replace(script, "skillnode serve", "exec skillnode serve", 1))
		printedAfter(t, serve, "Bridge:")
		return serve
	}
	use := func(sh testproc.Program) {
		dir := t.TempDir()
		wantMention(t, sh.Run(t, "-ec", "export no_proxy=127.0.0.1; cd "+dir+"\n"+blocks[1]), "skills.release-notes-v1", "installed: ")
		readFile(t, filepath.Join(dir, ".agents", "skills", "release-notes", "SKILL.md"))
	}

	first := start(here, blocks[0])
	wantMention(t, printedAfter(t, first, "Readers:"), "only this host")
	if sockets := a.run("", "ss", "-Hltun"); regexp.MustCompile(`(0\.0\.0\.0|\[::\]|\*):747`).MatchString(sockets) {
		t.Errorf("it listens beyond loopback:\n%s", sockets)
	}
	use(here)

	lines := strings.Split(blocks[2], "\n")
	invite, join, remove := lines[0], lines[1], lines[2]
	invited := here.Try(t, "-c", invite)
	if strings.Contains(invited.Stderr, "loopback") {
		t.Errorf("a founder that others can reach says %s", invited.Stderr)
	}
	start(there, strings.Replace(join, "TICKET", strings.TrimSpace(invited.Stdout), 1))
	testkit.Eventually(t, prints(t, there, "skillnode find", "release-notes", true))
	use(there)

	lines = strings.Split(blocks[3], "\n")
	offer, call := lines[0], lines[1]
	first.Stop()
	start(here, offer)
	testkit.Eventually(t, prints(t, there, "skillnode find || true", "git.git-status-v1", true))
	wantMention(t, there.Run(t, "-c", call), "the status of "+work)

	here.Run(t, "-c", remove)
	testkit.Eventually(t, prints(t, there, "skillnode find || true", "git.git-status-v1", false))
}
