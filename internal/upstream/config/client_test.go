package config_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestClaudeCode(t *testing.T) {
	want(t, load(t, ".claude.json", `{"numStartups": 3,
		"mcpServers": {
			"tides": {"type": "http", "url": "http://h:${PORT}/${ROUTE:-mcp}", "headers": {"authorization": "Bearer ${KEY}"}},
			"old": {"type": "sse", "url": "http://h/sse"}},
		"projects": {
			"/a": {"mcpServers": {"old": {"type": "sse", "url": "http://h/sse"}, "db": {"command": "./db", "args": ["${workspaceFolder}"]}}},
			"/b": {"mcpServers": {"off": {"command": "off"}}, "disabledMcpServers": ["off"]},
			"/c": {"history": []}}}`),
		"old http://h/sse sse",
		"tides http://h:3001/mcp <Authorization: Bearer s3cret> secrets[3001 mcp s3cret]",
		`db ["./db" "/a"] in /a`)
}

func TestVSCode(t *testing.T) {
	want(t, load(t, ".vscode/mcp.json", `// ours
		{"inputs": [{"type": "promptString", "id": "key", "password": true}],
		"servers": {
			"asks": {"url": "http://h/", "headers": {"X-Key": "${input:key}"}},
			/* a comment */ "files": {"type": "stdio", "command": "npx", "args": ["-y", "files", "${userHome}${/}x", 1.10,],
				"cwd": "sub", "envFile": "${workspaceFolder}/.env", "env": {"A": "${env:KEY}", "N": 8080, "ON": true}},
		}} // the end`,
		".env", "\ufeff# secrets\r\nexport A=old\r\nB='pa$SWORD'\r\n"),
		`files ["npx" "-y" "files" "/home/u/x" "1.10"] in DIR/sub A=s3cret B=pa$SWORD N=8080 ON=true secrets[s3cret]`,
		`problem: DIR/.vscode/mcp.json: asks: only a person can fill in the input "key"; use an environment variable, as in ${env:NAME}`)
	want(t, load(t, "settings.json", `{"mcp": {"inputs": [], "servers": {"a": {"url": "http://a/"}}}}`), "a http://a/")
}

func TestCodex(t *testing.T) {
	want(t, load(t, ".codex/config.toml", `model = "m"
[projects."/a"]
trust_level = "trusted"
[mcp_servers.docs]
command = "uvx"
args = ["docs"]
env_vars = ["KEY", "UNSET"]
enabled_tools = ["a", "b"]
disabled_tools = ["b"]
startup_timeout_sec = 2.5
[mcp_servers.docs.env]
A = "1"
[mcp_servers.docs.tools.a]
approval_mode = "approve"
[mcp_servers.off]
url = "http://off/"
enabled = false
[mcp_servers.tides]
url = "http://h/mcp"
bearer_token_env_var = "KEY"
http_headers = { X-Region = "eu" }
env_http_headers = { X-Port = "PORT" }
`),
		`docs ["uvx" "docs"] in DIR A=1 KEY=s3cret only[a b] not[b] secrets[s3cret]`,
		"tides http://h/mcp <Authorization: Bearer s3cret> <X-Port: 3001> <X-Region: eu> secrets[3001 s3cret]")
}

func TestGoose(t *testing.T) {
	want(t, load(t, "config.yaml", `GOOSE_MODEL: m
extensions:
  developer: {type: builtin, enabled: true}
  files: &files
    type: stdio
    cmd: npx
    args: [files, 1.10, 007, 2025-01-01]
    envs: {A: no}
    env_keys: [KEY]
    available_tools: []
  off:
    <<: *files
    enabled: false
  tides:
    type: streamable_http
    uri: http://h/mcp
    envs: {OWN: mine}
    headers: {X-Key: "${OWN}"}
    available_tools: [a]
---
`),
		`files ["npx" "files" "1.10" "007" "2025-01-01"] in DIR A=no KEY=s3cret secrets[s3cret]`,
		"tides http://h/mcp <X-Key: mine> only[a] secrets[mine]")
}

