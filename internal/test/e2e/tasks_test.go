//go:build servers && netns && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

func TestRealTasksAreDoneOnAnotherHost(t *testing.T) {
	t.Parallel()
	lan := newLink(t)
	hostA, hostB := lan.add(privateIP(2)), lan.add(privateIP(3))
	w := newWorkspace(hostA)
	a := w.offer()
	b := w.hiddenFrom(hostB).Serve(t, slices.Concat(everyInterface, []string{"--join", a.Run("invite", "laptop")})...)
	w.checkTasks(a, b, hostB)
}

func TestRealTasksAreDoneWithBothHostsBehindNATs(t *testing.T) {
	t.Parallel()
	internet := newLink(t)
	relay := internet.add(publicIP(0)).serve()
	hostA, hostB := internet.office(publicIP(1), 1)[0], internet.office(publicIP(2), 1)[0]
	w := newWorkspace(hostA)
	a := w.offer("--join", relay.Run("invite", "server"))
	b := w.hiddenFrom(hostB).Serve(t, slices.Concat(everyInterface, []string{"--join", relay.Run("invite", "laptop")})...)
	w.checkTasks(a, b, hostB)
	must(t, havePeers(t, nodes{a, b}, 1)()) // each is connected only to the relay, so that carried the calls
}

var everyInterface = []string{"--listen", "/ip4/0.0.0.0/tcp/7471", "--listen", "/ip4/0.0.0.0/udp/7471/quic-v1"}

// workspace is a git repository on one host, with a client configuration that names real servers.
type workspace struct {
	t     *testing.T
	host  *host
	dir   string
	token string       // that the tides server wants
	runs  atomic.Int64 // of the server on loopback
}

const (
	workspaceSources = 9 // the configuration's servers, and the agent
	agentAddress     = "127.0.0.1:3003"
)

// newWorkspace starts the servers that are not commands, and stages a file for a commit.
func newWorkspace(h *host) *workspace {
	t := h.t
	w := &workspace{t: t, host: h, dir: t.TempDir(), token: rand.Text()}
	python := installed(t, "servers/.venv/bin/python")
	h.stock(installed(t, "servers/node_modules/.bin/mcp-server-everything"), "PORT=3001").Start(t, "streamableHttp")
	h.stock(python, "TOKEN="+w.token).Start(t, installed(t, "servers/tides.py"), h.ip, "3002")
	h.stock(python).Start(t, installed(t, "servers/spelling.py"), "3003")

	type object = map[string]any
	// npx finds the installed packages in its working folder.
	npx := func(name string, args ...string) object {
		return object{
			"command": "npx", "args": append([]string{"-y", "@modelcontextprotocol/" + name}, args...), "cwd": installed(t, "servers"),
			"env": object{"MEMORY_FILE_PATH": "${workspaceFolder}/memory.jsonl"},
		}
	}
	configuration, err := json.Marshal(object{"servers": object{
		"filesystem": npx("server-filesystem", "${workspaceFolder}"),
		"memory":     npx("server-memory"),
		"git":        object{"command": installed(t, "servers/.venv/bin/mcp-server-git"), "cwd": "${workspaceFolder}"},
		"time":       object{"command": installed(t, "servers/.venv/bin/mcp-server-time")},
		"deploys":    object{"command": python, "args": []string{installed(t, "servers/deploys.py")}, "cwd": "${workspaceFolder}"},
		"everything": object{"type": "http", "url": "http://" + h.ip + ":3001/mcp"},
		"tides":      object{"type": "http", "url": w.tidesURL(), "headers": object{"Authorization": "Bearer " + w.token}},
		"counter":    object{"type": "http", "url": serveCounter(h, &w.runs)},
	}})
	must(t, err)
	writeFile(t, w.dir, ".vscode/mcp.json", configuration)
	writeFile(t, w.dir, "CHANGES.md", []byte("Tides for Brest.\n"))
	testkit.Git(t, w.dir, "init")
	testkit.Git(t, w.dir, "commit", "--allow-empty", "--message", "Start")
	testkit.Git(t, w.dir, "add", "CHANGES.md")
	return w
}

func (w *workspace) tidesURL() string { return "http://" + w.host.ip + ":3002/mcp" }

// offer starts a node that offers all of the workspace's servers, and the agent.
func (w *workspace) offer(args ...string) *testproc.Node {
	follow := []string{"--follow", filepath.Join(w.dir, ".vscode", "mcp.json"), "--follow", "http://" + agentAddress, "--allow-calls"}
	return w.host.stock(skillnode.Path).Serve(w.t, slices.Concat(everyInterface, follow, args)...)
}

// hiddenFrom returns skillnode on another host. The hosts share one disk, so a read-only, empty folder is
// mounted over the workspace, which only that process and its children see. They can then cause no effect there.
func (w *workspace) hiddenFrom(h *host) testproc.Program {
	p := h.stock(skillnode.Path)
	p.Wrapper = append(p.Wrapper, "unshare", "--mount", "sh", "-c", `mount -t tmpfs -o ro none "$0" && exec "$@"`, w.dir)
	return p
}

// task is what an agent wants done.
type task struct {
	Sentence  string         `json:"sentence"`
	Arguments jsontext.Value `json:"arguments"`

	id, answer string // that the sentence should find, and a part of what that should say
	readOnly   bool
}

