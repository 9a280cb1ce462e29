//go:build servers && netns && linux

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// conformanceServer has the tools that the scenarios of MCP's conformance suite call.
const conformanceServer = "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"

// The scenarios that must pass, both directly and through the nodes. All others are compared too.
var (
	toolScenarios = []string{
		"tools-list", "json-schema-2020-12", "tools-call-simple-text", "tools-call-image", "tools-call-audio",
		"tools-call-embedded-resource", "tools-call-mixed-content", "tools-call-error", "tools-call-with-progress",
	}
	inputScenarios = []string{
		"input-required-result-basic-elicitation", "input-required-result-basic-sampling", "input-required-result-basic-list-roots",
		"input-required-result-request-state", "input-required-result-multiple-input-requests", "input-required-result-multi-round",
		"input-required-result-missing-input-response", "input-required-result-result-type", "input-required-result-unsupported-methods",
		"input-required-result-tampered-state", "input-required-result-capability-check", "input-required-result-ignore-extra-params",
		"input-required-result-validate-input",
	}
	headerScenarios = []string{"http-header-validation", "http-custom-header-server-validation"}
)

// notCarried has what passes directly and not through the nodes, by reason: a whole scenario, or scenario/check.
var notCarried = map[string][]string{
	"resources are not served": {
		"resources-list", "resources-read-text", "resources-read-binary", "resources-templates-read", "resources-subscribe",
		"resources-unsubscribe", "sep-2164-resource-not-found", "caching/sep-2549-resources-list-caching-hints",
		"caching/sep-2549-resources-templates-list-caching-hints", "caching/sep-2549-resources-read-caching-hints",
	},
	"prompts are not served, nor is the completion of their arguments": {
		"prompts-list", "prompts-get-simple", "prompts-get-with-args", "prompts-get-embedded-resource", "prompts-get-with-image",
		"completion-complete", "input-required-result-non-tool-request", "caching/sep-2549-prompts-list-caching-hints",
		"server-stateless/sep-2575-server-sends-prompts-list-changed-on-subscription",
	},
	"a server's log is not passed on": {"tools-call-with-logging"},
	"a server's requests of 2025-11-25 do not say which call they are for": {
		"tools-call-sampling", "tools-call-elicitation", "elicitation-sep1034-defaults", "elicitation-sep1330-enums",
	},
	"the bridge stores no session, so it answers DELETE with 405, and the suite skips the check": {
		"server-session-lifecycle/server-session-delete-accepted", "server-session-lifecycle/server-session-terminated-returns-404",
	},
	"the bridge gives a quick answer as JSON, so the suite has no event stream to check": {
		"server-sse-multiple-streams/server-sse-streams-functional", "server-sse-polling/server-sse-retry-field",
	},
	// TestRealConformanceServersNewToolIsAnnounced has a real change.
	"the suite adds a tool that it has added before, and a node announces only a list that differs": {
		"server-stateless/sep-2575-server-sends-tools-list-changed-on-subscription",
	},
}

// schemaCheck says that every message was well formed, so it passes in a scenario that was refused or did nothing.
const schemaCheck = "wire-schema-valid"

// whyNotCarried returns the reason that a check need not pass through the nodes, or nothing if it must.
func whyNotCarried(scenario, check string) string {
	for reason, names := range notCarried {
		if check != schemaCheck && (slices.Contains(names, scenario) || slices.Contains(names, scenario+"/"+check)) {
			return reason
		}
	}
	return ""
}