func TestOtherClients(t *testing.T) {
	for client, c := range map[string]struct{ file, want string }{
		"Cursor":   {`{"mcpServers": {"a": {"command": "npx -y a --key=k", "args": ["b"]}}}`, `a ["npx" "-y" "a" "--key=k" "b"] in DIR`},
		"Windsurf": {`{"mcpServers": {"a": {"serverUrl": "http://a/", "disabledTools": ["x"]}, "b": {"command": "b", "disabled": true}}}`, "a http://a/ not[x]"},
		"Gemini CLI": {
			`{"tools": {}, "mcp": {"excluded": ["b"]}, "mcpServers": {"b": {"command": "b"},
				"a": {"httpUrl": "http://a/", "headers": {"A": "Bearer $KEY", "B": "pa$KEY $UNSET"}, "includeTools": ["x"], "excludeTools": ["y"]}}}`,
			"a http://a/ <A: Bearer s3cret> <B: pa$KEY $UNSET> only[x] not[y] secrets[s3cret]"},
		"Gemini CLI's other settings": {
			`{"extensions": {"disabled": ["e"]}, "mcpServers": {"a": {"url": "http://a/", "includeTools": ["x(path)", "y"]}}}`,
			"a http://a/ only[x y]"},
		"OpenCode's override": {`{"mcp": {"a": {"type": "remote", "url": "http://a/"}, "b": {"enabled": true}}}`, "a http://a/"},
		"Copilot CLI": {
			`{"mcpServers": {"a": {"type": "local", "command": "a", "tools": ["*"]}, "b": {"url": "http://b/", "tools": []}}}`,
			"a [\"a\"] in DIR"},
		"OpenCode": {
			`{"mcp": {"a": {"type": "local", "command": ["a", "b"], "environment": {"A": "{env:KEY}", "B": "{file:token}"}},
				"b": {"type": "remote", "url": "http://b/", "enabled": false}}}`,
			`a ["a" "b"] in DIR A=s3cret B=t0ken secrets[s3cret t0ken]`},
		"Zed": {
			`{"context_servers": {"a": {"source": "custom", "url": "http://a/"}, "b": {"command": {"path": "b", "args": ["c"], "env": {"D": "e"}}}}}`,
			"a http://a/\nb [\"b\" \"c\"] in DIR D=e"},
		"a plugin": {`{"mcpServers": {"a": {"command": "${CLAUDE_PLUGIN_ROOT}/my server"}}}`, `a ["DIR/my server"] in DIR`},
		"a shell":  {`{"mcpServers": {"a": {"command": "sh", "args": ["-c", "exec a $KEY"]}}}`, `a ["sh" "-c" "exec a $KEY"] in DIR`},
		"defaults": {`{"mcpServers": {"a": {"url": "http://a/${EMPTY:-b}${UNSET:-}${EMPTY}/${UNSET:-${PORT}}"}}}`, "a http://a/b/3001 secrets[b 3001]"},
	} {
		t.Run(client, func(t *testing.T) { want(t, load(t, "mcp.json", c.file, "token", "t0ken\n", "my server", ""), c.want) })
	}
}

func TestOwnEntryIsPassedOver(t *testing.T) {
	want(t, load(t, "mcp.json", `{"mcpServers": {
		"skillnode": {"url": "https://skills.example.com/mcp"},
		"a": {"command": "/usr/bin/skillnode", "args": ["mcp"], "env": {"SKILLNODE_TOKEN": "${UNSET}"}},
		"b": {"command": "go", "args": ["run", "./cmd/skillnode", "mcp"]},
		"c": {"url": "http://127.0.0.1:7470/mcp"},
		"d": {"command": "files", "args": ["/src/skillnode"]}}}`),
		`d ["files" "/src/skillnode"] in DIR`)
}

