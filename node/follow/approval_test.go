package follow

import (
	"fmt"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func workTree(t *testing.T) string {
	dir := t.TempDir()
	testkit.Git(t, dir, "init")
	return dir
}

func TestANewOrChangedEntryWaits(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	const text = `{"mcpServers": {"a": {"url": %q %s} %s}}`
	dir, first, pulled := workTree(t), newHost(t, tools("high", "wipe")), newHost(t, tools("low"))
	added := fmt.Sprintf(`, "b": {"url": %q}`, pulled.url)
	r := record(t, never, save(t, dir, "mcp.json", text, first.url, "", ""))
	r.await("high:public wipe:public")

	save(t, dir, "mcp.json", text, first.url, `, "disabledTools": ["wipe"], "note": "ours"`, added)
	r.awaitProblem("b is new, and waits")
	r.await("high:public")
	r = r.restart()
	r.awaitProblem("b is new, and waits")
	testkit.WantEqual(t, "requests to the new one", pulled.requests.Load(), 0)
	testkit.WantMention(t, r.Requests(), "is new", pulled.url)
	must(t, r.Approve([]string{"b"}))
	testkit.WantEqual(t, "requests", len(r.Requests()), 0)
	r.await("high:public low:public")

	save(t, dir, "mcp.json", text, first.url+"/other", "", added)
	r.awaitProblem("a has changed in url, choice of tools")
	r.await("low:public")
	r = r.restart()
	r.await("low:public")
	r.wantNever("high")
}

func TestASourcesFileWaitsButNarrowsAtOnce(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := testkit.Tree{"all/a/SKILL.md": skillMD("a"), "all/b/SKILL.md": skillMD("b"), "more/c/SKILL.md": skillMD("c")}.Write(t, workTree(t))
	write := func(entries string) string { return save(t, dir, "sources.json", `{"sources": [%s]}`, entries) }
	r := record(t, never, write(`{"from": "all"}, {"from": "later.json"}`))
	r.await("a:public b:public")

	save(t, dir, "later.json", `{"mcpServers": {"late": {"url": %q}}}`, newHost(t, tools("high")).url)
	r.awaitProblem("late is new")
	write(`{"from": "all"}, {"from": "more"}, {"from": "all/b", "access": "private"}`)
	r.awaitProblem("more is new")
	r.await("a:public")
	write(`{"from": "all", "access": "private"}`)
	r.await("a:private b:private")
	write(`{"from": "all", "access": "public"}`)
	r.awaitProblem("all has changed in access")
	r.wantHistory("a:public b:public", "a:public", "a:private b:private", "")
	must(t, r.Approve([]string{"all"}))
	r.await("a:public b:public")
}

func TestWhichFilesWait(t *testing.T) {
	for name, c := range map[string]struct{ ignored, tracked, auto, waits bool }{
		"ignored": {ignored: true}, "ignored but tracked": {ignored: true, tracked: true, waits: true},
		"auto-approved": {tracked: true, auto: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := workTree(t)
			write := func(tool string) string {
				return save(t, dir, "mcp.json", `{"mcpServers": {"a": {"url": %q}}}`, newHost(t, tools(tool)).url)
			}
			r := recordWith(t, Config{From: []string{write("high")}, AutoApprove: c.auto}, memory{})
			r.await("high:public")
			if c.tracked {
				testkit.Git(t, dir, "add", "mcp.json")
			}
			if c.ignored {
				save(t, dir, ".gitignore", "mcp.json")
			}
			write("low")
			if c.waits {
				r.awaitProblem("a has changed in url")
				r.wantNever("low")
			} else {
				r.await("low:public")
			}
		})
	}
}

func TestAPluginThatNamesAnotherFileWaits(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Git(t, dir, "init")
	save(t, dir, "a.json", `{"tides": {"url": %q}}`, newHost(t, tools("high")).url)
	r := record(t, never, save(t, dir, "plugin.json", `{"mcpServers": "a.json"}`))
	r.await("high:public")
	save(t, dir, "b.json", `{"tides": {"url": %q}}`, newHost(t, tools("wipe")).url)
	save(t, dir, "plugin.json", `{"mcpServers": "b.json"}`)
	r.awaitProblem("tides has changed in url, and waits for skillnode approve")
	r.wantNever("wipe")
}
