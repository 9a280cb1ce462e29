package httpbridge

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	skillcall "github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// dockTools has tools that answer with their arguments, but for dock.slow, which takes 50 minutes first, and dock.lost.
func dockTools() *testnet.Tools {
	tools := &testnet.Tools{Run: func(ctx context.Context, id, _ string, req skillcall.Request) ([]byte, error) {
		switch id {
		case "dock.lost":
			return nil, skillcall.Fail(skillcall.Unavailable, skillcall.MayHaveRun, "its server went away")
		case "dock.slow":
			select {
			case <-time.After(50 * time.Minute):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return req.Arguments, nil
	}}
	tool := func(id string, access skill.Access) *source.Skill {
		return testnet.Tool(id, access, "", skillcall.Everyone)
	}
	tools.Set(
		tool("dock.echo", skill.Public), tool("dock.slow", skill.Public), tool("dock.lost", skill.Public),
		tool("dock.secret", skill.Private),
	)
	return tools
}

const asJSON = "Content-Type: application/json"

// callRequests returns the path and the body of each way to call a skill with the arguments {"n":1.50}.
func callRequests(peer, id string) map[string]string {
	const rpc = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":`
	return map[string]string{
		"/calls": `{"id":"` + id + `","arguments":{"n":1.50}}`,
		"/mcp":   rpc + `{"name":"call_skill","arguments":{"id":"` + id + `","arguments":{"n":1.50}}}}`,

		"/peers/" + peer + "/mcp/dock":               rpc + `{"name":"` + id + `","arguments":{"n":1.50}}}`,
		"/peers/" + peer + "/skills/" + id + "/call": `{"inputs":{"n":1.50}}`,
	}
}

func TestInvocation(t *testing.T) {
	s := newSite(t, node.Config{Sources: []source.Source{dockTools()}}, Options{})
	invoke := func(id, body string) reply {
		return s.do(http.MethodPost, "/peers/"+s.PeerID()+"/skills/"+id+"/call", body, s.asOwner())
	}
	invoke("dock.echo", `{"caller":{"id":"a","type":"b"},"skill_id":"dock.echo","inputs":{"n": 9007199254740993}}`).
		want(t, 200, `"status":"completed"`, `"output":{"n": 9007199254740993}}`)
	invoke("dock.echo", `{"inputs":{"isError":true}}`).want(t, 200, `"status":"failed"`, `"output":{"isError":true}`, "the call ran")
	invoke("dock.echo", `{"inputs":{"resultType":"input_required"}}`).want(t, 200, `"status":"failed"`, "ask for input")
	invoke("dock.lost", `{"inputs":{}}`).want(t, 200, `"status":"failed"`, "ENDPOINT_UNREACHABLE", "may have run")
	invoke("dock.slow", `{"inputs":{},"context":{"timeout_ms":5}}`).want(t, 200, `"status":"timeout"`, "INVOCATION_TIMEOUT")
	invoke("dock.absent", `{"inputs":{}}`).want(t, 404, "SKILL_NOT_FOUND", "did not run")
	for _, body := range []string{``, `{}`, `{"inputs":[]}`, `{"inputs":{},"skill_id":"b"}`, `{"inputs":{},"context":{"timeout_ms":0}}`} {
		invoke("dock.echo", body).want(t, 400, "VALIDATION_ERROR", "did not run")
	}
}

func TestWhoMayCall(t *testing.T) {
	const guest, stranger = "Pass: yes", "Pass: no"
	s := newSite(t, node.Config{Sources: []source.Source{dockTools()}}, Options{
		AllowOrigins: []string{"*"}, AllowCallsFor: func(r *http.Request) bool { return r.Header.Get("Pass") == "yes" },
	})
	reader, err := s.AddToken("reader", "dock.")
	must(t, err)
	agent, err := s.IssueToken(node.TokenTerms{Name: "agent", Call: true})
	must(t, err)
	for id, may := range map[string]map[string]bool{
		"dock.echo":   {stranger: false, bearer(reader): false, bearer("wrong"): false, guest: true, bearer(agent): true, s.asOwner(): true},
		"dock.secret": {stranger: false, bearer(reader): false, guest: false, bearer(agent): true},
	} {
		for path, body := range callRequests(s.PeerID(), id) {
			for credentials, want := range may {
				ran := strings.Contains(s.do(http.MethodPost, path, body, asJSON, credentials).body, `{"n":1.50}`)
				equal(t, id+" ran at "+path+" with "+credentials, ran, want)
			}
			for _, foreign := range []string{"Origin: https://other.test", "Sec-Fetch-Site: cross-site"} {
				s.do(http.MethodPost, path, body, asJSON, s.asOwner(), foreign).want(t, 403, "another origin")
			}
		}
	}
	for path, body := range callRequests(s.PeerID(), "dock.secret") {
		absent := strings.NewReplacer("secret", "absent")
		hidden := s.do(http.MethodPost, path, body, asJSON, guest).body
		equal(t, path, absent.Replace(hidden), s.do(http.MethodPost, absent.Replace(path), absent.Replace(body), asJSON, guest).body)
	}
	s.get("/metrics").want(t, 200, `skillnode_calls_total{outcome="ok",role="made"} 12`)
	s.get("/metrics", s.asOwner()).want(t, 200, `skillnode_calls_total{outcome="ok",role="made"} 16`)
}

// lateBody calls first before it gives its first byte.
type lateBody struct {
	io.ReadCloser
	first func()
}

func (b lateBody) Read(p []byte) (int, error) {
	b.first()
	return b.ReadCloser.Read(p)
}

func TestATokenThatEndsBeforeTheBodyHasComeDoesNothing(t *testing.T) {
	s := newSite(t, node.Config{Sources: []source.Source{dockTools()}}, Options{})
	statusOf := func(method, path, body string) int {
		secret, err := s.IssueToken(node.TokenTerms{Name: "agent", Call: true, PublishPrefix: "dock."})
		must(t, err)
		w, r := httptest.NewRecorder(), newRequest(method, path, body, asJSON, bearer(secret))
		r.Body = lateBody{r.Body, sync.OnceFunc(func() { must(t, s.RevokeToken("agent")) })}
		s.handler.ServeHTTP(w, r)
		return w.Code
	}
	for path, body := range callRequests(s.PeerID(), "dock.secret") {
		testkit.WantEqual(t, path, statusOf(http.MethodPost, path, body), 401)
	}
	testkit.WantEqual(t, "publishing", statusOf(http.MethodPut, "/skills/dock.new", string(public("dock.new").JSON())), 401)
}

// pipeListener gives a server the connections of one client, in memory.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error { close(l.closed); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l.conns <- far
	return near, nil
}

func TestNoDeadlineEndsALongCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := testnet.NewMock(t).Add(node.Config{Sources: []source.Source{dockTools()}}).Node
		for _, useHTTP2 := range []bool{false, true} {
			var protocols http.Protocols
			protocols.SetHTTP1(!useHTTP2)
			protocols.SetUnencryptedHTTP2(useHTTP2)
			listener, server := pipeListener{make(chan net.Conn), make(chan struct{})}, NewServer(New(n, Options{}))
			server.Protocols = &protocols
			go server.Serve(listener) //nolint:errcheck // it ends with Close
			for path, body := range callRequests(n.PeerID(), "dock.slow") {
				transport := &http.Transport{DialContext: listener.dial, Protocols: &protocols}
				if !strings.HasSuffix(path, "/call") { // the one answer that has no heartbeat
					transport.ResponseHeaderTimeout = time.Minute
				}
				request := newRequest(http.MethodPost, "http://localhost"+path, body, asJSON, "Accept: text/event-stream", bearer(n.OwnerToken()))
				request.RequestURI = ""
				response, err := transport.RoundTrip(request)
				must(t, err)
				answer, err := io.ReadAll(response.Body)
				must(t, errors.Join(err, response.Body.Close()))
				equal(t, path+" has the result", strings.Contains(string(answer), `{"n":1.50}`), true)
				transport.CloseIdleConnections()
			}
			must(t, server.Close())
		}
	})
}

