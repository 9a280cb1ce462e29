package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// The times that the manual promises.
const (
	spreadTime = 2 * time.Second  // for a change to show on every peer
	healTime   = 30 * time.Second // for a network to agree again after a fault
)

var skillnode testproc.Program

func TestMain(m *testing.M) {
	// The parallel tests mostly wait, so more than one fits on a core. -parallel still overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	testproc.Main(m, &skillnode)
}

type nodes = []*testproc.Node

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMention(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}

func publicAPI(id string) *skill.Descriptor { return testnet.Descriptor(id, skill.API, skill.Public) }

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// writeFile saves by renaming, so that no reader sees half of the file.
func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	draft := filepath.Join(dir, ".draft")
	must(t, os.WriteFile(draft, content, 0o600))
	must(t, os.Rename(draft, path))
	return path
}

// save writes a descriptor to the file named after its id.
func save(t *testing.T, dir string, d *skill.Descriptor) string {
	t.Helper()
	return writeFile(t, dir, d.ID+".json", d.JSON())
}

// folderOf returns a skills folder with a public API under each id.
func folderOf(t *testing.T, ids ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, id := range ids {
		save(t, dir, publicAPI(id))
	}
	return dir
}

// publish stores a public API under each id.
func publish(t *testing.T, n *testproc.Node, ids ...string) {
	t.Helper()
	for _, id := range ids {
		must(t, n.Owner().Publish(t.Context(), id, publicAPI(id).JSON(), 0))
	}
}

func withdraw(t *testing.T, n *testproc.Node, id string) {
	t.Helper()
	must(t, n.Owner().Withdraw(t.Context(), id))
}

func newNetworkKey(t *testing.T) string {
	t.Helper()
	return writeFile(t, t.TempDir(), "network.key", []byte(skillnode.Run(t, "keygen")+"\n"))
}

// get returns an answer's status and body. An empty token sends no credentials.
func get(t *testing.T, c *http.Client, url, token string) (int, []byte) {
	t.Helper()
	response := open(t, c, url, token)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, body
}

func open(t *testing.T, c *http.Client, url, token string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.Do(request)
	must(t, err)
	return response
}

// download returns the body of an answer that must be 200.
func download(t *testing.T, c *http.Client, url, token string) []byte {
	t.Helper()
	status, body := get(t, c, url, token)
	if status != http.StatusOK {
		t.Fatalf("GET %s: %d %.400s", url, status, body)
	}
	return body
}

func decode[T any, Text string | []byte](t *testing.T, text Text) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.400s", err, text)
	}
	return value
}

func wantSameJSON(t *testing.T, got, want []byte) {
	t.Helper()
	if !reflect.DeepEqual(decode[any](t, got), decode[any](t, want)) {
		t.Fatalf("got %.600s\nwant %.600s", got, want)
	}
}

// wantFound checks the ids in a registry's answer, which is also what find --json prints.
func wantFound[Text string | []byte](t *testing.T, answer Text, want ...string) {
	t.Helper()
	var got []string
	for _, s := range decode[ssp.Page](t, answer).Skills {
		got = append(got, s.ID)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("found %d skills %.400s, want %d %.400s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// skillOf names a skill well enough for a client to fetch its descriptor.
func skillOf(publisher *testproc.Node, id string) node.Skill {
	return node.Skill{Entry: skill.Entry{ID: id}, Publisher: node.Publisher{PeerID: publisher.PeerID}}
}

// serves returns an error unless n hands out the public API that publisher has under id.
func serves(t *testing.T, n, publisher *testproc.Node, id string) error {
	t.Helper()
	got, err := n.Client("").Descriptor(t.Context(), skillOf(publisher, id))
	if err != nil {
		return fmt.Errorf("%s cannot fetch %s: %w", n.PeerID, id, err)
	}
	wantSameJSON(t, got, publicAPI(id).JSON())
	return nil
}

// filesHolding returns the files under dir that contain text.
func filesHolding(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && bytes.Contains(readFile(t, path), []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
