package mcpserver_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/skill"
)

func TestAHitHasAllThatACallNeeds(t *testing.T) {
	tm := newTeam(t)
	a := connect(t, tm.near)
	found := a.text("find_skills", args{"query": "dock size", "type": nil, "limit": nil}, false)
	best, _, _ := strings.Cut(found, `"replicas"`)
	mentions(t, best, `"id":"dock.size"`, `"callable":true,"read_only":true,"pin":"`, `"name":"harbour","member":true`,
		`"input_schema":{"type":"object","maximum":12345678901234567890}`)
	testkit.WantEqual(t, "the hits", strings.Count(found, `"callable"`), 5)
	testkit.WantEqual(t, "the schemas", strings.Count(found, `"input_schema"`), 3)
	testkit.WantEqual(t, "hits out of reach", strings.Count(found, "out_of_reach"), 0)
	for _, limit := range []any{6, "6", 6.0} {
		testkit.WantEqual(t, "the hits", len(a.call("find_skills", args{"query": "dock", "limit": limit}).Skills), 6)
	}
	mentions(t, a.refusal("find_skills", args{"limit": "many"}), "limit", "whole number")
	notice := a.call("get_skill", args{"id": "dock.size", "publisher": "harbour", "file": nil}).Notice
	if strings.Contains(notice, "host-only") {
		t.Errorf("a callable skill has the notice %q", notice)
	}
}

func TestOnlyTheHoldersOfOneTicketAreReplicasOfACallableSkill(t *testing.T) {
	tm := newTeam(t)
	ticket := testnet.Invite(t, tm.near, node.Invitation{Name: "pool", Reusable: true})
	tm.joinWith(t, ticket)
	tm.joinWith(t, ticket)
	replicas := map[int]int{}
	for _, hit := range connect(t, tm.near).call("find_skills", args{"query": "dock.size"}).Skills {
		if hit.ID == "dock.size" {
			replicas[hit.Replicas]++
		}
	}
	testkit.WantEqual(t, "the hits by their replicas", fmt.Sprint(replicas), "map[1:1 2:1]")
}

func TestGetSaysEachThingOnce(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	d := testnet.Descriptor("sum", skill.API, skill.Public)
	d.Description = "Adds up."
	d.Inputs = []skill.Parameter{{Name: "addend", Type: "number"}}
	testnet.PublishNative(t, n, d, []byte(`{"protocol":"mcp","server":{},`+
		`"tool":{"name":"sum","description":"Adds up.\n","inputSchema":{"properties":{"addend":{}}}}}`))
	got := connect(t, n).text("get_skill", args{"id": d.ID}, false)
	for _, word := range []string{"Adds up.", "addend", `"endpoint"`, `"auth"`, `"capability_type"`} {
		testkit.WantEqual(t, "the count of "+word, strings.Count(got, word), 1)
	}
}

func TestNoSchemaOfAPeerBreaksAServerAndItsHeadersAreChecked(t *testing.T) {
	tm := newTeam(t)
	tools := dockTools()
	const nested = `{"properties":{"a":{"properties":{"b":{"x-mcp-header":"B"}}},"c":5}}`
	for i, schema := range []string{`true`, `[]`, `{"x-mcp-header":"A"}`, nested} {
		s := dockTool(fmt.Sprint("s", i), call.ReadOnly)
		s.Native = fmt.Appendf(nil, `{"protocol":"mcp","server":{},"tool":{"name":"s%d","inputSchema":%s}}`, i, schema)
		tools = append(tools, s)
	}
	tm.tools.Set(tools...)
	testkit.Eventually(t, func() error { return testnet.Lists(tm.near, node.Query{ID: "dock.s3"}, "dock.s3") })
	mentions(t, tm.raw(t, way{offered: true}, "tools/list", nil), `"inputSchema":true`, `"inputSchema":[]`)
	for header, want := range map[string]int{"é": 200, "=?base64?w6k=?=": 200, "e": 400, "": 400} {
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"s3","arguments":{"a":{"b":"é"}},"_meta":{` +
			`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, tm.url+"/peers/harbour/mcp/dock", strings.NewReader(body))
		testkit.Must(t, err)
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "Mcp-Protocol-Version": {newer},
			"Mcp-Method": {"tools/call"}, "Mcp-Name": {"s3"}, "Mcp-Param-B": {header},
		}
		response, err := bearer(tm.token).RoundTrip(request)
		testkit.Must(t, err)
		response.Body.Close()
		testkit.WantEqual(t, "the status with "+header, response.StatusCode, want)
	}
}
