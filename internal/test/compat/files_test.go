package compat

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/store"
)

const linkIndex = `{"protocol": {"version": "1.0.0"}, "provider": {"name": "Links"}, "skills": [{
	"id": "link", "name": "Link", "capability_type": "api", "description": "Served elsewhere.",
	"descriptor_url": "https://skills.invalid/link.json", "access": "public", "version": "1.0.0"}]}`

// userData is what a node was given, by which it is known again.
type userData struct {
	peerID, ownerToken, token string
	leasedBy                  time.Time
}

func fill(t *testing.T, n *testproc.Node) userData {
	t.Helper()
	publish(t, n, public("stored"))
	publish(t, n, private("private"))
	publish(t, n, public("leased"), "--lease", "1h")
	n.Run("publish", writeFile(t, t.TempDir(), "index.json", []byte(linkIndex)))
	return userData{n.PeerID, n.OwnerToken(), n.Run("token", "add", "ci", "--publish", "ci."), time.Now()}
}

// check finds the user's data in n, beside the skills of other publishers.
func (want userData) check(t *testing.T, n *testproc.Node, others ...string) {
	t.Helper()
	if n.PeerID != want.peerID || n.OwnerToken() != want.ownerToken {
		t.Errorf("the identity or the owner token changed")
	}
	must(t, n.Lists(node.Query{}, append(others, "stored", "leased", "link")...))
	must(t, serves(n, public("stored")))
	must(t, serves(n, private("private")))
	must(t, serves(n, public("leased")))

	holder := n.Client(want.token)
	must(t, holder.Publish(t.Context(), "ci.a", public("ci.a").JSON(), 0))
	must(t, holder.Withdraw(t.Context(), "ci.a"))
	if err := holder.Withdraw(t.Context(), "stored"); err == nil {
		t.Error("the token reaches beyond its prefix")
	}
}

// checkLease reads the folder of a node that has stopped.
func (want userData) checkLease(t *testing.T, data string) {
	t.Helper()
	disk, err := store.Open(data)
	must(t, err)
	defer disk.Close()
	skills, err := disk.Skills()
	must(t, err)
	for _, s := range skills {
		if s.LeaseEnd.IsZero() == (s.ID == "leased") || s.LeaseEnd.After(want.leasedBy.Add(time.Hour)) {
			t.Errorf("the lease of %s ends at %v", s.ID, s.LeaseEnd)
		}
	}
}

func testDataFolder(t *testing.T, old testproc.Program) {
	address := testproc.Loopback(testproc.FreePort(t))
	other := old.Serve(t, "--listen", address)
	publish(t, other, public("theirs"))
	n := old.Serve(t, "--peer", other.Addr())
	want := fill(t, n)
	awaitListed(t, n, "stored", "private", "leased", "link", "theirs")
	must(t, serves(n, public("theirs")))
	n.Stop()
	other.Stop()

	// The other publisher is down, so its skill comes from the cache.
	n = current.Serve(t, "--data", n.Data)
	want.check(t, n, "theirs")
	must(t, serves(n, public("theirs")))
	if n.HasProblem("storage") == nil {
		t.Error("the cache was set aside")
	}
	n.Stop()
	want.checkLease(t, n.Data)

	// The other node has forgotten its peers, so only ours can bring the two together.
	must(t, os.Remove(filepath.Join(other.Data, "node.db")))
	other = other.Again()
	publish(t, other, public("later"))
	awaitListed(t, n.Again(), "stored", "private", "leased", "link", "later")
}

func testBackup(t *testing.T, from, to testproc.Program) {
	archive, data := filepath.Join(t.TempDir(), "backup.tar"), filepath.Join(t.TempDir(), "data")
	n := from.Serve(t)
	want := fill(t, n)
	n.Run("backup", archive)
	n.Stop()

	to.Run(t, "restore", archive, "--data", data)
	n = to.Serve(t, "--data", data)
	want.check(t, n)
	n.Stop()
	want.checkLease(t, data)
}

func testImportFolder(t *testing.T, old testproc.Program) {
	sources, out := t.TempDir(), t.TempDir()
	importTools := func(p testproc.Program, description string, flags ...string) map[string][]byte {
		list := fmt.Sprintf(`{"tools": [{"name": "edited", "description": %[1]q}, {"name": "plain", "description": %[1]q}]}`, description)
		source := writeFile(t, sources, "tools.json", []byte(list))
		p.Run(t, append([]string{"import", source, "--endpoint", "https://mcp.invalid/mcp", "--prefix", "test", "--out", out}, flags...)...)
		paths, err := filepath.Glob(filepath.Join(out, "*.json"))
		must(t, err)
		files := map[string][]byte{}
		for _, path := range paths {
			files[filepath.Base(path)] = readFile(t, path)
		}
		return files
	}
	const edited, plain = "test.edited-v1.json", "test.plain-v1.json"
	before := importTools(old, "First text.", "--access", "restricted")
	before[edited] = bytes.Replace(before[edited], []byte("First text."), []byte("My text."), 1)
	writeFile(t, out, edited, before[edited])

	// Only the record tells which file may be updated, and which access was chosen.
	after := importTools(current, "Second text.")
	if len(after) != len(before) || !bytes.Equal(after[edited], before[edited]) {
		t.Errorf("an edit was lost, or a file was added: %s", after)
	}
	if !bytes.Contains(after[plain], []byte("Second text.")) || !bytes.Contains(after[plain], []byte(`"restricted"`)) {
		t.Errorf("the unedited file did not follow its source: %s", after[plain])
	}
	if again := importTools(current, "Second text."); !maps.EqualFunc(again, after, bytes.Equal) {
		t.Errorf("importing again changed the folder: %s", again)
	}
	n := current.Serve(t, "--skills", out)
	testkit.Eventually(t, func() error { return n.Lists(node.Query{}, "test.edited-v1", "test.plain-v1") })
}

// The first release made ids of any host, and recorded a URL's path as it was.
func testImportedURL(t *testing.T, old testproc.Program) {
	const uuid = "0b5e4a52-7c1d-4f7e-9d55-0123456789ab"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"name": "Tides", "url": "http://0.0.0.0:8000/", "skills": [{"id": "chat"}]}`)
	}))
	defer server.Close()
	out := t.TempDir()
	old.Run(t, "import", server.URL+"/"+uuid, "--access", "private", "--out", out)
	current.Run(t, "import", server.URL+"/"+uuid, "--out", out)

	paths, err := filepath.Glob(filepath.Join(out, "[^.]*"))
	must(t, err)
	stem := filepath.Join(out, "ip.0-0-0-0.chat-v1")
	if !slices.Equal(paths, []string{stem + ".json", stem + ".native"}) {
		t.Fatalf("the id changed, or there is no native description: %s", paths)
	}
	if d := readFile(t, paths[0]); !bytes.Contains(d, []byte(`"private"`)) || !bytes.Contains(d, []byte(server.URL)) {
		t.Errorf("it lost its access, or kept its wildcard host: %s", d)
	}
	if record := readFile(t, filepath.Join(out, ".skillnode-import")); bytes.Contains(record, []byte(uuid)) {
		t.Errorf("the record still has the URL's secret: %s", record)
	}
}
