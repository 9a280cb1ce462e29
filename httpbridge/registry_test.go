package httpbridge

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

const (
	servers    = "/v0.1/servers"
	sampleCard = `{"protocol":"a2a","card":{"name":"Spelling"},"skill":"reverse"}`
)

// serverAt returns the native description of a tool.
func serverAt(name, version, host string) []byte {
	return fmt.Appendf(nil, `{"protocol":"mcp","tool":{},"server":{"name":%q,"version":%q,"remotes":[{"type":"sse","url":"https://%s.test"}]}}`, name, version, host)
}

func (s site) publishTool(t failer, id, description, name, version, host string) {
	d := public(id)
	d.Description, d.Version = description, version
	must(t, s.PublishNative(0, d, serverAt(name, version, host)))
}

// servers returns a page as NAME@VERSION words, and its cursor.
func (s site) servers(t failer, target string) (names, cursor string) {
	t.Helper()
	page := decode[struct {
		Servers []struct {
			Server map[string]any `json:"server"`
		} `json:"servers"`
		Metadata map[string]any `json:"metadata"`
	}](t, s.get(target).want(t, 200))
	for _, item := range page.Servers {
		names += fmt.Sprintf(" %s@%s", item.Server["name"], item.Server["version"])
	}
	equal(t, "the count", page.Metadata["count"], any(float64(len(page.Servers))))
	cursor, _ = page.Metadata["nextCursor"].(string)
	return strings.TrimSpace(names), cursor
}

func (s site) wantServers(t failer, target, want string) {
	t.Helper()
	got, _ := s.servers(t, target)
	equal(t, target, got, want)
}

func TestRegistryListsSearchesAndPages(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	s.publishTool(t, "add", "Adds numbers.", "test/sums", "1.9.0", "sums")
	s.publishTool(t, "add2", "Adds numbers.", "test/sums", "1.10.0+b", "sums")
	s.publishTool(t, "high", "When the tide is high in a harbour.", "test/tides", "1.0.0", "tides")
	s.publishTool(t, "low", "When the water is low.", "test/tides", "1.0.0", "tides")
	s.publishTool(t, "moor", "Books a berth, in any marina, port or harbour of the coast that takes guests.", "test/berths", "1.0.0", "berths")
	s.publish(t, public("no-server"))
	const all = "test/berths@1.0.0 test/sums@1.10.0+b test/sums@1.9.0 test/tides@1.0.0"
	for query, want := range map[string]string{
		"source=cli&limit=1000&include_deleted=true": all,
		"version=latest":                          "test/berths@1.0.0 test/sums@1.10.0+b test/tides@1.0.0",
		"version=1.9.0":                           "test/sums@1.9.0",
		"search=harbour":                          "test/tides@1.0.0 test/berths@1.0.0",
		"search=ST/SU&version=latest":             "test/sums@1.10.0+b",
		"search=nothing":                          "",
		"updated_since=2000-01-01T00:00:00+01:00": all,
		"updated_since=2200-01-01T00:00:00Z":      "",
	} {
		s.wantServers(t, servers+"?"+query, want)
		paged, cursor := s.servers(t, servers+"?limit=1&"+query)
		for cursor != "" {
			equal(t, "the cursor, escaped", url.QueryEscape(cursor), cursor)
			var more string
			more, cursor = s.servers(t, servers+"?limit=1&cursor="+cursor)
			paged += " " + more
		}
		equal(t, query+" in pages", paged, want)
	}
	s.wantServers(t, servers+"/test%2Fsums/versions", "test/sums@1.10.0+b test/sums@1.9.0")
	s.get(servers+"/test%2Fsums/versions/1.10.0%2Bb").want(t, 200, `"isLatest":true`, `"description":"The MCP server test/sums."`)
	s.get(servers+"/test/sums/versions/latest").want(t, 200, `"version":"1.10.0+b"`)
	s.wantServers(t, "/peers/"+s.PeerID()+"/skills/low"+servers, "test/tides@1.0.0")

	_, cursor := s.servers(t, servers+"?limit=1")
	must(t, s.Withdraw("moor"))
	s.wantServers(t, servers+"?limit=1&cursor="+cursor, "test/sums@1.10.0+b")

	for target, status := range map[string]int{
		"/test%2Fnone/versions": 404, "/test%2Fsums/versions/2": 404, "?limit=0": 400, "?cursor=x": 400, "?updated_since=today": 400,
	} {
		r := s.get(servers + target)
		equal(t, target, r.status, status)
		equal(t, "there is a message", decode[map[string]string](t, r)["error"] != "", true)
	}
}

