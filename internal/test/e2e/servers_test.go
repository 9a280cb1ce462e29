//go:build servers && netns && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

// The hosts are namespaces because server-everything cannot be told to listen on loopback only.
func TestRealServersAreFoundAndCalledFromAnotherHost(t *testing.T) {
	const token = "tides-7f3a9c1e5b"
	installed := filepath.Join(testkit.Root(), "internal", "test", "e2e", "testdata", "servers")
	python := filepath.Join(installed, ".venv", "bin", "python")
	everything := filepath.Join(installed, "node_modules", ".bin", "mcp-server-everything")
	for _, program := range []string{python, everything} {
		if _, err := os.Stat(program); err != nil {
			testkit.Missing(t, "needs the servers that .ci/run installs: %v", err)
		}
	}
	memory := "@modelcontextprotocol/server-memory"
	memory += "@" + decode[struct {
		Dependencies map[string]string `json:"dependencies"`
	}](t, readFile(t, filepath.Join(installed, "package.json"))).Dependencies[memory]

	lan := newLink(t)
	hostA, hostB := lan.add(privateIP(2)), lan.add(privateIP(3))
	// on returns a program that runs where npx finds the installed packages, with telemetry off.
	on := func(h *host, path string, env ...string) testproc.Program {
		return testproc.Program{
			Path:    path,
			Wrapper: []string{"ip", "netns", "exec", h.name, "env", "--chdir", installed},
			Env:     append(env, "DO_NOT_TRACK=1", "OTEL_SDK_DISABLED=true", "NO_PROXY=*", "no_proxy=*"),
		}
	}
	on(hostA, everything, "PORT=3001").Start(t, "streamableHttp")
	on(hostA, python, "TOKEN="+token).Start(t, "tides.py", hostA.ip, "3002")
	on(hostA, python).Start(t, "spelling.py", "3003")

	configuration := writeFile(t, t.TempDir(), ".vscode/mcp.json", fmt.Appendf(nil, `{"servers": {
		// As a team would keep it.
		"everything": {"type": "http", "url": "http://%[1]s:3001/mcp"},
		"tides": {"type": "http", "url": "http://%[1]s:3002/mcp", "headers": {"Authorization": "Bearer ${env:TIDES_KEY}"}},
	}}`, hostA.ip))
	follower := hostA.program()
	follower.Env = []string{"TIDES_KEY=" + token, "NO_PROXY=*"}
	// A followed package is its host's own. An imported one is for others to run.
	packages, imported := writeFile(t, t.TempDir(), "mcp.json", fmt.Appendf(nil, `{"mcpServers": {
		"memory": {"command": "npx", "args": ["-y", %q], "cwd": %q, "env": {"MEMORY_FILE_PATH": "${workspaceFolder}/a.jsonl"}}
	}}`, memory, installed)), t.TempDir()
	follower.Run(t, "import", packages, "--run", "--out", imported)
	a := follower.Serve(t, "--listen", "/ip4/0.0.0.0/tcp/7471", "--follow-interval", "1s", "--skills", imported,
		"--follow", configuration, "--follow", "http://"+hostA.ip+":3003")
	b := hostB.serve("--peer", hostA.addrOf(a))

	calls := []struct{ sentence, input, answer string }{
		{"what is the sum of two numbers", `{"a": 2, "b": 40}`, "is 42"},
		{"when is the next high tide", `{"harbour": "Brest"}`, "High tide in Brest is at 06:42."},
		{"create new entities in a knowledge graph", `{"entities": [{"name": "Brest", "entityType": "harbour", "observations": []}]}`, `"Brest"`},
		{"spell a word backwards", "drawer", "reward"},
	}
	testkit.Eventually(t, func() error {
		for _, word := range []string{"sum", "tide", "entities", "backwards"} {
			if b.Lists(node.Query{Text: word}) == nil {
				return fmt.Errorf("nothing matches %q; the follower says:\n%s", word, a.Try("status").Stdout)
			}
		}
		return nil
	})

	graph := filepath.Join(t.TempDir(), "b.jsonl")
	agent := on(hostB, python, "TOKEN="+token, "MEMORY_FILE_PATH="+graph)
	script := filepath.Join(testkit.Root(), "examples", "agent", "agent.py")
	for _, call := range calls {
		wantMention(t, agent.Run(t, script, "--bridge", b.Bridge, "--trust", a.PeerID, call.sentence, call.input), call.answer)
	}
	wantMention(t, string(readFile(t, graph)), "Brest") // host B ran its own copy, with its own variable

	for _, call := range calls[1:3] {
		refused := agent.Try(t, script, "--bridge", b.Bridge, call.sentence, call.input)
		if refused.Status == 0 || !strings.Contains(refused.Stderr, "--trust") {
			t.Errorf("the example trusts any publisher: %+v", refused)
		}
	}
}
