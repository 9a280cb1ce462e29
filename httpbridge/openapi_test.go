package httpbridge

import (
	"context"
	"crypto/sha256"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	skillcall "github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// contract checks answers against /openapi.json, and notes which operations have had a successful one.
type contract struct {
	t         *testing.T
	site      site
	document  any
	schemas   *jsonschema.Compiler
	succeeded map[string]bool
}

const contractURL = "urn:skillnode:openapi"

// at follows a JSON Pointer and then any $ref, and returns the object and where it was.
func (c *contract) at(pointer jsontext.Pointer) (map[string]any, jsontext.Pointer) {
	object, _ := c.document.(map[string]any)
	for name := range pointer.Tokens() {
		object, _ = object[name].(map[string]any)
	}
	if ref, ok := object["$ref"].(string); ok {
		return c.at(jsontext.Pointer(strings.TrimPrefix(ref, "#")))
	}
	return object, pointer
}

func (c *contract) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.t.Helper()
	c.site.handler.ServeHTTP(w, r)
	answer, route := w.(*httptest.ResponseRecorder), c.site.bridge().routes.match(r.Method, r.URL.EscapedPath())[0]
	name := route.method + " " + route.name
	responses := jsontext.Pointer("/paths").AppendToken(route.name).AppendToken(strings.ToLower(route.method)).AppendToken("responses")
	response, where := c.at(responses.AppendToken(strconv.Itoa(answer.Code)))
	if answer.Code >= http.StatusBadRequest {
		response, where = c.at(responses.AppendToken("default"))
	} else {
		c.succeeded[name] = true
	}
	if response == nil {
		c.t.Fatalf("%s: status %d is not described", name, answer.Code)
	}
	if response["content"] == nil {
		equal(c.t, "the body of "+name, answer.Body.String(), "")
		return
	}
	mediaType, _, err := mime.ParseMediaType(answer.Header().Get("Content-Type"))
	must(c.t, err)
	content, where := c.at(where.AppendToken("content").AppendToken(mediaType))
	if content == nil {
		c.t.Fatalf("%s: %s is not described", name, mediaType)
	}
	if mediaType == "application/json" {
		schema, err := c.schemas.Compile(contractURL + "#" + (&url.URL{Fragment: string(where)}).EscapedFragment() + "/schema")
		must(c.t, err)
		body, err := jsonschema.UnmarshalJSON(strings.NewReader(answer.Body.String()))
		must(c.t, err)
		must(c.t, schema.Validate(body))
	}
}

