package webui_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

func TestCopiesOfAnIDAreShownTogether(t *testing.T) {
	near := testnet.Start(t, node.Config{Name: "Near"})
	testnet.PublishIDs(t, near, "a", "a.b")
	page := open(t, serve(t, near, httpbridge.Options{})+"#/skill?id=a")
	page.shows("h1", "Skill a")

	far := testnet.Start(t, node.Config{Name: "Far"}, near)
	newer := testnet.Descriptor("a", skill.API, skill.Public)
	newer.Version = "2.0.0"
	testnet.Publish(t, far, newer)
	page.shows("h1", "2 publishers have this id")
	page.shows(".row-link", "Skill a", "Skill a")
	farRow := ".row[data-key^='" + far.PeerID() + "'] "
	page.shows(farRow+":is(.row-id, .claim, .state)", "Version 2.0.0", "Far", "Connected")

	page.click(farRow + ".row-link")
	page.shows("aside .by .claim", "Far")
	page.says("1 other publisher with this id")
	page.shows(".row :is(.row-id, .claim)", "Version 1.0.0", "Near")
}

const bookingTool = `{"protocol": "mcp",
	"server": {"name": "test/ferries", "remotes": [{"type": "sse", "url": "http://127.0.0.1:3001/sse", "headers": [{"name": "X-Harbour"}]}]},
	"tool": {"name": "book", "annotations": {"destructiveHint": true},
		"inputSchema": {"type": "object", "oneOf": [{"required": ["route"]}, {"required": ["ticket"], "properties": {"ticket": {"type": "string"}}}]}}}`

func TestASkillShowsAllThatACallerNeeds(t *testing.T) {
	near := testnet.Start(t, node.Config{})
	far := testnet.Start(t, node.Config{}, near)
	d := testnet.Descriptor("book", skill.Plugin, skill.Public)
	d.Protocol.Version, d.ExecutionMode, d.Endpoint.URL = string(skill.SignedEdition), "human_in_the_loop", "http://127.0.0.1:3001/sse"
	testnet.PublishNative(t, far, d, []byte(bookingTool))
	url := serve(t, near, httpbridge.Options{})
	page := open(t, url)
	page.shows(".row .badge", "MCP", "host only", "destructive")
	page.click(".row-link")
	page.shows(".rule > p, .limits, .signature code", "Exactly one of", "requires route", "ticket")
	for _, text := range []string{"tools/call", "X-Harbour", "destructive", "Human in the loop", "only on its publisher’s host"} {
		page.says(text)
	}
	page.lacks("takes none")

	page.eval("navigator.clipboard.writeText = async (text) => (window.copied = text)")
	for what, want := range map[string]string{
		"the id": "book", "the endpoint": d.Endpoint.URL, "the descriptor’s URL": url + "peers/" + far.PeerID() + "/skills/book/descriptor.json",
	} {
		page.click("[aria-label='Copy " + what + "']")
		page.awaits("window.copied", want)
	}

	d.Inputs = []skill.Parameter{{Name: "route", Type: "object", Description: "Where to.", Schema: []byte(`{
		"properties": {"seat": {"type": "integer", "maximum": 12345678901234567890}, "legs": {"type": "array", "items": {"$ref": "#/$defs/leg"}}},
		"$defs": {"leg": {"type": "object", "required": ["port"], "properties": {"port": {"enum": ["Kiel", "Oslo"]}, "next": {"$ref": "#/$defs/leg"}}}}}`)}}
	testnet.PublishNative(t, far, d, []byte(bookingTool))
	page.shows(".signature code", "route", "seat", "legs", "port", "next", "ticket")
	for _, text := range []string{"at most 12345678901234567890", "array of object", `one of "Kiel", "Oslo"`, "It nests", "Across inputs"} {
		page.says(text)
	}
}

func TestOddSchemasDoNotBreakThePage(t *testing.T) {
	var defs []string
	for i := range 20 { // as a tree, a million fields
		defs = append(defs, fmt.Sprintf(`"d%d": {"properties": {"a": {"$ref": "#/$defs/d%d"}, "b": {"$ref": "#/$defs/d%[2]d"}}}`, i, i+1))
	}
	n := testnet.Start(t, node.Config{})
	testnet.PublishNative(t, n, testnet.Descriptor("odd", skill.Plugin, skill.Public), []byte(`{"protocol": "mcp",
		"server": {"name": {"toString": 1}, "remotes": [null, 1.0, {"url": []}], "packages": "none"},
		"tool": {"name": 7, "inputSchema": {"$ref": "#/$defs/d0", "required": [{}], "oneOf": [null, true], "enum": 3, "$defs": {`+strings.Join(defs, ",")+`}}}}`))
	page := open(t, serve(t, n, httpbridge.Options{})+"#/skill?id=odd")
	page.says("More is under")
	page.awaits("document.querySelectorAll('.signature').length < 5000", "true")
}

