package mcpserver_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/view/mcpserver"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// oddResult has what a client library would round, drop or refuse.
const oddResult = `{"content":[{"type":"hologram","data":"\u00e9"}], "structuredContent":{"n":9007199254740993,"x":1.50},` +
	`"_meta":{"a":1e400},"novel":[],"isError":true}`

const oddError = `{"message":"no such berth","code":-32602,"data":{"n":9007199254740993}}`

// team is a member that offers the server "dock", and the bridge of another, with a token that may call.
type team struct {
	host, near   *node.Node
	tools        *testnet.Tools
	url, token   string
	begun, ended atomic.Int64 // calls of dock.wait
}

func dockTool(name string, effect call.Effect) *source.Skill {
	s := testnet.Tool("dock."+name, skill.Public, effect, call.Everyone)
	s.Native = fmt.Appendf(nil, `{"protocol":"mcp","server":{"name":"test/dock"},"tool":%s}`, dockDefinition(name))
	return s
}

func dockDefinition(name string) string {
	return fmt.Sprintf(`{"name":"Dock_%s","inputSchema":{"type":"object","maximum":12345678901234567890},"novel":1.50}`, name)
}

func dockTools() (tools []*source.Skill) {
	for _, name := range []string{"odd", "broken", "wait", "ask", "large"} {
		tools = append(tools, dockTool(name, ""))
	}
	return append(tools, dockTool("size", call.ReadOnly))
}

func newTeam(t *testing.T) *team {
	tm := &team{tools: &testnet.Tools{}}
	tm.tools.Run = tm.run
	tm.tools.Set(dockTools()...)
	tm.near = testnet.Start(t, node.Config{DataDir: t.TempDir()})
	tm.host = tm.join(t, node.Invitation{Name: "harbour"})
	tm.url = bridge(t, tm.near)
	var err error
	tm.token, err = tm.near.IssueToken(node.TokenTerms{Name: "agent", Call: true})
	testkit.Must(t, err)
	return tm
}

// join adds a member that offers the tools too.
func (tm *team) join(t *testing.T, in node.Invitation) *node.Node {
	return tm.joinWith(t, testnet.Invite(t, tm.near, in))
}

func (tm *team) joinWith(t *testing.T, ticket string) *node.Node {
	n := testnet.Start(t, node.Config{DataDir: t.TempDir(), Join: ticket, Sources: []source.Source{tm.tools}})
	testkit.Eventually(t, func() error {
		_, err := tm.near.Call(t.Context(), node.Ref{ID: "dock.size", Publisher: n.PeerID()}, call.Request{})
		return err
	})
	return n
}

func (tm *team) run(ctx context.Context, id, _ string, req call.Request) ([]byte, error) {
	switch id {
	case "dock.odd":
		return []byte(oddResult), nil
	case "dock.broken":
		return nil, &call.Error{Reason: call.ServerError, Outcome: call.Ran, Message: "no such berth", RPC: []byte(oddError)}
	case "dock.wait":
		tm.begun.Add(1)
		defer tm.ended.Add(1)
		if req.OnProgress != nil {
			req.OnProgress(call.Progress{Progress: 1, Total: 2, Message: "half"})
		}
		<-ctx.Done()
		return nil, ctx.Err()
	case "dock.ask":
		if req.InputResponses == nil {
			return []byte(`{"resultType":"input_required","requestState":"asked","inputRequests":{"berth":{"method":"elicitation/create",` +
				`"params":{"mode":"form","message":"Which berth?","requestedSchema":{"type":"object"}}}}}`), nil
		}
		return textResult(req.RequestState + " " + string(req.InputResponses) + string(req.Capabilities)), nil
	case "dock.large":
		return textResult(strings.Repeat("x", call.MaxResult-len(textResult("")))), nil
	}
	return textResult(fmt.Sprint(len(req.Arguments))), nil
}

func textResult(text string) []byte {
	quoted, _ := json.Marshal(text)
	return fmt.Appendf(nil, "{\n\"content\":[{\"type\":\"text\",\"text\":%s}]\r\n}", quoted)
}