func TestAnswersMatchTheAPIDescription(t *testing.T) {
	far, near := newPair(t, node.Config{}, withFiles(node.Config{
		DataDir: t.TempDir(), Edition: skill.SignedEdition, PublicURL: publicURL, SkillsDir: skillsDir(t, map[string]string{"bad.json": "{"}),
	}, onlyInstructions("notes", skill.Public)))
	hostOnly := public("far")
	hostOnly.Endpoint.URL = "stdio:far"
	must(t, far.PublishNative(0, hostOnly, []byte(sampleNative)))
	near.publish(t, eachAccess()...)
	must(t, near.PublishNative(0, public("public"), []byte(sampleNative)))
	near.awaitSkills(t, 4)

	document, err := jsonschema.UnmarshalJSON(strings.NewReader(near.get("/openapi.json").body))
	must(t, err)
	c := &contract{t: t, site: near, document: document, schemas: jsonschema.NewCompiler(), succeeded: map[string]bool{}}
	c.schemas.AssertFormat()
	must(t, c.schemas.AddResource(contractURL, document))
	s, owner := site{near.Node, c}, near.asOwner()

	for _, target := range []string{
		wellKnown, "/.well-known/fayid", "/skills", "/skills?limit=1&expand=publisher,details", "/skills/private/descriptor.json",
		"/peers/" + far.PeerID() + "/skills/far/descriptor.json", "/peers/" + far.PeerID() + "/presence",
		"/skills/public/native.json", "/peers/" + far.PeerID() + "/skills/far/native.json",
		"/skills/notes/files/SKILL.md", "/peers/" + near.PeerID() + "/skills/notes/files/SKILL.md", "/skills/notes/native.json",
		"/peers/" + near.PeerID() + "/skills/notes/" + view.HashPath(sha256.Sum256(nil)),
		"/status", "/network", "/healthz", "/readyz", "/metrics",
		"/openapi.json", "/approvals", "/backup", "/", "/ui/icon.svg",
	} {
		s.get(target, owner, "If-None-Match: "+s.get(target, owner, offersSigned).want(t, 200).header.Get("ETag"))
		s.get(target)
		s.get(target, bearer("wrong")).want(t, 401)
	}
	must(t, near.PublishNative(0, public("server"), serverAt("a/b", "1.0.0", "a")))
	must(t, near.PublishNative(0, public("agent"), []byte(sampleCard)))
	for _, path := range viewPaths("notes") {
		base := "/fleet"
		if strings.Contains(path, "agent-card") {
			base = "/peers/" + near.PeerID() + "/skills/agent"
		}
		equal(t, path, s.get(base+path, "If-None-Match: "+s.get(base+path).want(t, 200).header.Get("ETag")).status, 304)
		equal(t, path, s.get(base+path, bearer("wrong")).status, 401)
	}
	c.site = newSite(t, node.Config{Peers: []string{strings.Replace(far.Addrs()[0], far.PeerID(), near.PeerID(), 1)}}, Options{})
	s.get("/status").want(t, 200, `"complete":false,"incomplete":[{"kind":`).lacks(t, "problems")
	c.site = near
	s.get("/skills?type=none").want(t, 400)
	s.do(http.MethodPost, "/approvals", `{"names":[]}`, owner).want(t, 204)
	s.do(http.MethodPost, "/approvals", `{"names":["absent"]}`, owner).want(t, 404)
	s.do(http.MethodPut, "/skills/a", "{}", owner).want(t, 400)
	s.do(http.MethodPut, "/skills/a", string(public("a").JSON()), owner).want(t, 201)
	s.do(http.MethodPut, "/skills/a", linkIndex(t, "a"), owner).want(t, 200)
	s.do(http.MethodDelete, "/skills/a", "", owner).want(t, 204)
	s.do(http.MethodPost, "/tokens", `{"name":"agent","publish":"team.","call":true,"expires":"1h"}`, owner).want(t, 201)
	s.do(http.MethodPost, "/tokens", `{"name":"agent"}`, owner).want(t, 409)
	s.do(http.MethodPost, "/tokens", `{"name":"other","prefix":"team."}`, owner).want(t, 400, "prefix")
	s.get("/tokens", owner).want(t, 200, "team.").lacks(t, "skn_")
	s.do(http.MethodDelete, "/tokens/agent", "", owner).want(t, 204)
	s.callTool("find_skills", "{}").want(t, 200)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	c.ServeHTTP(httptest.NewRecorder(), newRequest(http.MethodGet, "/events", "").WithContext(gone))
	tools := &testnet.Tools{Run: func(context.Context, string, string, skillcall.Request) ([]byte, error) {
		return []byte(`{"content":[],"isError":true}`), nil
	}}
	c.site = newSite(t, node.Config{Sources: []source.Source{tools}}, Options{})
	tools.Set(testnet.Tool("sums.add", skill.Public, "", skillcall.Everyone))
	c.site.awaitSkills(t, 1)
	host, caller := "/peers/"+c.site.PeerID(), c.site.asOwner()
	s.do(http.MethodPost, "/calls", `{"id":"sums.add"}`, caller).want(t, 200, `"result"`)
	s.do(http.MethodPost, host+"/skills/sums.add/call", `{"inputs":{}}`, caller).want(t, 200, `"status":"failed"`)
	s.do(http.MethodPost, host+"/mcp/sums", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, caller, "Content-Type: application/json").want(t, 200)
	s.do(http.MethodHead, host+"/mcp/sums", "", caller).want(t, 200)
	c.site = near
	s.get("/members").want(t, 404, "invite")
	s.do(http.MethodPost, "/members", `{"name":"laptop","groups":["eng"],"expires":"1h"}`, owner).want(t, 201)
	s.do(http.MethodPost, "/members", `{"name":"eng"}`, owner).want(t, 400)
	s.do(http.MethodPut, "/members/laptop/groups", `{"groups":[]}`, owner).want(t, 204)
	for _, target := range []string{"/members", "/status", "/network", "/skills?expand=publisher", "/log?member=laptop"} {
		s.get(target, owner).want(t, 200)
	}
	s.do(http.MethodDelete, "/team", "", owner).want(t, 409)
	s.do(http.MethodDelete, "/members/laptop", "", owner).want(t, 204)
	s.do(http.MethodDelete, "/team", "", owner).want(t, 200)

	paths, _ := c.at("/paths")
	described := 0
	for _, operations := range paths {
		described += len(operations.(map[string]any))
	}
	equal(t, "the number of operations that succeeded", len(c.succeeded), described)
	manual := testkit.ReadDoc(t, "docs/reference/http.md")
	table := near.bridge().routes
	for _, r := range table[:len(table)-1] {
		name := r.method + " " + r.name
		equal(t, name+" succeeded", c.succeeded[name], true)
		equal(t, name+" is in the manual", strings.Contains(manual, "`"+name+"`"), true)
	}
}
