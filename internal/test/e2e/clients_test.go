//go:build servers && netns && linux

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

// registryModule has the schema that the official registry holds a server.json to.
const registryModule = "github.com/modelcontextprotocol/registry@v1.8.0"

// workstation is a member of a closed network that publishes nothing, and a user's folders on its host.
type workstation struct {
	*testproc.Node
	t             *testing.T
	host          *host
	publisher     *testproc.Node
	home, project string
}

// newWorkstation starts a publisher with those arguments, on another host.
func newWorkstation(t *testing.T, args ...string) workstation {
	lan, key := newLink(t), newNetworkKey(t)
	there, here := lan.add(privateIP(2)), lan.add(privateIP(3))
	publisher := there.serve(append(args, "--network-key", key)...)
	return workstation{here.serve("--network-key", key, "--peer", there.addrOf(publisher)), t, here, publisher, t.TempDir(), t.TempDir()}
}

// run runs a program of testdata in the project's folder, with telemetry off.
func (w workstation) run(program string, args ...string) string {
	w.t.Helper()
	path := filepath.Join(testkit.Root(), "internal", "test", "e2e", "testdata", program)
	if _, err := os.Stat(path); err != nil {
		testkit.Missing(w.t, "needs the clients that .ci/run installs: %v", err)
	}
	return testproc.Program{
		Path: path, Wrapper: []string{"ip", "netns", "exec", w.host.name, "env", "--chdir", w.project},
		Env: []string{"HOME=" + w.home, "DISABLE_TELEMETRY=1", "DO_NOT_TRACK=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "NO_PROXY=*", "no_proxy=*"},
	}.Run(w.t, args...)
}

// awaitAll waits until the workstation lists all that the publisher does, which is at least so many skills.
func (w workstation) awaitAll(least int) {
	w.t.Helper()
	testkit.Eventually(w.t, func() error {
		found, err := w.publisher.Client("").Find(w.t.Context(), node.Query{})
		must(w.t, err)
		if found.Len() < least {
			return fmt.Errorf("the publisher has %d skills", found.Len())
		}
		var ids []string
		for s := range found.All() {
			ids = append(ids, s.ID)
		}
		return w.Lists(node.Query{}, ids...)
	})
}

func TestRealClientsInstallAgentSkills(t *testing.T) {
	folder := t.TempDir()
	write := func(path, name, description, body string) string {
		text := fmt.Sprintf("---\nname: %s\ndescription: %s\n---\n%s\n", name, description, body)
		writeFile(t, folder, path, []byte(text))
		return text
	}
	want := map[string]string{
		"notes/SKILL.md":     write("notes/SKILL.md", "notes", "Writes release notes.", "First edition."),
		"pdf-tools/SKILL.md": write("pdf/skill.md", "PDF Tools", "Has an odd name.", ""),
		"wordy/SKILL.md":     write("wordy/SKILL.md", "wordy", strings.Repeat("Says a lot 😀. ", 200), ""),
	}
	for _, path := range []string{"notes/scripts/run.sh", "notes/" + strings.Repeat("deeper/", 40) + "翻訳 a.bin"} {
		want[path] = "\x00\xff" + path
		writeFile(t, folder, path, []byte(want[path]))
	}
	w := newWorkstation(t, "--follow", folder)
	w.awaitAll(3)
	wantInstalled := func() {
		t.Helper()
		for path, text := range want {
			if got := string(readFile(t, filepath.Join(w.project, ".agents", "skills", path))); got != text {
				t.Errorf("%s holds %.200q, want %.200q", path, got, text)
			}
		}
	}
	// OpenCode has a project of its own, or it would find what skills has installed.
	editor := w
	editor.project = t.TempDir()
	writeFile(t, editor.project, "opencode.json", fmt.Appendf(nil, `{"skills": {"urls": ["%s/fleet/.well-known/skills/"]}}`, w.Bridge))
	skills, opencode := "clients/node_modules/.bin/skills", "clients/node_modules/opencode-linux-"+strings.Replace(runtime.GOARCH, "amd64", "x64", 1)+"/bin/opencode"

	w.run(skills, "add", w.Bridge+"/fleet", "--skill", "*", "--agent", "codex", "--yes")
	wantInstalled()
	wantMention(t, editor.run(opencode, "debug", "skill"), "First edition.", "Has an odd name.", "Says a lot")

	want["notes/SKILL.md"] = write("notes/SKILL.md", "notes", "Writes release notes.", "Second edition.")
	testkit.Eventually(t, func() error {
		if _, text := get(t, w.HTTP(), w.Bridge+"/fleet/.well-known/skills/notes/SKILL.md", ""); string(text) != want["notes/SKILL.md"] {
			return fmt.Errorf("the workstation has %s", text)
		}
		return nil
	})
	w.run(skills, "update", "--project", "--yes")
	wantInstalled()
	wantMention(t, editor.run(opencode, "debug", "skill"), "Second edition.")
}

func TestRealClientsFindAServerAndAnAgent(t *testing.T) {
	w := newWorkstation(t)
	for id, native := range map[string]string{
		"high-tide": `{"protocol": "mcp", "tool": {"name": "high"}, "server": {"name": "com.example/tides", "remotes": [{"type": "streamable-http", "url": "https://tides.example.com/mcp"}]}}`,
		"a/reverse": `{"protocol": "a2a", "skill": "reverse", "card": {"name": "Spelling", "description": "Plays with words.", "version": "1.0.0", "skills": [{"id": "reverse"}],
			"supportedInterfaces": [{"url": "https://spelling.example.com/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]}}`,
	} {
		w.publishNative(id, native)
	}
	w.awaitAll(2)

	writeFile(t, w.home, ".config/add-mcp/config.json", fmt.Appendf(nil, `{"version": 1, "findRegistries": [{"url": "%s/fleet/v0.1/servers"}]}`, w.Bridge))
	w.run("clients/node_modules/.bin/add-mcp", "find", "tide", "--agent", "cursor", "--yes")
	wantMention(t, string(readFile(t, filepath.Join(w.project, ".cursor", "mcp.json"))), "https://tides.example.com/mcp")

	script := filepath.Join(testkit.Root(), "internal", "test", "e2e", "testdata", "clients", "card.py")
	card := w.run("servers/.venv/bin/python", script, w.Bridge+"/peers/"+w.publisher.PeerID+"/skills/a%2Freverse")
	wantMention(t, card, "Spelling https://spelling.example.com/rpc reverse")
}

func (w workstation) publishNative(id, native string) {
	w.t.Helper()
	body := fmt.Sprintf(`{"descriptor": %s, "native": %s}`, publicAPI(id).JSON(), native)
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodPut, w.publisher.Bridge+"/skills/"+url.PathEscape(id), strings.NewReader(body))
	must(w.t, err)
	request.Header.Set("X-API-Key", w.publisher.OwnerToken())
	response, err := w.publisher.HTTP().Do(request)
	must(w.t, err)
	response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		w.t.Fatalf("PUT %s: %s", id, response.Status)
	}
}