func TestOneBadEntryLosesNoOther(t *testing.T) {
	for entry, problem := range map[string]string{
		`"s3cret"`:                             "it cannot be a string",
		`{}`:                                   `it has neither "command" nor "url"`,
		`{"command": "a", "url": "http://a/"}`: `it has both "command" and "url"; keep one`,
		`{"type": "sse.", "url": "http://a/"}`: `unknown type "sse.": use stdio, http or sse`,
		`{"command": "a", "args": "--key s3cret"}`:                 `"args" cannot be a string`,
		`{"command": "a", "disabled": "true"}`:                     `"disabled" cannot be a string`,
		`{"command": "a", "env": {"A": ["s3cret"]}}`:               `"env/A" cannot be a list`,
		`{"command": "a", "env": {"A=s3cret": ""}}`:                `a name in "env" is empty or has a "="`,
		`{"command": "a", "envFile": "bad.env"}`:                   `in "envFile": line 2: this is not valid as NAME=value`,
		`{"command": "KEY=s3cret a"}`:                              `"command" is no program; put arguments in "args" and variables in "env"`,
		`{"command": "a", "args": ["${UNSET}"]}`:                   "the environment variable UNSET is not set",
		`{"command": "a", "args": ["${A-s3cret}"]}`:                "a variable is not of the form ${NAME}, ${env:NAME} or ${NAME:-default}",
		`{"url": "a.example.com/?k=s3cret"}`:                       "the URL is not of the form http://HOST/PATH or https://HOST/PATH",
		`{"url": "http://a/", "headers": {"A: s3cret": ""}}`:       "a header's name has a space, a colon or another character that HTTP forbids",
		`{"url": "http://a/", "headers": {"A": "s3\ncret"}}`:       "the header A has a line break, a no-break space or another invisible character",
		`{"url": "http://a/", "headers": {"A": "Bearer\u00a0k"}}`:  "the header A has a line break, a no-break space or another invisible character",
		`{"url": "http://a/", "headers": {"A": "1", "a": "2"}}`:    "the header a is given twice; keep one",
		`{"url": "http://a/", "bearer_token_env_var": "a_s3cret"}`: `"bearer_token_env_var" must name an environment variable that is set`,
	} {
		want(t, load(t, "mcp.json", `{"mcpServers": {"bad": `+entry+`, "good": {"url": "http://good/"}}}`, "bad.env", "A=b\ns3cret\n"),
			"good http://good/", "problem: DIR/mcp.json: bad: "+problem)
	}
}

func TestBrokenFilesQuoteNoValue(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.json", " \n", "it is empty"},
		{"a.json", "{\"servers\": {\n\"a\": s3cret}}", "line 2, column 6: this is not valid JSON"},
		{"a.json", `{"servers": {"a": "s3cret`, "the file ends too soon; it was cut short, or lacks a closing quote, ] or }"},
		{"a.json", `{"servers": {"a": {}, "a": {}}}`, `the key "a" is repeated; keep one`},
		{"a.json", "{" + strings.Repeat("[", 1<<20), "it is not plain JSON, and over the limit of 256 KiB for any other syntax"},
		{"a.json", "```json\n{}\n```", "line 1, column 1: a Markdown code fence; keep only what is between the fences"},
		{"a.json", "{\"a\": “s3cret”}", "line 1, column 7: this is not valid JSON; use straight quotes"},
		{"a.toml", "a = 1\rb = 2\r", "line 1, column 6: lines end in CR alone; save the file with LF or CRLF"},
		{"a.toml", "a = 1\nb =\u00a02\n", "line 2, column 4: this is not valid TOML; remove the no-break space or other invisible character"},
		{"a.yaml", "extensions:\n\ta: {}", "line 2: this is not valid YAML; indent with spaces, not tabs"},
		{"a.toml", "[mcp_servers.a]\nurl = s3cret", "line 2, column 7: this is not valid TOML"},
		{"a.yaml", "extensions:\n  a: b: s3cret", "line 2: this is not valid YAML"},
		{"a.yaml", "extensions:\n  a: *s3cret", "this is not valid YAML"},
		{"a.yaml", "extensions:\n  a: {}\n  a: {}", "line 3: a key is repeated; keep one"},
		{"a.yaml", "a: b\n---\nextensions: {}", "line 2: a second YAML document; keep one in a file"},
	} {
		want(t, load(t, c.name, c.text), "error: DIR/"+c.name+": "+c.want)
	}
	want(t, load(t, "config.toml", ""), "problem: DIR/config.toml: it lists no MCP server")
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	for name, clean := range map[string]string{
		"mcp.json":     "{\"servers\": { // ours\n\"a\": {\"url\": \"http://a/é\"}\n}}\n",
		"config.toml":  "[mcp_servers.a] # ours\nurl = 'http://a/é'\n",
		"config.yaml":  "extensions: # ours\n  a:\n    uri: http://a/é\n",
		"sources.json": "{\"sources\": [ // ours\n{\"from\": \"other.json\"}\n]}\n",
	} {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{clean, wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "\n\n" + strings.TrimSpace(clean)} {
			want(t, load(t, name, text, "other.json", `{"servers": {"a": {"url": "http://a/é"}}}`), "a http://a/é")
		}
	}
	want(t, load(t, "s.json", `{"sources": [{"from": "a.json", "only": ["e\u0301"]}]}`, "a.json", `{"servers": {"é": {"url": "http://a/"}}}`), "é http://a/")
}