func TestRealConformanceIsTheSameThroughTwoNodes(t *testing.T) {
	t.Parallel()
	suite, server := installed(t, "clients/node_modules/.bin/conformance"), buildConformanceServer(t)
	for name, test := range map[string]struct {
		revision  string
		stateless bool // whether the server speaks 2026-07-28 too, which the publisher then uses
		required  []string
		checks    int // that the pinned suite passes both ways, without schemaCheck
	}{
		"2025-11-25":                  {revision: "2025-11-25", required: toolScenarios, checks: 24},
		"2025-11-25 of a 2026 server": {revision: "2025-11-25", stateless: true, required: toolScenarios, checks: 21},
		"2026-07-28": {
			revision: "2026-07-28", stateless: true, required: slices.Concat(toolScenarios, inputScenarios, headerScenarios), checks: 97,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lan := newLink(t)
			hostA, hostB := lan.add(privateIP(2)), lan.add(privateIP(3))
			// Each run has its own server, since a scenario changes the list of tools.
			first := startConformanceServer(hostA, server, "127.0.0.1:3001", test.stateless)
			second := startConformanceServer(hostA, server, "127.0.0.1:3002", test.stateless)
			direct := runConformance(t, hostA.stock(suite), first, test.revision)
			through := runConformance(t, hostB.stock(suite), offerThroughTwoNodes(hostA, hostB, second), test.revision)

			for _, name := range test.required {
				if !direct[name].passed() || !through[name].passed() {
					t.Errorf("%s must pass, and gives\ndirectly: %+v\nthrough the nodes: %+v", name, direct[name], through[name])
				}
			}
			if same := compareConformance(t, direct, through); same < test.checks {
				t.Errorf("%d checks pass both ways, want %d", same, test.checks)
			}
		})
	}
}

// compareConformance fails the test for each check that does worse through the nodes, unless it is in notCarried.
// It returns how many pass both ways, without schemaCheck.
func compareConformance(t *testing.T, direct, through map[string]scenarioChecks) (same int) {
	t.Helper()
	whole := 0
	for _, name := range slices.Sorted(maps.Keys(direct)) {
		before, after := direct[name].count(checkPassed), through[name].count(checkPassed)
		for id, passes := range before {
			switch reason := whyNotCarried(name, id); {
			case reason != "":
				t.Logf("left out: %s/%s, since %s", name, id, reason)
			case after[id] < passes:
				t.Errorf("%s/%s passes only directly; through the nodes: %+v", name, id, through[name])
			case id != schemaCheck:
				same += passes
			}
		}
		for id, failures := range through[name].count(checkFailed) {
			if failures > direct[name].count(checkFailed)[id] && whyNotCarried(name, id) == "" {
				t.Errorf("%s/%s fails only through the nodes: %+v", name, id, through[name])
			}
		}
		if direct[name].passed() && through[name].passed() {
			whole++
		}
	}
	t.Logf("%d of %d scenarios pass whole both ways, and %d checks in all", whole, len(direct), same)
	return same
}

func TestRealConformanceServersNewToolIsAnnounced(t *testing.T) {
	t.Parallel()
	lan := newLink(t)
	hostA, hostB := lan.add(privateIP(2)), lan.add(privateIP(3))
	endpoint := offerThroughTwoNodes(hostA, hostB, startConformanceServer(hostA, buildConformanceServer(t), "127.0.0.1:3001", true))
	var announced, subscribed atomic.Bool
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { announced.Store(true) },
	})
	client.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method == "notifications/subscriptions/acknowledged" {
				subscribed.Store(true)
			}
			return next(ctx, method, req)
		}
	})
	web := &http.Client{Transport: &http.Transport{DialContext: hostB.dial}}
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: web}, nil)
	must(t, err)
	defer session.Close()
	testkit.WantEqual(t, "the revision", session.InitializeResult().ProtocolVersion, "2026-07-28")
	testkit.Eventually(t, func() error {
		if !subscribed.Load() {
			return errors.New("the client has not subscribed, which it does only after Connect returns")
		}
		return nil
	})

	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "test_trigger_tool_change"})
	must(t, err)
	testkit.Eventually(t, func() error {
		if !announced.Load() {
			return errors.New("the client has heard of no change")
		}
		return nil
	})
	list, err := session.ListTools(t.Context(), nil)
	must(t, err)
	if !slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == "__transient_tool_for_list_changed" }) {
		t.Errorf("the new tool is not among the %d that are listed", len(list.Tools))
	}
}