func TestRegistryOfAFleet(t *testing.T) {
	closed := node.Config{NetworkKey: node.NewNetworkKey()}
	far, near := newPair(t, closed, closed)
	for host, s := range map[string]site{"far": far, "near": near} {
		s.publishTool(t, "same", "A replica.", "test/same", "1.0.0", "one")
		s.publishTool(t, "spread", "A replica at its own address.", "test/spread", "1.0.0", host)
		s.publishTool(t, "rival-"+host, "Disputed.", "test/rival", "1.0.0", host)
		hostOnly := public(host)
		hostOnly.Endpoint.URL = "http://127.0.0.1:1"
		must(t, s.PublishNative(0, hostOnly, serverAt("test/"+host, "1.0.0", "loopback")))
		hostOnly.ID += "-agent"
		must(t, s.PublishNative(0, hostOnly, []byte(sampleCard)))
	}
	must(t, far.PublishNative(0, public("agent"), []byte(sampleCard)))
	must(t, far.PublishNative(0, public("nothing-to-install"), []byte(sampleNative)))
	must(t, far.PublishNative(0, public("bad-name"), serverAt("no slash", "1.0.0", "far")))
	far.publishTool(t, "twin", "Another server of that name.", "test/same", "1.0.0", "two")
	near.awaitSkills(t, 14)

	near.get("/fleet"+servers, near.asOwner()).want(t, 200) // so that the status need not wait
	near.wantServers(t, "/fleet"+servers, "test/near@1.0.0 test/same@1.0.0 test/same-"+fmt.Sprintf("%.3x", sha256.Sum256([]byte("twin")))+"@1.0.0 test/spread@1.0.0")
	near.get("/status", near.asOwner()).want(t, 200, `"kind":"disputed_name","subject":"test/rival"`)

	card := func(s site, id string) reply {
		return near.get("/peers/" + s.PeerID() + skillPath(id) + "/.well-known/agent-card.json")
	}
	equal(t, "the card", card(far, "agent").want(t, 200).body, `{"name":"Spelling"}`)
	card(near, "near-agent").want(t, 200)
	card(far, "far-agent").want(t, 404, "its publisher's host")
	card(far, "same").want(t, 404, "no A2A card")
}

func TestAViewThatLacksSomethingIsNotKept(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		var forgetful node.Config
		forgetful.Cache.DescriptorBytes = 1 // or it would keep a copy for the publisher
		reader := mock.Add(forgetful)
		publisher := mock.Add(node.Config{}, reader)
		siteOf(publisher.Node).publishTool(t, "add", "Adds.", "test/sums", "1.0.0", "sums")
		testnet.AwaitAll(t, mock.Running(), "add")
		s, target := siteOf(reader.Node), "/peers/"+publisher.ID()+servers
		publisher.Unplug()
		for range 2 {
			equal(t, "the status", s.get(target).status, 503)
			time.Sleep(time.Minute)
		}
		equal(t, "a prepared answer", s.bridge().views.prepared.get(answerKey{path: target, base: local}), nil)
		mock.Partition()
		time.Sleep(10 * time.Minute)
		s.get(target).want(t, 200, "test/sums")
	})
}