func TestOtherShapesOfAConfiguration(t *testing.T) {
	const a, b = `{"command": "${CLAUDE_PLUGIN_ROOT}/a"}`, `{"type": "http", "url": "http://b/"}`
	const wantA, wantB, plugin = `a ["DIR/a"] in DIR`, "b http://b/", ".claude-plugin/plugin.json"
	want(t, load(t, ".mcp.json", `{"$schema": "s", "a": `+a+`, "mcp": `+b+`}`), wantA, "mcp http://b/")
	want(t, load(t, ".mcp.json", `{"mcpServers": {"a": `+a+`}, "stray": `+b+`}`), wantA)
	want(t, load(t, plugin, `{"skills": ["./s"], "mcpServers": "./in/a.json"}`, "in/a.json", `{"mcpServers": {"a": `+a+`}}`), wantA)
	want(t, load(t, plugin, `{"mcpServers": ["a.json", "b.json"]}`, "a.json", `{"a": `+a+`}`, "b.json", `{"b": `+b+`}`), wantA, wantB)
	want(t, load(t, plugin, `{"mcpServers": "a.json"}`, "a.json", `{"a": s3cret}`),
		"error: DIR/a.json: line 1, column 7: this is not valid JSON")
	want(t, load(t, plugin, `{"name": "p", "skills": ["./s"]}`, ".mcp.json", `{"a": `+a+`}`), wantA)
	want(t, load(t, plugin, `{"mcpServers": {"b": `+b+`}}`, ".mcp.json", `{"a": `+a+`, "b": `+a+`}`), wantA, wantB)
	want(t, load(t, plugin, `{"mcpServers": "./.mcp.json"}`, ".mcp.json", `{"description": "ours", "a": `+a+`}`), wantA)
	want(t, load(t, plugin, `{"name": "p"}`), "problem: DIR/"+plugin+": it lists no MCP server")
	const refusal = `: "mcpServers" may name only a file in the folder of a local plugin`
	want(t, load(t, plugin, `{"mcpServers": "../a.json"}`), "error: DIR/"+plugin+refusal)
	want(t, describe(loader.Parse([]byte(`{"mcpServers": "a.json"}`))), "error: -"+refusal)

	want(t, load(t, ".continue/mcpServers/ours.yaml", `name: Ours
mcpServers:
  - name: a
    command: a
    env:
      A: ${{ secrets.KEY }}
  - {name: b, url: "http://b/", requestOptions: {headers: {X-Region: eu}}}
  - uses: acme/c
`), `a ["a"] in DIR A=s3cret secrets[s3cret]`, wantB+" <X-Region: eu>",
		`problem: DIR/.continue/mcpServers/ours.yaml: acme/c: "uses" is not supported; write out the server's "command" or "url"`)
	want(t, load(t, "c.json", `{"mcpServers": [{"name": "a"}, {"name": "a"}]}`), `error: DIR/c.json: the server "a" is repeated; keep one`)
	want(t, load(t, "settings.json", `{"context_servers": {"a": {"settings": {}}, "b": {"url": "http://b/", "settings": {}}}}`), wantB)
}

