package mcpserver_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/testnet"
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
		t.Skip("needs Node.js on PATH")
	}
	if _, err := os.Stat(filepath.Join(clientDir, "node_modules")); err != nil {
		t.Skipf("needs `npm ci` in internal/mcpserver/%s", clientDir)
	}
	binary := filepath.Join(t.TempDir(), "skillnode.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/skillnode").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	near := testnet.Start(t, node.Config{})
	far := testnet.Start(t, node.Config{}, near)
	remote := testnet.Descriptor("org.test.translate-v1", skill.API, skill.Public)
	testnet.Publish(t, far, remote, testnet.Descriptor("org.test.weather-v1", skill.API, skill.Public))
	testnet.Publish(t, near, testnet.Descriptor("org.test.payroll-v1", skill.Knowledge, skill.Private))
	testnet.AwaitAll(t, []*node.Node{near}, remote.ID, "org.test.weather-v1")
	token, err := near.AddToken("agent", "")
	if err != nil {
		t.Fatal(err)
	}
	url := bridge(t, near)

	const calls = `[
		{"name": "find_skills", "arguments": {"query": "translate", "type": "api", "limit": 5}},
		{"name": "get_skill", "arguments": {"id": "org.test.translate-v1"}},
		{"name": "find_skills", "arguments": {"query": "payroll"}},
		{"name": "get_skill", "arguments": {"id": "org.test.payroll-v1"}}]`
	for _, transport := range [][]string{{"http", url + "/mcp"}, {"stdio", binary, "mcp", "--bridge", url}} {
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

func runClient(t *testing.T, transport []string, token, calls string) (got transcript) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "node", append([]string{filepath.Join(clientDir, "client.js")}, transport...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SKILLNODE_") })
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
