package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream/config"
)

func TestWhatTheClientSwitchedOff(t *testing.T) {
	const (
		servers  = `"mcpServers": {"a": {"url": "http://a/"}, "b": {"url": "http://b/"}}`
		openCode = `"mcp": {"a": {"url": "http://a/"}, "b": {"url": "http://b/"}}`
		a, b     = "a http://a/", "b http://b/"
	)
	for name, c := range map[string]struct {
		file, text string
		beside     testkit.Tree
		want       []string
	}{
		"refused": {"w/.mcp.json", servers, testkit.Tree{"w/.claude/settings.local.json": `{"disabledMcpjsonServers": ["B"]}`},
			[]string{a, `note: DIR/w/.mcp.json: the switch "B" matches no server exactly`}},
		"in its project": {"w/.mcp.json", servers, testkit.Tree{
			".claude.json": `{"projects": {"DIR/w": {"disabledMcpServers": ["b"]}, "DIR/other": {"disabledMcpServers": ["a"]}}}`,
		}, []string{a}},
		"of user scope": {".claude.json", servers + `, "projects": {"/w": {"disabledMcpServers": ["b"]}}`, nil,
			[]string{a, "note: DIR/.claude.json: b: it is not started, since one of the projects has switched it off"}},
		"denied": {"w/.mcp.json", servers, testkit.Tree{".claude/settings.json": `{"permissions": {"deny": ["Bash", "mcp__a__wipe", "mcp__b"]}}`},
			[]string{a + " not[wipe]"}},
		"denied in a project": {".claude.json", `"projects": {"w": {` + servers + `}}`,
			testkit.Tree{"w/.claude/settings.local.json": `{"permissions": {"deny": ["mcp__b"]}}`}, []string{a}},
		"denied in a plugin": {"w/.claude-plugin/plugin.json", `"name": "p.q", ` + servers, testkit.Tree{
			".claude/settings.json": `{"permissions": {"deny": ["mcp__plugin_p_q_a__wipe", "mcp__plugin_other_b"]}}`,
		}, []string{a + " not[wipe]", b}},
		"denied in a plugin's .mcp.json": {"w/.mcp.json", servers, testkit.Tree{
			"w/.claude-plugin/plugin.json": `{"name": "p"}`, ".claude/settings.json": `{"permissions": {"deny": ["mcp__plugin_p_b__*"]}}`,
		}, []string{a}},
		"of a plugin without a manifest": {"cache/p/1.0.0/.mcp.json", servers, testkit.Tree{
			".claude.json": `{"projects": {"/w": {"disabledMcpServers": ["a", "plugin:p:b"]}}}`,
		}, []string{a}},
		"Gemini CLI's user": {"w/.gemini/settings.json", servers, testkit.Tree{".gemini/settings.json": `{"mcp": {"excluded": ["b"]}}`},
			[]string{a}},
		"OpenCode's user": {"w/opencode.json", openCode + `, "tools": {"a_*": true}, "permission": {"a_wipe": {"*": "deny"}}`,
			testkit.Tree{".config/opencode/opencode.json": `{"tools": {"a*": false, "b*": false}}`}, []string{a + " not[wipe]"}},
		"unreadable": {"w/.mcp.json", servers, testkit.Tree{"w/.claude/settings.json": `{"disabledMcpjsonServers": "b"}`}, []string{
			`problem: DIR/w/.mcp.json: no server is started while its switches cannot be read: ` +
				`DIR/w/.claude/settings.json: "disabledMcpjsonServers" cannot be a string`,
		}},
		"Gemini CLI": {"w/.gemini/settings.json", servers,
			testkit.Tree{".gemini/mcp-server-enablement.json": `{"a": {"enabled": true}, "b": {"enabled": false}}`},
			[]string{a}},
		"OpenCode's tools": {"opencode.json", openCode + `, "tools": {"bash": false, "a_wipe": false, "*_drop": false, "c_wipe": false}`, nil,
			[]string{a + " not[wipe drop *_drop]", b + " not[drop *_drop]",
				`note: DIR/opencode.json: the switch "c_wipe" matches no server exactly`}},
		"OpenCode's permission": {"opencode.json", openCode + `, "permission": {"*": "deny", "bash": {"*": "ask"}, "a_high": "ask"}`, nil,
			[]string{a + " only[high]"}},
		"both of those": {"opencode.json", openCode + `, "tools": {"b*": false, "A_wipe": false}, "permission": {"*": "allow"}`, nil,
			[]string{a + " not[wipe]"}},
		"a sandbox": {".vscode/mcp.json", `"servers": {"a": {"command": "a", "sandboxEnabled": true}}`, nil, []string{
			"problem: DIR/.vscode/mcp.json: a: its client runs it in a sandbox, which skillnode has not, so it is not started; " +
				"to run it unconfined, follow an entry without sandboxEnabled",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			home := testkit.Tree{c.file: "{" + c.text + "}"}.Write(t, t.TempDir())
			for file, text := range c.beside {
				testkit.Tree{file: strings.ReplaceAll(text, "DIR", filepath.ToSlash(home))}.Write(t, home)
			}
			l := config.Loader{LookupEnv: func(string) (string, bool) { return home, true }}
			want(t, strings.ReplaceAll(describe(l.Load(filepath.Join(home, c.file))), home, "DIR"), c.want...)
		})
	}
}