func TestPathsAndVariablesAreTheClients(t *testing.T) {
	const note = ": a: it goes without UNSET, which the node's environment lacks"
	const script = `"${PWD%/*}" "${@}" "${1:-x}" "${KEY:+--key=$KEY}" "${process.pid}"`
	for _, c := range []struct {
		file, key, args, want string
		noted                 bool
	}{
		{".roo/mcp.json", "mcpServers", `"${workspaceFolder}"`, `"DIR"`, false},
		{".kiro/settings/mcp.json", "mcpServers", `"x"`, `"x"`, false},
		{".cursor/mcp.json", "mcpServers", `"~/x" "a~/x"`, `"/home/u/x" "a~/x"`, false},
		{"mcp.json", "mcpServers", `"${PLUGIN_ROOT}/x"`, `"DIR/x"`, false},
		{".mcp.json", "mcpServers", `"${CLAUDE_PROJECT_DIR:-.}" "~/x" "${UNSET}"`, `"DIR" "~/x" "${UNSET}"`, true},
		{"gemini-extension.json", "mcpServers", `"${extensionPath}${/}x" "${UNSET}" "$UNSET"`, `"DIR/x" "" ""`, true},
		{".vscode/mcp.json", "servers", `"~/x" "${env:UNSET}" "${UNSET}"`, `"/home/u/x" "" "${UNSET}"`, true},
		{"opencode.json", "mcp", `"{env:UNSET}"`, `""`, true},
		{"codex.json", "mcp_servers", `"${n}" "${KEY}" "~/x"`, `"${n}" "${KEY}" "~/x"`, false},
		{".mcp.json", "mcpServers", script, script, false},
		{".claude-plugin/plugin.json", "mcpServers", script, script, false},
		{"opencode.json", "mcp", script, script, false},
		{".gemini/settings.json", "mcpServers", script, script, false},
	} {
		lines := []string{`a ["a" ` + c.want + `] in DIR`}
		if c.noted {
			lines = append(lines, "note: DIR/"+c.file+note)
		}
		want(t, load(t, c.file, `{"`+c.key+`": {"a": {"command": "a", "args": [`+strings.ReplaceAll(c.args, " ", ",")+`]}}}`), lines...)
	}
	want(t, load(t, "config.toml", "[mcp_servers.a]\nurl = 'http://a/'\nenv_http_headers = {X-Key = 'UNSET'}"), "a http://a/")
	testkit.WantMention(t, load(t, "config.toml", "[mcp_servers.a]\nurl = 'http://a/'\nbearer_token_env_var = 'UNSET'"), "UNSET is not set")
	want(t, load(t, "config.toml", "[mcp_servers.a]\ncommand = 'a'\nenv = {A = '$KEY', B = '${UNSET}'}"),
		`a ["a"] in DIR A=s3cret B=${UNSET} secrets[s3cret]`, "note: DIR/config.toml"+note)
	want(t, load(t, ".gemini/settings.json",
		`{"mcpServers": {"a": {"command": "a", "env": {"low": "l"}, "args": ["Bearer $KEY", "v$PORT", "$low", "$f", "echo $UNSET"]}}}`),
		`a ["a" "Bearer s3cret" "v3001" "l" "$f" "echo $UNSET"] in DIR low=l secrets[s3cret 3001 l]`)
	want(t, load(t, ".opencode/opencode.json", `{"mcp": {"a": {"command": ["a", "{file:./key}"]}}}`, ".opencode/key", "near", "key", "far"),
		`a ["a" "near"] in DIR secrets[near]`)
	for entry, words := range map[string]string{
		`{"command": "a", "args": ["${user_config.key}"]}`:    `only its client has the plugin's option "key"`,
		`{"command": "a", "args": ["${CLAUDE_PLUGIN_DATA}"]}`: "CLAUDE_PLUGIN_DATA is not set",
		`{"url": "http://a/${KEY%x}"}`:                        "a variable is not of the form",
	} {
		testkit.WantMention(t, load(t, ".mcp.json", `{"a": `+entry+`}`), "problem: DIR/.mcp.json: a: ", words)
	}
}

func TestACommandInheritsWhatItsClientPasses(t *testing.T) {
	all := []string{"PATH=/bin", "EDITOR=vi", "GITHUB_TOKEN=a", "CACHE=redis://u:p@h", "SKILLNODE_TOKEN=a"}
	for file, c := range map[string]struct {
		key  string
		want []string
	}{
		".mcp.json":             {"mcpServers", all[:4]},
		".gemini/settings.json": {"mcpServers", all[:2]},
		"codex.json":            {"mcp_servers", all[:1]},
	} {
		_, path := folder(t, file, `{"`+c.key+`": {"a": {"command": "a"}}}`)
		result, err := loader.Load(path)
		testkit.Must(t, err)
		testkit.WantEqual(t, file, result.Targets[0].Inherits.Of(all), c.want)
	}
}

func TestWhatIsNotSupportedIsNamed(t *testing.T) {
	const helper = `{"url": "http://a/", "headersHelper": "get-token"}`
	for entry, words := range map[string]string{
		`{"type": "ws", "url": "wss://a/"}`: "the transport ws is not supported",
		`{"url": "unix:///run/a.sock"}`:     "the transport unix is not supported",
		helper:                              "(headersHelper, http_headers_helper) is not supported",
		`{"url": "http://a/", "http_headers_helper": "get-token"}`: "(headersHelper, http_headers_helper) is not supported",
	} {
		testkit.WantMention(t, load(t, "mcp.json", `{"mcpServers": {"a": `+entry+`}}`), "problem: DIR/mcp.json: a: ", words)
	}
	want(t, load(t, "s.json", `{"sources": [{"from": "mcp.json", "headers": {"A": "b"}}]}`, "mcp.json", `{"a": `+helper+`}`),
		"a http://a/ <A: b>")
}

func TestEmptyHeadersAreNotSent(t *testing.T) {
	want(t, load(t, "mcp.json", `{"a": {"url": "http://a/", "headers": {"X-Key": "${UNSET:-}", "Authorization": "Bearer ${EMPTY}"}}}`),
		"a http://a/")
}
