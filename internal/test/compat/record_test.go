package compat

import (
	"archive/zip"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/skill"
)

var (
	from = flag.String("from", "", "record with this binary")
	save = flag.String("save", "", "keep the recording as this file")
)

// The parts of a recording.
const (
	factsFile    = "facts.json"
	dataFolder   = "data"
	backupFile   = "backup.tar"
	fromFile     = "from-file" // an import folder, with one file edited
	fromURL      = "from-url"  // an import folder
	importRecord = ".skillnode-import"

	// sourcesMark stands in an import record for the folder that its source was in.
	sourcesMark = "$SOURCES"
	secretPath  = "0b5e4a52-7c1d-4f7e-9d55-0123456789ab"
	cardURL     = "http://tides.invalid/" + secretPath
	notes       = "---\nname: notes\ndescription: Takes notes.\n---\nTake notes.\n"
	linkIndex   = `{"protocol": {"version": "1.0.0"}, "provider": {"name": "Links"}, "skills": [{
		"id": "link", "name": "Link", "capability_type": "api", "description": "Served elsewhere.",
		"descriptor_url": "https://skills.invalid/link.json", "access": "public", "version": "1.0.0"}]}`
)

// facts are what a recorded node is known again by.
type facts struct {
	Time       time.Time `json:"time"`
	PeerID     string    `json:"peer_id"`
	OwnerToken string    `json:"owner_token"`
	Token      string    `json:"token"`
	Neighbour  string    `json:"neighbour"`
	Natives    bool      `json:"natives"` // the release has native descriptions and Agent Skills
}

func public(id string) *skill.Descriptor  { return testnet.Descriptor(id, skill.API, skill.Public) }
func private(id string) *skill.Descriptor { return testnet.Descriptor(id, skill.API, skill.Private) }

func TestRecording(t *testing.T) {
	writer, dir := current, t.TempDir()
	if *from != "" {
		writer = testproc.Program{Path: *from}
	}
	recordNode(t, writer, dir)
	recordImports(t, writer, dir)
	if *save != "" {
		saveZip(t, dir, *save)
	}
	checkRecording(t, dir)
}

func recordNode(t *testing.T, p testproc.Program, dir string) {
	natives := strings.Contains(p.Run(t, "serve", "--help"), "--follow")
	var follow []string
	if natives {
		folder := t.TempDir()
		writeFile(t, folder, "notes/SKILL.md", []byte(notes))
		follow = []string{"--follow", folder}
	}
	neighbour := p.Serve(t, follow...)
	publish(t, neighbour, public("theirs"))

	n := p.Serve(t, "--data", filepath.Join(dir, dataFolder), "--peer", neighbour.Addr())
	publish(t, n, public("stored"))
	publish(t, n, private("private"))
	publish(t, n, public("leased"), "--lease", "1h")
	n.Run("publish", writeFile(t, t.TempDir(), "index.json", []byte(linkIndex)))
	awaitSuccess(t, n, "get", "theirs")
	if natives {
		publishNative(t, n, public("stored"), testnet.Native("stored"))
		awaitSuccess(t, n, "install", "skills.notes-v1", "--to", t.TempDir())
	}
	known, err := json.Marshal(facts{
		Time: time.Now().UTC(), PeerID: n.PeerID, OwnerToken: n.OwnerToken(),
		Token: n.Run("token", "add", "ci", "--publish", "ci."), Neighbour: neighbour.PeerID, Natives: natives,
	})
	must(t, err)
	writeFile(t, dir, factsFile, known)
	n.Run("backup", filepath.Join(dir, backupFile))
	n.Stop()
}

func publish(t *testing.T, n *testproc.Node, d *skill.Descriptor, flags ...string) {
	t.Helper()
	n.Run(append([]string{"publish", writeFile(t, t.TempDir(), "skill.json", d.JSON())}, flags...)...)
}

func publishNative(t *testing.T, n *testproc.Node, d *skill.Descriptor, native []byte) {
	t.Helper()
	dir := t.TempDir()
	text, err := skill.EncodeNativeFile(d.Entry(), native)
	must(t, err)
	writeFile(t, dir, "skill.native", text)
	n.Run("publish", writeFile(t, dir, "skill.json", d.JSON()))
}

func awaitSuccess(t *testing.T, n *testproc.Node, args ...string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if got := n.Try(args...); got.Status != 0 {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
}

func recordImports(t *testing.T, p testproc.Program, dir string) {
	sources, out := t.TempDir(), filepath.Join(dir, fromFile)
	importTools(t, p, sources, out, "First text.", "--access", "restricted")
	replaceIn(t, out, "test.edited-v1.json", "First text.", "My text.")
	replaceIn(t, out, importRecord, sources, sourcesMark)
	importCard(t, p, filepath.Join(dir, fromURL), "--access", "private")
}

func importTools(t *testing.T, p testproc.Program, sources, out, description string, flags ...string) {
	t.Helper()
	const list = `{"tools": [{"name": "edited", "description": %[1]q}, {"name": "plain", "description": %[1]q}]}`
	source := writeFile(t, sources, "tools.json", fmt.Appendf(nil, list, description))
	p.Run(t, append([]string{"import", source, "--endpoint", "https://mcp.invalid/mcp", "--prefix", "test", "--out", out}, flags...)...)
}

// importCard goes through a proxy, so that the URL is the same in every run.
func importCard(t *testing.T, p testproc.Program, out string, flags ...string) {
	t.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"name": "Tides", "url": "http://0.0.0.0:8000/", "skills": [{"id": "chat"}]}`)
	}))
	defer proxy.Close()
	p.Env = []string{"HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
	p.Run(t, append([]string{"import", cardURL, "--out", out}, flags...)...)
}

func saveZip(t *testing.T, dir, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, archive.AddFS(os.DirFS(dir)))
	must(t, archive.Close())
	must(t, file.Close())
}