func (tm *team) awaitWaits(t *testing.T, begun, ended int64) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if tm.begun.Load() != begun || tm.ended.Load() != ended {
			return fmt.Errorf("%d calls have begun and %d ended, want %d and %d", tm.begun.Load(), tm.ended.Load(), begun, ended)
		}
		return nil
	})
}

// A way is a transport, and the tools that it serves.
type way struct{ stdio, offered bool }

var ways = []way{{}, {stdio: true}, {offered: true}, {stdio: true, offered: true}}

func (w way) path() string {
	if w.offered {
		return "/peers/harbour/mcp/dock"
	}
	return "/mcp"
}

func (w way) params(tool string, arguments args) *mcp.CallToolParams {
	if w.offered {
		return &mcp.CallToolParams{Name: "Dock_" + tool, Arguments: arguments}
	}
	return &mcp.CallToolParams{Name: "call_skill", Arguments: args{"id": "dock." + tool, "arguments": arguments}}
}

// pipes serves standard input and output as the command does, through a client of the bridge.
func (tm *team) pipes(t *testing.T, w way) (io.WriteCloser, io.ReadCloser) {
	c, err := client.New(tm.url, tm.token)
	testkit.Must(t, err)
	tools := mcpserver.Network(c, nil)
	if w.offered {
		tools = mcpserver.Offered(c, mcpserver.NewUpstream("", "dock"))
	}
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := mcpserver.New("test").ServeStdio(context.Background(), tools, serverIn, serverOut); err != nil {
			t.Error(err)
		}
		serverOut.Close()
	})
	t.Cleanup(func() {
		in.Close()
		out.Close()
		serving.Wait()
	})
	return in, out
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func (tm *team) connect(t *testing.T, w way, version string, opts *mcp.ClientOptions) *mcp.ClientSession {
	withToken := &http.Client{Transport: bearer(tm.token)}
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: tm.url + w.path(), HTTPClient: withToken}
	if w.stdio {
		in, out := tm.pipes(t, w)
		transport = &mcp.IOTransport{Reader: out, Writer: in}
	}
	c := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, opts)
	session, err := c.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	testkit.Must(t, err)
	t.Cleanup(func() { session.Close() })
	testkit.WantEqual(t, "the version", session.InitializeResult().ProtocolVersion, version)
	return session
}

