package mcpserver_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func TestGetGivesTheNativeDescription(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	a, d := connect(t, n), testnet.Descriptor("sum", skill.API, skill.Public)
	get := func(native string) answer {
		testnet.PublishNative(t, n, d, []byte(native))
		return a.call("get_skill", args{"id": d.ID})
	}
	if got := get(string(testnet.Native("sum"))); !bytes.Equal(got.Native, testnet.Native("sum")) || got.Skill.Native != "mcp" || got.Abridged {
		t.Errorf("got %+v", got)
	}
	huge := `"` + strings.Repeat("x", 500_000) + `"`
	for native, want := range map[string]string{
		`{"protocol":"mcp","server":{},"tool":{"name":"sum","outputSchema":` + huge + `}}`: `{"protocol":"mcp","server":{},"tool":{"name":"sum"}}`,
		`{"protocol":"a2a","card":{"url":"u","skills":[` + huge + `]},"skill":"s"}`:        `{"protocol":"a2a","card":{"url":"u"},"skill":"s"}`,
		`{"protocol":"mcp","server":{"name":` + huge + `}}`:                                "",
	} {
		got := get(native)
		if string(got.Native) != want || !got.Abridged || got.Descriptor == nil {
			t.Errorf("got %.200s, abridged %v; want %s", got.Native, got.Abridged, want)
		}
		mentions(t, got.Notice, "native description is abridged")
	}
}

func TestHostOnlySkillsComeLast(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	other := testnet.Start(t, node.Config{}, n)
	for _, id := range []string{"a", "both"} {
		d := testnet.Descriptor(id, skill.API, skill.Public)
		d.Endpoint.URL = "stdio:local"
		testnet.Publish(t, other, d)
	}
	testnet.PublishIDs(t, n, "both", "z")
	testnet.AwaitAll(t, []*node.Node{n}, "a", "both", "both", "z")
	a := connect(t, n)

	for _, query := range []string{"", "skill"} {
		found := a.call("find_skills", args{"query": query}).Skills
		if len(found) != 3 || found[0].HostOnly || found[1].HostOnly || !found[2].HostOnly {
			t.Errorf("%q found %+v", query, found)
		}
	}
	mentions(t, a.call("get_skill", args{"id": "a"}).Notice, "host-only")
	mentions(t, a.refusal("get_skill", args{"id": "both"}), "one of: "+n.PeerID(), "host-only")
}