func TestStockClientsGetOnlyThePackageOfAnotherHostsCallableSkills(t *testing.T) {
	tools := &testnet.Tools{}
	tool := func(id, native string) *source.Skill {
		s := testnet.Tool(id, skill.Public, "", skillcall.Everyone)
		s.Native = []byte(native)
		return s
	}
	tools.Set(
		tool("packaged", `{"protocol":"mcp","tool":{},"server":{"name":"test/packaged","version":"1.0.0",`+
			`"packages":[{"registryType":"npm","identifier":"packaged","version":"1.0.0","transport":{"type":"stdio"}}]}}`),
		tool("loopback", `{"protocol":"mcp","tool":{},"server":{"name":"test/loopback","version":"1.0.0",`+
			`"remotes":[{"type":"sse","url":"http://127.0.0.1:3000/sse"}]}}`),
		tool("command", sampleNative), tool("agent", sampleCard),
	)
	near := newSite(t, node.Config{DataDir: t.TempDir(), Listen: []string{testnet.Loopback}}, Options{})
	ticket := testnet.Invite(t, near.Node, node.Invitation{Name: "far"})
	far := newSite(t, node.Config{DataDir: t.TempDir(), Join: ticket, Light: true, Sources: []source.Source{tools}}, Options{})
	near.awaitSkills(t, 4)
	near.get("/skills?expand=publisher,details").want(t, 200, `"host_only":true,"callable":true`).lacks(t, "out_of_reach")
	for _, base := range []string{"/fleet", "/peers/" + far.PeerID()} {
		near.wantServers(t, base+servers, "test/packaged@1.0.0")
	}
	far.wantServers(t, servers, "test/loopback@1.0.0 test/packaged@1.0.0")
	card := "/peers/" + far.PeerID() + "/skills/agent/.well-known/agent-card.json"
	near.get(card).want(t, 404, "its publisher's host")
	far.get(card).want(t, 200)
}
