//go:build unix

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

func awaitStatus(t *testing.T, n *testproc.Node, words string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if status := n.Run("status"); !strings.Contains(status, words) {
			return fmt.Errorf("%q is not in %s", words, status)
		}
		return nil
	})
}

func TestAPulledCommandWaitsForApproval(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Git(t, dir, "init")
	self, err := os.Executable()
	must(t, err)
	write := func(names ...string) string {
		servers := members{}
		for _, name := range names {
			servers[name] = members{
				"command": "sh", "args": []string{"-c", "touch " + name + `; exec "$0" high`, self},
				"env": members{testmcp.Variable: "stdio"},
			}
		}
		text, err := marshalJSON(members{"mcpServers": servers})
		must(t, err)
		return writeFile(t, dir, ".mcp.json", text)
	}
	n := skillnode.Serve(t, "--follow", write("ours"))
	testproc.AwaitAll(t, nodes{n}, "ours.high-v1")

	write("ours", "pulled")
	awaitStatus(t, n, "pulled is new, and waits for skillnode approve")
	n.Stop()
	n = n.Again()
	awaitStatus(t, n, "ours: 1 skill\n")
	wantMention(t, n.Run("approve"), "pulled is new", testmcp.Variable+"=… sh -c touch pulled")
	wantMention(t, n.Try("approve", "pulled", "other").Stderr, `nothing named "other"`)
	if _, err := os.Stat(filepath.Join(dir, "pulled")); err == nil {
		t.Fatal("it ran unasked")
	}
	n.Run("approve", "pulled")
	testproc.AwaitAll(t, nodes{n}, "ours.high-v1", "pulled.high-v1")
	wantFound(t, n.Run("find", "--json", "pulled"), "pulled.high-v1")
}

func TestARestartChangesNothingForPeers(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	server := testmcp.Streamable(testmcp.New("tides", "high", "low"))
	url := testmcp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		server.ServeHTTP(w, r)
	}))
	peer := skillnode.Serve(t)
	n := skillnode.Serve(t, "--follow", url, "--peer", peer.Addr(), "--follow-interval", "1h")
	testproc.AwaitAll(t, nodes{n, peer}, "tides.high-v1", "tides.low-v1")
	stream := open(t, peer.HTTP(), peer.Bridge+"/events", "")
	defer stream.Body.Close()

	n.Stop()
	down.Store(true)
	n = n.Again()
	awaitStatus(t, n, "502")
	down.Store(false)
	testkit.Eventually(t, func() error {
		if n.HasProblem("source") == nil {
			return errors.New("the server has yet to answer")
		}
		return nil
	})
	publish(t, n, "last")
	for lines := bufio.NewScanner(stream.Body); lines.Scan() && !strings.Contains(lines.Text(), `"id":"last"`); {
		if strings.Contains(lines.Text(), "tides.") {
			t.Fatalf("the peer saw %s", lines.Text())
		}
	}
	testproc.AwaitAll(t, nodes{n, peer}, "tides.high-v1", "tides.low-v1", "last")
}

func TestACommandEndsWithItsNode(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGHUP: 0, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
			const hangs = `{"mcpServers": {"hangs": {"command": "sh", "args": ["-c", "trap '' TERM HUP; sleep 300 > pipe & wait"]}}}`
			n := skillnode.Serve(t, "--follow", writeFile(t, dir, "mcp.json", []byte(hangs)))
			pipe, err := os.Open(filepath.Join(dir, "pipe")) // which waits for the command's child
			must(t, err)
			defer pipe.Close()

			must(t, syscall.Kill(n.PID(), signal))
			testkit.WantEqual(t, "the exit status", n.Wait().Status, status)
			must(t, pipe.SetReadDeadline(time.Now().Add(time.Minute)))
			if _, err := pipe.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("the child lives on: %v", err)
			}
		})
	}
}

func TestACopyOfAnInstalledPrivateSkillIsNotPublished(t *testing.T) {
	t.Parallel()
	const front = "---\nname: %s\ndescription: Helps.\n%s---\n"
	dir := testkit.Tree{"pay/SKILL.md": fmt.Sprintf(front, "pay", "metadata: {internal: true}\n")}.Write(t, t.TempDir())
	elsewhere, followed := t.TempDir(), t.TempDir()
	skillnode.Serve(t, "--follow", dir).Run("install", "skills.pay-v1", "--to", elsewhere)
	must(t, os.CopyFS(filepath.Join(followed, "copy"), os.DirFS(filepath.Join(elsewhere, "pay"))))
	testkit.Tree{"copy/SKILL.md": fmt.Sprintf(front, "copy", "")}.Write(t, followed)

	n := skillnode.Serve(t, "--follow", followed)
	wantFound(t, n.Run("find", "--json"))
	wantMention(t, n.Run("status"), "skillnode install wrote it", ".skillnode-private")
}

func TestAClosedNetworksBridgeShowsNoSkillWithoutAToken(t *testing.T) {
	t.Parallel()
	dir := testkit.Tree{"notes/SKILL.md": "---\nname: notes\ndescription: Helps.\n---\n"}.Write(t, t.TempDir())
	for _, c := range []struct {
		flag, readers string
		status        int
	}{
		{"--public-index=false", "over HTTP, whoever has a token", http.StatusUnauthorized},
		{"--public-index", "over HTTP, anyone", http.StatusOK},
	} {
		n := skillnode.Serve(t, "--network-key", newNetworkKey(t), "--follow", dir, "--allow-host", "skills.example.com", c.flag)
		wantMention(t, n.Run("status"), "as a peer, whoever has the network key", c.readers)
		for path, want := range map[string]int{
			"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/.well-known/fayid": http.StatusNotFound, "/": http.StatusOK,
			"/.well-known/skill-sharing": c.status, "/.well-known/skills/index.json": c.status,
			"/.well-known/agent-skills/notes/skill.zip": c.status,
			"/v0.1/servers": c.status, "/skills/skills.notes-v1/descriptor.json": c.status, "/skills/skills.notes-v1/native.json": c.status,
			"/skills/skills.notes-v1/files/SKILL.md": c.status, "/skills": http.StatusUnauthorized,
		} {
			if got, _ := get(t, n.HTTP(), n.Bridge+path, ""); got != want {
				t.Errorf("with %s, %s answers %d", c.flag, path, got)
			}
		}
	}
}

func TestATokenInAnotherURLIsNotPrinted(t *testing.T) {
	t.Parallel()
	const token = "k7x2m9q4w8z1p5rt"
	url := testmcp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "Cannot POST "+r.URL.Path, http.StatusNotFound)
	})) + "/" + token
	n := skillnode.Serve(t, "--embeddings", url+"/v1", "--embeddings-model", "m", "--mirror", url, "--skills", folderOf(t, "a"))
	testkit.Eventually(t, func() error { return errors.Join(n.HasProblem("embeddings"), n.HasProblem("mirror")) })
	if said := n.Run("status") + n.Stderr(); strings.Contains(said, token) {
		t.Errorf("it is in %s", said)
	}
}