func tenTasks() []task {
	return []task{{
		Sentence: "create a new file with this content", Arguments: []byte(`{"path": "notes.txt", "content": "Written from afar."}`),
		id: "filesystem.write-file-v0", answer: "Successfully wrote",
	}, {
		Sentence:  "create new entities in the knowledge graph",
		Arguments: []byte(`{"entities": [{"name": "Brest", "entityType": "harbour", "observations": ["Faces the Atlantic"]}]}`),
		id:        "memory.create-entities-v0", answer: "Brest",
	}, {
		Sentence: "search the knowledge graph for nodes", Arguments: []byte(`{"query": "Brest"}`),
		id: "memory.search-nodes-v0", answer: "Faces the Atlantic", readOnly: true,
	}, {
		Sentence: "commit changes to the git repository", Arguments: []byte(`{"repo_path": ".", "message": "Note the tides"}`),
		id: "git.git-commit-v1", answer: "committed",
	}, {
		Sentence:  "convert a time to another timezone",
		Arguments: []byte(`{"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}`),
		id:        "time.convert-time-v1", answer: "T21:00:00+09:00", readOnly: true,
	}, {
		Sentence: "roll out a service to staging", Arguments: []byte(`{"service": "billing", "version": "2.4"}`),
		id: "deploys.roll-out-v0", answer: "Staging runs billing 2.4.",
	}, {
		Sentence: "what is the sum of two numbers", Arguments: []byte(`{"a": 2, "b": 40}`),
		id: "everything.get-sum-v2", answer: "is 42", readOnly: true,
	}, {
		Sentence: "when is the next high tide", Arguments: []byte(`{"harbour": "Brest"}`),
		id: "tides.tides-nexthigh-v1", answer: "High tide in Brest is at 06:42.",
	}, {
		Sentence: "count this call", Arguments: []byte(`{}`),
		id: "counter.count-v1", answer: "1",
	}, {
		Sentence: "spell a word backwards", Arguments: []byte(`{"message": "drawer"}`),
		id: "spelling.reverse-v0", answer: "reward",
	}}
}

// checkTasks has the Python SDK's client on hostB do the tasks through skillnode mcp, and checks what they left on each host.
func (w *workspace) checkTasks(a, b *testproc.Node, hostB *host) {
	t := w.t
	visible, err := os.ReadDir(fmt.Sprintf("/proc/%d/root%s", b.PID(), w.dir))
	must(t, err)
	testkit.WantEqual(t, "files of the workspace that the caller sees", len(visible), 0)
	awaitOffered(t, a, b, workspaceSources)

	tasks := tenTasks()
	list, err := json.Marshal(tasks)
	must(t, err)
	client := w.hiddenFrom(hostB)
	client.Path = installed(t, "servers/.venv/bin/python")
	received := filepath.Join(t.TempDir(), "received.jsonl")
	run := client.Try(t, installed(t, "clients/tasks.py"), string(list),
		"sh", "-c", `"$0" mcp --data "$1" | tee "$2"`, skillnode.Path, b.Data, received)
	if run.Status != 0 {
		t.Fatalf("the client failed:\n%s", run.Stderr)
	}

	results := decode[[]map[string]string](t, run.Stdout)
	testkit.WantEqual(t, "tasks done", len(results), len(tasks))
	for i, task := range tasks {
		got := results[i]
		if got["id"] != task.id || (got["tool"] == "call_read_only_skill") != task.readOnly || !strings.Contains(got["text"], task.answer) {
			t.Errorf("%q gives %q, want %q from %s, read-only: %t", task.Sentence, got, task.answer, task.id, task.readOnly)
		}
	}
	w.wantEffects()
	served := strings.Count(a.Run("log", "--member", "laptop", "--json"), `"call_served"`)
	testkit.WantEqual(t, "calls in the publisher's log", served, len(tasks))
	w.wantTokenKept(a, b, string(readFile(t, received)), run.Stdout+run.Stderr)
}

// wantTokenKept checks that the call needed the publisher's token, and that the caller's host has no trace of it.
func (w *workspace) wantTokenKept(a, b *testproc.Node, received, clientOutput string) {
	t := w.t
	status, _ := get(t, a.HTTP(), w.tidesURL(), "")
	testkit.WantEqual(t, "the tides server's status without the token", status, http.StatusUnauthorized)
	if filesHolding(t, b.Data, "next high tide") == nil {
		t.Error("the caller's data folder does not show the tool's description, so it could hide the token too")
	}
	wantMention(t, received, "High tide in Brest")
	for where, text := range map[string]string{
		"what the client received": received,
		"the client's output":      clientOutput,
		"the caller's output":      b.Stdout() + b.Stderr(),
	} {
		if strings.Contains(text, w.token) {
			t.Errorf("the publisher's token is in %s", where)
		}
	}
	if paths := filesHolding(t, b.Data, w.token); paths != nil {
		t.Errorf("the publisher's token is in %v", paths)
	}
}

// wantEffects checks that each task that writes has done so in the workspace, once.
func (w *workspace) wantEffects() {
	t := w.t
	text := func(name string) string { return string(readFile(t, filepath.Join(w.dir, name))) }
	testkit.WantEqual(t, "notes.txt", text("notes.txt"), "Written from afar.")
	testkit.WantEqual(t, "deploys.log", text("deploys.log"), "billing 2.4\n")
	wantMention(t, text("memory.jsonl"), "Faces the Atlantic")
	testkit.WantEqual(t, "runs of the server on loopback", w.runs.Load(), 1)
	history, err := exec.Command("git", "-C", w.dir, "log", "--format=%s", "--name-only").Output()
	must(t, err)
	testkit.WantEqual(t, "the git history", string(history), "Note the tides\n\nCHANGES.md\nStart\n")
}
