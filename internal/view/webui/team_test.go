package webui_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/follow"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

func TestATeamShowsItsMembersAndHowToCall(t *testing.T) {
	founder := testnet.Start(t, node.Config{Name: "hq", DataDir: t.TempDir()})
	tools := new(testnet.Tools)
	tools.Set(testnet.Tool("read", skill.Public, call.ReadOnly, call.Everyone), testnet.Tool("wipe", skill.Public, call.Destructive))
	ticket := testnet.Invite(t, founder, node.Invitation{Name: "desk", Groups: []string{"ops"}})
	testnet.Start(t, node.Config{Join: ticket, Sources: []source.Source{tools}})
	testnet.Invite(t, founder, node.Invitation{Name: "laptop"})

	page := open(t, serve(t, founder, httpbridge.Options{}))
	page.shows(".row:first-child :is(.badge, .trust)", "MCP", "callable", "read-only", "member")
	page.shows(".row:last-child .badge", "MCP", "host only", "destructive")
	page.click(".row-link")
	page.says("Call it")
	command := page.eval("document.querySelector('[data-key=\"Call it\"] code').textContent")
	words, err := exec.CommandContext(t.Context(), "sh", "-c", `skillnode() { printf '%s|' "$@"; }; `+command).Output()
	must(t, err)
	testkit.WantEqual(t, "the command", string(words), "call|read|{}|--publisher|desk|")

	page.click("#nav-network")
	page.shows(".members [data-key=desk] td", "desk", "ops", "Joined")
	page.shows(".members :is(bdi, [data-key=hq] .badge)", "desk", "hq", "founder", "laptop")
	page.shows("[data-key^=Join] .copyable code", "skillnode invite NAME", "skillnode serve --join TICKET")
	page.click("#nav-status")
	page.says("As a peer: the members of its team")
}

func TestTheOwnerSeesTheLogAndWhatWaits(t *testing.T) {
	repository := testkit.Tree{".mcp.json": `{"mcpServers": {}}`}.Write(t, t.TempDir())
	testkit.Git(t, repository, "init")
	followed, err := follow.New(follow.Config{From: []string{filepath.Join(repository, ".mcp.json")}})
	must(t, err)
	n := testnet.Start(t, node.Config{DataDir: t.TempDir(), Sources: []source.Source{followed}})
	testkit.Tree{".mcp.json": `{"mcpServers": {"new <b>one</b>": {"command": "never-run"}}}`}.Write(t, repository)
	testnet.PublishIDs(t, n, "first")
	page := open(t, serve(t, n, httpbridge.Options{})+"#/log")
	page.says("Only this node’s owner sees its log")
	page.shows("#views a", "Skills", "Network", "Status")

	page.useToken(n.OwnerToken())
	page.shows(".events :is(.badge, code)", "published", "first")
	testnet.PublishIDs(t, n, "second")
	page.click(".log button")
	page.shows(".events code", "second", "first")

	page.click("#nav-status")
	page.shows(".waiting .copyable code, main b", "skillnode approve -- 'new <b>one</b>'")
	page.says("never-run")
}
