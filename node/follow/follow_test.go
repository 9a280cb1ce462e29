package follow

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
)

func TestAnnouncedChange(t *testing.T) {
	for name, transport := range testmcp.Transports() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testmcp.New("tides", "high")
			r := record(t, never, testmcp.Serve(t, transport(server)))
			r.await("high:public")
			// The first may be found by the check that follows the opening of a stream.
			testmcp.Add(server, "low")
			r.await("high:public low:public")
			server.RemoveTools("high")
			r.await("low:public")
		})
	}
}

func TestUnchangedSourcesReportNothing(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	server, card := newHost(t, tools("high")), newHost(t, agent("plan", ""))
	registry := newHost(t, document(`{"servers":[{"server":{"name":"com.example/maps","title":"maps","description":"Maps.","version":"1.0.0",
		"remotes":[{"type":"sse","url":"https://example.com/sse"}]}}]}`))
	r := record(t, time.Second, server.url, card.url, registry.url+"/v0.1/servers")
	r.await("high:public maps:public plan:public")
	card.awaitRequests(t, 1)
	reports, read := len(r.all()), registry.requests.Load()
	card.awaitRequests(t, 3)
	server.awaitRequests(t, 1)
	if len(r.all()) != reports || registry.requests.Load() != read {
		t.Errorf("%d more snapshots, and %d more requests to the registry", len(r.all())-reports, registry.requests.Load()-read)
	}
	card.set(agent("replan", ""))
	r.await("high:public maps:public replan:public")
}

func TestServerThatIsDownAtTheStart(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	h := newHost(t, outOfOrder)
	r := record(t, never, h.url+"?key=hunter2")
	if !r.all()[0].Parts[0].Pending {
		t.Error("it is not pending before its first check")
	}
	r.awaitProblem("502")
	if status := r.last().Parts[0]; status.Name != h.url || status.Pending || !strings.Contains(status.Error, "502") {
		t.Errorf("status: %+v", status)
	}
	h.set(tools("high"))
	r.await("high:restricted")
	if last := r.last(); last.Parts[0].Error != "" || last.Parts[0].Skills != 1 || len(last.Problems) > 0 {
		t.Errorf("status: %+v, problems: %v", last.Parts, last.Problems)
	}
}

func TestThreeFailedChecksWithdraw(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	h := newHost(t, agent("plan", ""))
	r := record(t, time.Second, h.url)
	r.await("plan:public")
	before := r.last().Skills[0]

	failures := make(chan struct{}, 2)
	failures <- struct{}{}
	failures <- struct{}{}
	h.set(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		select {
		case <-failures:
			outOfOrder(w, req)
		default:
			agent("plan", "").ServeHTTP(w, req)
		}
	}))
	h.awaitRequests(t, 5)
	r.wantHistory("plan:public")

	h.set(outOfOrder)
	r.await("")
	h.set(agent("plan", ""))
	r.await("plan:public")
	if after := r.last().Skills[0]; !after.Equal(before) {
		t.Errorf("it came back as %s, and was %s", after.Descriptor, before.Descriptor)
	}
}

func TestFrozenServerIsWithdrawnAndDelaysNoOther(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	frozen, other := newHost(t, tools("high")), newHost(t, agent("plan", ""))
	r := record(t, time.Second, frozen.url, other.url)
	r.await("high:public plan:public")
	frozen.set(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	}))
	frozen.awaitRequests(t, 1)
	other.set(agent("replan", ""))
	r.await("replan:public")
	r.wantHistory("high:public replan:public", "replan:public")
}

func TestRefreshNeverWidensAccess(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	h := newHost(t, agent("plan", `"securitySchemes":{"key":{"type":"apiKey","in":"header","name":"X-Key"}},"security":[{"key":[]}],`))
	dir := t.TempDir()
	r := record(t, time.Second, save(t, dir, "sources.json", `{"sources":[{"from":%q}]}`, h.url))
	r.await("plan:restricted")
	h.set(agent("plan", ""))
	r.awaitProblem("it stays restricted")
	if text := string(r.last().Skills[0].Descriptor); !strings.Contains(text, `"access":"restricted"`) {
		t.Errorf("its descriptor is %s", text)
	}
	h.set(document(`{"name":"Planner","url":"https://example.com/a2a","version":"2.0.0","skills":[{"id":"plan","name":"plan"}]}`))
	r.awaitProblem("plan-v2 it stays restricted")
	r.wantHistory("plan:restricted")

	save(t, dir, "sources.json", `{"sources":[{"from":%q,"access":"public"}]}`, h.url)
	r.await("plan:public")
}

func TestClashIsSettledByOrderAndNotBySpeed(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	first, second := newHost(t, outOfOrder), newHost(t, tools("high"))
	r := record(t, time.Second, first.url, second.url)
	r.await("high:public")
	first.set(tools("high"))
	r.awaitProblem(fmt.Sprintf("from %s hides the one from %s", first.url, second.url))
	if last := r.last(); !strings.Contains(string(last.Skills[0].Descriptor), first.url) || last.Parts[0].Skills != 1 || last.Parts[1].Skills != 0 {
		t.Errorf("got %s and %+v", last.Skills[0].Descriptor, last.Parts)
	}
	r.wantHistory("high:public")
}

func TestServerThatAnotherArgumentMakesPrivateIsNeverPublic(t *testing.T) {
	t.Parallel()
	h := newHost(t, tools("high"))
	r := record(t, time.Second, h.url, save(t, t.TempDir(), "sources.json", `{"sources":[{"from":%q,"access":"private","prefix":"ours"}]}`, h.url))
	r.await("high:private")
	r.wantHistory("high:private")
}

func TestClashGoesToTheSkillThatOtherHostsCanUse(t *testing.T) {
	t.Parallel()
	first, second := newHost(t, tools("high")), newHost(t, tools("high"))
	r := record(t, time.Second, first.url, save(t, t.TempDir(), "sources.json", `{"sources":[{"from":%q,"endpoint":"http://10.0.0.7/mcp"}]}`, second.url))
	r.awaitProblem(fmt.Sprintf("from %s hides the one from %s", second.url, first.url))
}

func TestPrivateCopyWinsAndItsIDStaysPrivate(t *testing.T) {
	t.Parallel()
	private := newHost(t, tools("high"))
	r := record(t, time.Second, newHost(t, tools("high")).url, save(t, t.TempDir(), "sources.json", `{"sources":[{"from":%q,"access":"private"}]}`, private.url))
	r.await("high:private")
	private.set(outOfOrder)
	r.awaitProblem("it stays private")
	r.wantHistory("high:private")
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	for words, cfg := range map[string]Config{
		"is empty":      {From: []string{""}},
		"no such file":  {From: []string{dir + "/absent.json"}},
		"start it with": {From: []string{"localhost:1/mcp?key=hunter2"}},
		"http://HOST":   {From: []string{"ftp://localhost/hunter2"}},
		"half.json":     {From: []string{save(t, dir, "half.json", `{"mcpServers": {"a": {"args": ["hunter2`)}},
		"at least 1s":   {Interval: time.Millisecond},
	} {
		if _, err := New(cfg); !strings.Contains(fmt.Sprint(err), words) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