// The servers are the official registry's own, and one that breaks every rule that it can without being left out.
func TestRealClientsGetOnlyValidServers(t *testing.T) {
	module, err := exec.Command("go", "mod", "download", "-json", registryModule).Output()
	if err != nil {
		testkit.Missing(t, "needs the module %s: %v", registryModule, err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(filepath.Join(decode[map[string]any](t, module)["Dir"].(string), "internal", "validators", "schemas", "2025-12-11.json"))
	must(t, err)

	registry := writeFile(t, t.TempDir(), "registry.json", readFile(t, testkit.Shared(t, "mcp-servers/official-registry-2026-01-11.json")))
	imported := t.TempDir()
	skillnode.Run(t, "import", registry, "--out", imported)
	w := newWorkstation(t, "--skills", imported)
	w.publishNative("careless", fmt.Sprintf(`{"protocol": "mcp", "server": {"name": "test/careless", "title": %[1]q, "description": %[1]q, "websiteUrl": "none",
		"repository": {"id": "1"}, "icons": [{"src": "https://a.test/i", "theme": "grey"}], "remotes": [{"type": "ws", "url": "https://a.test"}, {"type": "sse"}],
		"packages": [{"identifier": "a"}, {"registryType": "npm", "identifier": "b", "version": "latest", "transport": {"type": "stdio"},
			"environmentVariables": [{"name": "A", "format": "colour"}]}]}}`, strings.Repeat("é", 101)))
	w.awaitAll(2)

	names := map[string]bool{}
	for cursor, more := "", true; more; more = cursor != "" {
		page := decode[struct {
			Servers []struct {
				Server jsontext.Value `json:"server"`
			} `json:"servers"`
			Metadata map[string]any `json:"metadata"`
		}](t, download(t, w.HTTP(), w.Bridge+"/fleet/v0.1/servers?limit=100&cursor="+cursor, ""))
		for _, item := range page.Servers {
			server, err := jsonschema.UnmarshalJSON(bytes.NewReader(item.Server))
			must(t, err)
			must(t, schema.Validate(server))
			names[server.(map[string]any)["name"].(string)] = true
		}
		cursor, _ = page.Metadata["nextCursor"].(string)
	}
	found, err := w.Client("").Find(t.Context(), node.Query{})
	must(t, err)
	reachable := 0
	for s := range found.All() {
		if s.Native != "" && !s.HostOnly {
			reachable++
		}
	}
	if len(names) != reachable || reachable < 100 {
		t.Errorf("the registry has %d of %d servers", len(names), reachable)
	}
}