// raw sends one request of 2025, and returns the answer's bytes.
func (tm *team) raw(t *testing.T, w way, method string, params any) string {
	t.Helper()
	request, err := json.Marshal(args{"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
	testkit.Must(t, err)
	if !w.stdio {
		_, answer := post(t, tm.url+w.path(), "", tm.token, string(request))
		return answer
	}
	in, out := tm.pipes(t, w)
	fmt.Fprintf(in, "%s\n", request)
	answer, err := bufio.NewReader(out).ReadString('\n')
	testkit.Must(t, err)
	return strings.TrimSuffix(answer, "\n")
}

func (tm *team) rawCall(t *testing.T, w way, tool string, arguments args) string {
	t.Helper()
	p := w.params(tool, arguments)
	return tm.raw(t, w, "tools/call", args{"name": p.Name, "arguments": p.Arguments})
}

const older, newer = "2025-11-25", "2026-07-28"

func eachWayAndVersion(t *testing.T, test func(t *testing.T, w way, version string)) {
	for _, w := range ways {
		for _, version := range []string{older, newer} {
			t.Run(fmt.Sprintf("%+v %s", w, version), func(t *testing.T) { test(t, w, version) })
		}
	}
}

func TestResultsErrorsAndDefinitionsPassByteForByte(t *testing.T) {
	tm := newTeam(t)
	for _, w := range ways {
		testkit.WantEqual(t, "the result", tm.rawCall(t, w, "odd", nil), `{"jsonrpc":"2.0","id":7,"result":`+oddResult+"}")
		failed := tm.rawCall(t, w, "broken", nil)
		if !w.offered {
			mentions(t, failed, `"isError":true`, "no such berth; the call ran", `"outcome":"ran"`)
			continue
		}
		testkit.WantEqual(t, "the error", failed, `{"jsonrpc":"2.0","id":7,"error":`+oddError+"}")
		mentions(t, tm.raw(t, w, "tools/list", nil), dockDefinition("odd"), dockDefinition("size"))
		mentions(t, tm.rawCall(t, w, "absent", nil), `"code":-32602`, "did not run")
	}
}

func TestTheLargestArgumentsAndResultPass(t *testing.T) {
	testkit.Slow(t)
	tm := newTeam(t)
	ofSize := func(size int) args { return args{"a": strings.Repeat("x", size-len(`{"a":""}`))} }
	for _, w := range ways {
		mentions(t, tm.rawCall(t, w, "size", ofSize(call.MaxArguments)), fmt.Sprintf(`"text":"%d"`, call.MaxArguments))
		mentions(t, tm.rawCall(t, w, "size", ofSize(call.MaxArguments+1)), "4 MiB", "did not run")
		mentions(t, tm.rawCall(t, w, "size", ofSize(call.MaxArguments+1<<20)), "4 MiB", "did not run")
		testkit.WantEqual(t, "the size", len(tm.rawCall(t, w, "large", nil)), call.MaxResult+len(`{"jsonrpc":"2.0","id":7,"result":}`))
	}
}

func TestProgressAndCancellationPassThrough(t *testing.T) {
	tm := newTeam(t)
	eachWayAndVersion(t, func(t *testing.T, w way, version string) {
		ctx, cancel := context.WithCancel(t.Context())
		reports := make(chan string, 1)
		session := tm.connect(t, w, version, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
				reports <- fmt.Sprint(r.Params.ProgressToken, " ", r.Params.Progress, r.Params.Total, " ", r.Params.Message)
				cancel()
			},
		})
		before, params := tm.begun.Load(), w.params("wait", nil)
		params.SetProgressToken("mine")
		if result, err := session.CallTool(ctx, params); err == nil {
			t.Fatalf("the call ended with %+v", result.Content[0])
		}
		testkit.WantEqual(t, "the progress", <-reports, "mine 1 2 half")
		tm.awaitWaits(t, before+1, before+1)
	})
}