func buildConformanceServer(t *testing.T) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "everything")
	if output, err := exec.Command("go", "build", "-o", path, conformanceServer).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

// startConformanceServer returns the server's URL once it listens.
func startConformanceServer(h *host, path, address string, stateless bool) string {
	h.t.Helper()
	h.stock(path).Start(h.t, "-http", address, fmt.Sprint("-stateless=", stateless))
	testkit.Eventually(h.t, func() error {
		conn, err := h.dial(h.t.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return "http://" + address + "/mcp"
}

// offerThroughTwoNodes has a node on hostA offer the server, and returns a URL on hostB that serves it as a plain MCP server.
func offerThroughTwoNodes(hostA, hostB *host, server string) string {
	t := hostA.t
	configuration := writeFile(t, t.TempDir(), "mcp.json", fmt.Appendf(nil, `{"mcpServers": {"everything": {"url": %q}}}`, server))
	a := hostA.serve("--follow", configuration, "--allow-calls")
	b := hostB.serve("--join", a.Run("invite", "laptop"))
	awaitOffered(t, a, b, 1)

	// The suite cannot send a token, so a proxy adds one. The suite's other headers pass, and so does Host.
	token := b.Run("token", "add", "suite", "--call")
	bridge, err := url.Parse(b.Bridge)
	must(t, err)
	proxy := &http.Server{Handler: &httputil.ReverseProxy{
		Transport: b.HTTP().Transport, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(bridge)
			r.Out.Host = r.In.Host
			r.Out.Header.Set("Authorization", "Bearer "+token)
			// net/http closes a request's body once the answer begins. If the proxy has yet to see its end, it then cuts the answer off.
			body, _ := io.ReadAll(r.In.Body) // one that is cut short fails by its length
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		},
	}}
	var listener net.Listener
	must(t, hostB.inside(func() (err error) {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}))
	go func() { _ = proxy.Serve(listener) }() // until Close
	t.Cleanup(func() { must(t, proxy.Close()) })
	return fmt.Sprintf("http://%s/peers/%s/mcp/everything", listener.Addr(), a.PeerID)
}

// scenarioChecks is what the suite found in one scenario. Several checks may have one id.
type scenarioChecks []struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Error  string `json:"errorMessage"`
}

const (
	checkPassed = "SUCCESS"
	checkWarned = "WARNING"
	checkFailed = "FAILURE"
)

// count returns how many checks of each id have the status.
func (s scenarioChecks) count(status string) map[string]int {
	counts := map[string]int{}
	for _, check := range s {
		if check.Status == status {
			counts[check.ID]++
		}
	}
	return counts
}

// passed reports whether the scenario proved something, with no failure or warning.
func (s scenarioChecks) passed() bool {
	proved := s.count(checkPassed)
	delete(proved, schemaCheck)
	return len(proved) > 0 && len(s.count(checkFailed)) == 0 && len(s.count(checkWarned)) == 0
}

// resultFolder is how the suite names the folder of a scenario's results.
var resultFolder = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT.*`)

// runConformance returns the checks of each scenario that the suite has for a revision.
func runConformance(t *testing.T, suite testproc.Program, endpoint, revision string) map[string]scenarioChecks {
	t.Helper()
	out := t.TempDir()
	// Its status says only whether any scenario failed.
	result := suite.Try(t, "server", "--url", endpoint, "--requirements", revision, "--output-dir", out)
	scenarios := map[string]scenarioChecks{}
	folders, err := os.ReadDir(out)
	must(t, err)
	for _, folder := range folders {
		name := resultFolder.ReplaceAllString(folder.Name(), "$1")
		scenarios[name] = decode[scenarioChecks](t, readFile(t, filepath.Join(out, folder.Name(), "checks.json")))
	}
	if len(scenarios) == 0 {
		t.Fatalf("the suite ran nothing: %.2000s", result.Stdout+result.Stderr)
	}
	return scenarios
}
