package mcpserver_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const clientDir = "testdata/client"

// transcript is what client.js prints.
type transcript struct {
	Tools []struct {
		Name         string         `json:"name"`
		OutputSchema jsontext.Value `json:"outputSchema"`
		Annotations  struct {
			ReadOnly bool `json:"readOnlyHint"`
		} `json:"annotations"`
	} `json:"tools"`
	Results []struct {
		Answer  answer `json:"structuredContent"`
		IsError bool   `json:"isError"`
	} `json:"results"`
}

func TestTheOfficialTypeScriptClient(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		testkit.Missing(t, "needs Node.js on PATH")
	}
	if _, err := os.Stat(filepath.Join(clientDir, "node_modules")); err != nil {
		testkit.Missing(t, "needs `npm ci` in internal/view/mcpserver/%s", clientDir)
	}
	binary := filepath.Join(t.TempDir(), "skillnode.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../../cmd/skillnode").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	far := testnet.Start(t, node.Config{})
	remote := testnet.Descriptor("org.test.translate-v1", skill.API, skill.Public)
	testnet.Publish(t, far, remote, testnet.Descriptor("org.test.weather-v1", skill.API, skill.Public))
	data := filepath.Join(t.TempDir(), "data")
	url, token := serveProcess(t, binary, data, far, testnet.Descriptor("org.test.payroll-v1", skill.Knowledge, skill.Private))

	const calls = `[
		{"name": "find_skills", "arguments": {"query": "translate", "type": "api", "limit": 5}},
		{"name": "get_skill", "arguments": {"id": "org.test.translate-v1"}},
		{"name": "find_skills", "arguments": {"query": "payroll"}},
		{"name": "get_skill", "arguments": {"id": "org.test.payroll-v1"}}]`
	// With --data the command could read the owner's token, and must not use it.
	for _, transport := range [][]string{{"http", url + "/mcp"}, {"stdio", binary, "mcp", "--data", data}} {
		for name, token := range map[string]string{"anonymous": "", "with a token": token} {
			t.Run(transport[0]+" "+name, func(t *testing.T) {
				got := runClient(t, transport, token, calls)
				var tools []string
				for _, tool := range got.Tools {
					if tool.Annotations.ReadOnly && tool.OutputSchema != nil {
						tools = append(tools, tool.Name)
					}
				}
				if !slices.Equal(tools, []string{"find_skills", "get_skill"}) {
					t.Errorf("the read-only tools with output schemas are %v", tools)
				}
				if found := got.Results[0].Answer.Skills; len(found) != 1 || found[0].ID != remote.ID || found[0].Publisher.PeerID != far.PeerID() {
					t.Errorf("found %+v, want the other node's %s", found, remote.ID)
				}
				if read, want := canonical(t, got.Results[1].Answer.Descriptor), canonical(t, remote.JSON()); read != want {
					t.Errorf("read %s, want %s", read, want)
				}
				private, read := got.Results[2].Answer.Total == 1, !got.Results[3].IsError
				if want := token != ""; private != want || read != want {
					t.Errorf("the private skill: found %v, read %v; want %v", private, read, want)
				}
			})
		}
	}
}

// serveProcess runs a node that publishes own and has synced with peer. It returns its bridge and a reader's token.
func serveProcess(t *testing.T, binary, data string, peer *node.Node, own *skill.Descriptor) (url, token string) {
	t.Helper()
	skills := t.TempDir()
	if err := os.WriteFile(filepath.Join(skills, "own.json"), own.JSON(), 0o600); err != nil {
		t.Fatal(err)
	}
	serve := command(t, binary, "serve", "--json", "--data", data, "--skills", skills,
		"--http", "127.0.0.1:0", "--listen", testnet.Loopback, "--peer", peer.Addrs()[0])
	serve.Stderr = t.Output()
	stdout, err := serve.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = serve.Wait() }) // the test's end kills it
	var banner struct {
		Bridge string `json:"bridge"`
	}
	if err := json.UnmarshalDecode(jsontext.NewDecoder(stdout), &banner); err != nil {
		t.Fatal(err)
	}
	c, err := client.New(banner.Bridge, "")
	if err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, func() error {
		found, err := c.Find(t.Context(), node.Query{Publisher: peer.PeerID()})
		if err == nil && found.Total == 0 {
			err = errors.New("the peer's skills have not arrived")
		}
		return err
	})
	printed, err := command(t, binary, "token", "add", "agent", "--data", data).Output()
	if err != nil {
		t.Fatal(err)
	}
	return banner.Bridge, strings.TrimSpace(string(printed))
}

// command leaves out the developer's own skillnode settings.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SKILLNODE_") })
	return cmd
}

func runClient(t *testing.T, transport []string, token, calls string) (got transcript) {
	t.Helper()
	cmd := command(t, "node", append([]string{filepath.Join(clientDir, "client.js")}, transport...)...)
	if token != "" {
		cmd.Env = append(cmd.Env, "SKILLNODE_TOKEN="+token)
	}
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(calls), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	if err := json.Unmarshal(out, &got); err != nil {
		t.Fatal(err)
	}
	return got
}

func canonical(t *testing.T, value jsontext.Value) string {
	t.Helper()
	if err := value.Canonicalize(); err != nil {
		t.Fatal(err)
	}
	return string(value)
}
