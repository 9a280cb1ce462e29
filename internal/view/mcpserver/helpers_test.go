package mcpserver_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

// listed and answer spell out the tools' members, so that renaming one fails a test.
type listed struct {
	ID          string `json:"id"`
	Description string `json:"description"`
	Replicas    int    `json:"replicas"`
	Native      string `json:"native"`
	HostOnly    bool   `json:"host_only"`
	Publisher   struct {
		PeerID         string `json:"peer_id"`
		Verified       bool   `json:"verified"`
		VerifiedOrigin string `json:"verified_origin"`
		OwnsID         bool   `json:"owns_id"`
	} `json:"publisher"`
}

type answer struct {
	Notice   string `json:"notice"`
	Complete bool   `json:"complete"`

	Skills []listed `json:"skills"`
	Total  int      `json:"total"`
	More   bool     `json:"more"`

	Skill         listed         `json:"skill"`
	Descriptor    jsontext.Value `json:"descriptor"`
	Native        jsontext.Value `json:"native"`
	DescriptorURL string         `json:"descriptor_url"`
	Abridged      bool           `json:"abridged"`
	File          struct {
		Text       string `json:"text"`
		Binary     bool   `json:"binary"`
		NextOffset int    `json:"next_offset"`
	} `json:"file"`

	size int
}

type args = map[string]any

func bridge(t *testing.T, n *node.Node) string {
	t.Helper()
	server := httptest.NewServer(httpbridge.New(n, httpbridge.Options{}))
	t.Cleanup(server.Close)
	return server.URL
}

// verifiable starts a node that can prove it is localhost, and so owns the ids under "localhost.".
func verifiable(t *testing.T, join *node.Node) *node.Node {
	t.Helper()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	n := testnet.Start(t, node.Config{PublicURL: strings.Replace(server.URL, "127.0.0.1", "localhost", 1)}, join)
	mux.Handle("/", httpbridge.New(n, httpbridge.Options{}))
	return n
}

// agent is an anonymous MCP client of one node's bridge.
type agent struct {
	t       *testing.T
	session *mcp.ClientSession
}

func connect(t *testing.T, n *node.Node) agent {
	t.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: bridge(t, n) + "/mcp"}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return agent{t, session}
}

func (a agent) text(tool string, arguments args, wantError bool) string {
	a.t.Helper()
	result, err := a.session.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		a.t.Fatal(err)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != wantError {
		a.t.Fatalf("%s %v: isError is %v: %.500s", tool, arguments, result.IsError, text)
	}
	return text
}

func (a agent) call(tool string, arguments args) answer {
	a.t.Helper()
	text := a.text(tool, arguments, false)
	got := answer{size: len(text)}
	if err := json.Unmarshal([]byte(text), &got); err != nil {
		a.t.Fatal(err)
	}
	return got
}

func (a agent) refusal(tool string, arguments args) string {
	a.t.Helper()
	return a.text(tool, arguments, true)
}

func mentions(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%.600q does not mention %q", text, want)
		}
	}
}
