package httpbridge

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const (
	wellKnown = "/.well-known/skill-sharing"
	local     = "http://127.0.0.1:7470"
	// publicURL is never contacted.
	publicURL = "https://skills.test"

	sampleNative = `{"protocol":"mcp","server":{"name":"test/sums"},"tool":{"name":"get-sum","inputSchema":{"maximum":12345678901234567890,"minimum":1.50}}}`
)

// failer is what testing.TB and rapid.T share.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// site is a node and its bridge.
type site struct {
	*node.Node
	handler http.Handler
}

func newSite(t testing.TB, cfg node.Config, opts Options) site {
	t.Helper()
	cfg.VerifyOrigins = new(false)
	n, err := node.Start(cfg)
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return site{n, New(n, opts)}
}

// newPair returns two sites on loopback, the second joined to the first.
func newPair(t testing.TB, first, second node.Config) (site, site) {
	first.Listen, second.Listen = []string{"/ip4/127.0.0.1/tcp/0"}, []string{"/ip4/127.0.0.1/tcp/0"}
	a := newSite(t, first, Options{})
	second.Peers = a.Addrs()
	return a, newSite(t, second, Options{})
}

func (s site) bridge() *bridge { return s.handler.(*bridge) }

func (s site) asOwner() string { return bearer(s.OwnerToken()) }

func (s site) newToken(t failer, name, prefix string) string {
	token, err := s.AddToken(name, prefix)
	must(t, err)
	return bearer(token)
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func (s site) publish(t failer, descriptors ...*skill.Descriptor) {
	t.Helper()
	var docs []skill.Document
	for _, d := range descriptors {
		docs = append(docs, d)
	}
	must(t, s.Publish(docs...))
}

func (s site) awaitSkills(t testing.TB, count int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if status := s.Status(false); status.Skills.Network != count || !status.Complete {
			return fmt.Errorf("status is %+v, want %d skills and complete", status, count)
		}
		return nil
	})
}

func descriptor(id string, capability skill.Type, access skill.Access) *skill.Descriptor {
	return &skill.Descriptor{
		Protocol: skill.Protocol{Version: "1.0.0"}, ID: id, Name: "Skill " + id, Version: "1.0.0",
		CapabilityType: capability, Access: access, Tags: []string{"sample", string(access)},
		Description: "Translates plain text between forty languages, and detects the source language if none is given.",
		Provider:    skill.Provider{Name: "Provider of " + string(access)},
		Endpoint:    skill.Endpoint{URL: publicURL + "/call", Method: http.MethodPost},
		Inputs:      []skill.Parameter{}, Output: skill.Output{ContentType: "application/json"}, Auth: skill.Auth{Type: "none"},
	}
}

func public(id string) *skill.Descriptor { return descriptor(id, skill.API, skill.Public) }

// many returns public skills whose descriptions have at least the given length.
func many(count, length int) (all []*skill.Descriptor) {
	for i := range count {
		d := public(fmt.Sprintf("test.skills.number-%04d", i))
		d.Description += strings.Repeat("x", max(0, length-len(d.Description)))
		all = append(all, d)
	}
	return all
}

// eachAccess returns three skills, named for their access.
func eachAccess() []*skill.Descriptor {
	return []*skill.Descriptor{public("public"), descriptor("restricted", skill.Task, skill.Restricted), descriptor("private", skill.API, skill.Private)}
}

func linkIndex(t failer, ids ...string) string {
	index := &skill.Index{Protocol: skill.Protocol{Version: "1.0.0"}, Provider: skill.Provider{Name: "Elsewhere"}, Skills: []skill.Entry{}}
	for _, id := range ids {
		e := public(id).Entry()
		e.DescriptorURL = "https://elsewhere.test/" + id
		index.Skills = append(index.Skills, e)
	}
	text, err := skill.Encode(index)
	must(t, err)
	return string(text)
}

func skillsDir(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func skillPath(id string) string { return "/skills/" + url.PathEscape(id) }

// reply is a whole answer.
type reply struct {
	status int
	header http.Header
	body   string
}

// newRequest takes a path or a URL, and headers as "Name: value". It passes over empty ones.
func newRequest(method, target, body string, headers ...string) *http.Request {
	if strings.HasPrefix(target, "/") {
		target = local + target
	}
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.RequestURI = r.URL.RequestURI()
	for _, header := range headers {
		if name, value, ok := strings.Cut(header, ": "); ok {
			r.Header.Add(name, value)
		}
	}
	return r
}

func (s site) do(method, target, body string, headers ...string) reply {
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, newRequest(method, target, body, headers...))
	return reply{w.Code, w.Header(), w.Body.String()}
}

func (s site) get(target string, headers ...string) reply {
	return s.do(http.MethodGet, target, "", headers...)
}

func (s site) callTool(name, arguments string, headers ...string) reply {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments)
	return s.do(http.MethodPost, "/mcp", body, append(headers, "Content-Type: application/json", "Accept: application/json, text/event-stream")...)
}

func replyOf(t failer, response *http.Response) reply {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// want checks the status, that an error has the protocol's body, and that the body mentions each text.
func (r reply) want(t failer, status int, mentions ...string) reply {
	t.Helper()
	if r.status != status {
		t.Fatalf("status is %d, want %d: %.300s", r.status, status, r.body)
	}
	if status >= http.StatusBadRequest {
		codes := map[int]string{
			400: "VALIDATION_ERROR", 401: "AUTH_REQUIRED", 403: "PERMISSION_DENIED", 404: "SKILL_NOT_FOUND", 405: "VALIDATION_ERROR",
			408: "INVOCATION_TIMEOUT", 409: "VALIDATION_ERROR", 413: "VALIDATION_ERROR", 415: "VALIDATION_ERROR", 422: "VERSION_INCOMPATIBLE",
			429: "VALIDATION_ERROR", 501: "VALIDATION_ERROR", 502: "ENDPOINT_UNREACHABLE", 503: "ENDPOINT_UNREACHABLE",
		}
		equal(t, "the code", decode[ssp.ErrorBody](t, r).Error.Code, codes[status])
		equal(t, "Content-Type", r.header.Get("Content-Type"), "application/json")
	}
	for _, text := range mentions {
		if !strings.Contains(r.body, text) {
			t.Fatalf("the body does not mention %q: %.600s", text, r.body)
		}
	}
	return r
}

func (r reply) lacks(t failer, texts ...string) reply {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(r.body, text) {
			t.Fatalf("the body mentions %q: %.600s", text, r.body)
		}
	}
	return r
}

func (r reply) String() string {
	var head bytes.Buffer
	_ = r.header.Write(&head)
	return fmt.Sprintf("%d\n%s\n%s", r.status, &head, r.body)
}

func decode[T any](t failer, r reply) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		t.Fatalf("%v in %.300s", err, r.body)
	}
	return value
}

type skillList struct {
	Skills      []skill.Entry      `json:"skills"`
	Descriptors []skill.Descriptor `json:"descriptors"`
	Total       int                `json:"total"`
	Complete    bool               `json:"complete"`
	NextCursor  string             `json:"next_cursor"`
}

func (r reply) list(t failer) skillList {
	t.Helper()
	return decode[skillList](t, r.want(t, http.StatusOK))
}

func (l skillList) ids() (ids []string) {
	for _, e := range l.Skills {
		ids = append(ids, e.ID)
	}
	return ids
}

func (r reply) wantIDs(t failer, ids ...string) {
	t.Helper()
	if got := r.list(t).ids(); !slices.Equal(got, ids) {
		t.Fatalf("the ids are %q, want %q", got, ids)
	}
}