func TestACancellationEndsOnlyTheCallOfItsSession(t *testing.T) {
	tm := newTeam(t)
	send := func(session, body string) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, tm.url+"/mcp", strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, mcpserver.SessionHeader: {session}}
		if response, err := bearer(tm.token).RoundTrip(request); err == nil {
			response.Body.Close()
		}
	}
	const wait = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"call_skill","arguments":{"id":"dock.wait"}}}`
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	const callers = 100 // more than may search at once, or be in flight to one publisher
	tm.url, tm.token = bridge(t, tm.host), tm.host.OwnerToken()
	for i := range callers {
		go send(fmt.Sprint(i), wait)
	}
	tm.awaitWaits(t, callers, 0)
	mentions(t, tm.raw(t, way{}, "tools/call", args{"name": "find_skills"}), "dock.wait")
	send("0", cancel)
	send("", cancel)
	tm.awaitWaits(t, callers, 1)
	send("1", cancel)
	tm.awaitWaits(t, callers, 2)
}

func TestARequestForInputReachesAClientThatCanAnswer(t *testing.T) {
	tm := newTeam(t)
	eachWayAndVersion(t, func(t *testing.T, w way, version string) {
		session := tm.connect(t, w, version, &mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: args{"berth": "north"}}, nil
			},
		})
		result, err := session.CallTool(t.Context(), w.params("ask", nil))
		testkit.Must(t, err)
		testkit.WantEqual(t, "isError", result.IsError, version == older)
		if text := result.Content[0].(*mcp.TextContent).Text; version == older {
			mentions(t, text, "ask for input", newer)
		} else {
			mentions(t, text, "asked {", "north", "elicitation")
		}
	})
}

func TestAClientHearsThatAServersToolsChanged(t *testing.T) {
	testkit.Slow(t)
	tm := newTeam(t)
	var sessions []*mcp.ClientSession
	var heard sync.Map
	for _, w := range []way{{offered: true}, {offered: true, stdio: true}} {
		for _, version := range []string{older, newer} {
			session := tm.connect(t, w, version, &mcp.ClientOptions{
				ToolListChangedHandler: func(_ context.Context, r *mcp.ToolListChangedRequest) { heard.Store(r.Session, true) },
			})
			_, err := session.CallTool(t.Context(), w.params("size", nil))
			testkit.Must(t, err)
			sessions = append(sessions, session)
		}
	}
	reworded := dockTool("size", "")
	reworded.Native = []byte(strings.Replace(string(reworded.Native), "1.50", "2", 1))
	tm.tools.Set(reworded)
	for i, session := range sessions {
		testkit.Eventually(t, func() error {
			if _, ok := heard.Load(session); !ok {
				return fmt.Errorf("client %d has heard nothing", i)
			}
			return nil
		})
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "Dock_size"}) // with the list from before
		testkit.Must(t, err)
		testkit.WantEqual(t, "isError", result.IsError, false)
		listed, err := session.ListTools(t.Context(), nil)
		testkit.Must(t, err)
		testkit.WantEqual(t, "the number of tools", len(listed.Tools), 1)
	}
}

func TestTheCallToolsAreListedOnlyToWhoMayCall(t *testing.T) {
	tm := newTeam(t)
	reader, err := tm.near.AddToken("reader", "")
	testkit.Must(t, err)
	listed, err := tm.connect(t, way{}, newer, nil).ListTools(t.Context(), nil)
	testkit.Must(t, err)
	readOnly := map[string]bool{}
	for _, tool := range listed.Tools {
		readOnly[tool.Name] = tool.Annotations.ReadOnlyHint
	}
	testkit.WantEqual(t, "the tools", fmt.Sprint(readOnly), "map[call_read_only_skill:true call_skill:false find_skills:true get_skill:true]")
	testkit.WantEqual(t, "the scope", listed.CacheScope, "private")
	for _, w := range []way{{}, {stdio: true}} {
		callWith := func(tool string, arguments args) string {
			return tm.raw(t, w, "tools/call", args{"name": tool, "arguments": arguments})
		}
		tm.token = tm.near.OwnerToken()
		mentions(t, callWith("call_read_only_skill", args{"id": "dock.size", "arguments": nil, "pin": nil}), `"text":"0"`)
		mentions(t, callWith("call_read_only_skill", args{"id": "dock.wait"}), "read-only; the call did not run")
		mentions(t, callWith("call_skill", args{"id": "dock.wait", "pin": "00"}), "pinned", "did not run")
		mentions(t, callWith("call_skill", args{"id": "dock.wait", "args": args{}}), `no argument \"args\"`, "did not run")
		for _, tm.token = range []string{"", reader} {
			if list := tm.raw(t, w, "tools/list", nil); strings.Contains(list, `"name":"call_`) || !strings.Contains(list, "find_skills") {
				t.Errorf("one who may not call got %s", list)
			}
			mentions(t, callWith("call_skill", args{"id": "dock.wait"}), "--call`; the call did not run")
		}
	}
	testkit.WantEqual(t, "the calls that ran", tm.begun.Load(), 0)
}

func TestAServerOfSeveralHostsIsNotGuessed(t *testing.T) {
	tm := newTeam(t)
	tm.join(t, node.Invitation{Name: "quay"})
	mentions(t, tm.raw(t, way{stdio: true, offered: true}, "tools/list", nil), "harbour, quay")
	mentions(t, tm.rawCall(t, way{}, "size", nil), "harbour, quay", "did not run")
	mentions(t, tm.rawCall(t, way{offered: true}, "size", nil), `"text":"2"`)
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	url := bridge(t, testnet.Start(t, node.Config{})) + "/mcp"
	for body, want := range map[string]string{
		``:   `"id":null,"error":{"code":-32700`,
		`[]`: `"id":null,"error":{"code":-32700`,
		`{}`: `"id":null,"error":{"code":-32600`,
		`{"jsonrpc":"2.0","id":{},"method":"ping"}`:                            `"id":null,"error":{"code":-32600`,
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":5},"id":"a"}`: `"id":"a","error":{"code":-32602`,
		`{"jsonrpc":"2.0","id":9007199254740993,"method":"prompts/list"}`:      `"id":9007199254740993,"error":{"code":-32601`,
	} {
		_, answer := post(t, url, "", "", body)
		mentions(t, answer, want)
	}
}