func TestAnAgentShowsItsCard(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	testnet.PublishNative(t, n, testnet.Descriptor("quote", skill.Task, skill.Public), []byte(`{"protocol": "a2a", "skill": "rates", "card": {"name": "Teller",
		"supportedInterfaces": [{"url": "https://teller.example.com", "protocolBinding": "GRPC"}], "skills": [{"id": "rates", "examples": ["Euros in yen?"]}]}}`))
	page := open(t, serve(t, n, httpbridge.Options{})+"#/skill?id=quote")
	page.shows("[data-key='Reached at'] .scope > *, [data-key=Examples] dd", "https://teller.example.com", "GRPC", "Euros in yen?")
	page.eval(`fetch(document.querySelector("[data-key=Card] code").textContent).then((r) => r.json()).then((card) => (window.card = card))`)
	page.awaits("window.card?.name", "Teller")
}

func TestAnAgentSkillShowsItsFilesAndInstallCommand(t *testing.T) {
	const id, text = `-it's "$HOME" \ notes`, "# Notes\n<b>Be brief.</b>\n"
	folder := &testnet.Source{}
	folder.Set(testnet.AgentSkill(id, skill.Public, map[string]string{
		"SKILL.md": text, "ref/a b#.txt": "More.", "logo.png": "\x00", "wide.txt": "\xff\xfeH\x00\xe9\x00",
	}))
	near := testnet.Start(t, node.Config{})
	far := testnet.Start(t, node.Config{Sources: []source.Source{folder}}, near)
	url := serve(t, near, httpbridge.Options{})
	page := open(t, url)
	page.click(".row-link")
	page.shows(".files code", "SKILL.md", "logo.png", "ref/a b#.txt", "wide.txt")
	page.shows(".file > *, main b", "SKILL.md", text)
	page.says("4 files")
	page.click(".files [data-key^=ref]")
	page.shows(".file > *", "ref/a b#.txt", "More.")
	page.click(".files [data-key^=wide]")
	page.shows(".file pre", "Hé")
	page.click(".files [data-key^=logo]")
	page.shows(".file p", "This file is not text.")

	command := page.eval("document.querySelector('[data-key=Install] code').textContent")
	words, err := exec.CommandContext(t.Context(), "sh", "-c", `skillnode() { printf '%s|' "$@"; }; `+command).Output()
	if want := "install|--publisher|" + far.PeerID() + "|--bridge|" + strings.TrimSuffix(url, "/") + "|--|" + id + "|"; err != nil ||
		string(words) != want {
		t.Errorf("%s ran as %s (%v), want %s", command, words, err, want)
	}
}

func TestAServersVariablesArgumentsAndTypesAreShown(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	d := testnet.Descriptor("query", skill.Plugin, skill.Public)
	d.Inputs = []skill.Parameter{{Name: "limit", Type: "string", Description: "How many."}}
	testnet.PublishNative(t, n, d, []byte(`{"protocol": "mcp", "server": {"name": "test/rows",
		"remotes": [{"type": "sse", "url": "https://{tenant}.example.com", "variables": {"tenant": {"isRequired": true}}}],
		"packages": [{"identifier": "rows", "packageArguments": [{"name": "--mode", "value": "ro"}, {"valueHint": "database"}]}]},
		"tool": {"name": "query", "inputSchema": {"type": "object", "properties": {"limit": {"type": ["string", "integer"]}}}}}`))
	page := open(t, serve(t, n, httpbridge.Options{})+"#/skill?id=query")
	page.shows("[data-key='Reached at'] .scope + .scope > *", "Variables", "tenant", "required")
	page.shows("[data-key=Package] .scope + .scope code", "--mode ro", "database")
	page.shows(".signature > *", "limit", "string or integer")
}

func TestAnothersRestrictedAgentSkillSaysWhyItIsWithheld(t *testing.T) {
	folder := &testnet.Source{}
	folder.Set(testnet.AgentSkill("notes", skill.Restricted, map[string]string{"SKILL.md": "Secret."}))
	near := testnet.Start(t, node.Config{})
	testnet.Start(t, node.Config{Sources: []source.Source{folder}}, near)
	page := open(t, serve(t, near, httpbridge.Options{})+"#/skill?id=notes", "403")
	page.says("the nodes in its --share-with")
	page.shows("[data-key=Install] .copyable, main [data-action=token]")
	page.useToken(near.OwnerToken())
	page.says("This node is not among them")
}
