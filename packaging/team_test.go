//go:build packages && linux

package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
)

// sudoFunction stands in for sudo, which the machine may lack, in a shell of root's.
const sudoFunction = `sudo() {
	if [ "$1" != -u ]; then "$@"; return; fi
	user=$2
	shift 2
	setpriv --reuid "$user" --regid "$user" --init-groups --reset-env "$@"
}
`

// nodeServer is an MCP server in JavaScript. It writes to its home folder as it starts, as npx does.
const nodeServer = `
require("fs").writeFileSync(process.env.HOME + "/cache", "");
const results = {
	"initialize": {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "greeter", version: "1.0.0"}},
	"tools/list": {tools: [{name: "greet", description: "Greets the caller.", inputSchema: {type: "object"}}]},
	"tools/call": {content: [{type: "text", text: "hello from Node.js"}]},
};
require("readline").createInterface({input: process.stdin}).on("line", (line) => {
	const {id, method} = JSON.parse(line);
	const answer = method in results ? {result: results[method]} : {error: {code: -32601, message: "no such method"}};
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...answer}));
});
`

// servicesFormATeamAndCall follows the guide on two hosts, where systemd runs the service in its whole sandbox.
func servicesFormATeamAndCall(t *testing.T, deb string) {
	founder := bootHost(t, "founder", deb)
	member := bootHost(t, "member", deb)
	link(t, founder, member)

	team := guideBlocks(t, "A team", 3)
	listen, invite, join := team[0], team[1], team[2]
	founder.restartWith(t, listen)
	member.restartWith(t, listen)
	founder.run(t, asOperator(strings.ReplaceAll(invite, "HOST", "member"))...)
	copyFile(t, founder.path("/tmp/ticket"), member.path("/tmp/ticket"))
	member.restartWith(t, join)

	// With testmcp's variable set, this test's binary is an MCP server.
	self, err := os.Executable()
	testkit.Must(t, err)
	copyFile(t, self, member.path("/usr/local/bin/harbour"))
	member.run(t, "chmod", "755", "/usr/local/bin/harbour")
	member.write(t, "/usr/local/lib/greeter.js", nodeServer)
	member.write(t, "/tmp/mcp.json", fmt.Sprintf(`{"mcpServers": {
		"harbour": {"command": "harbour", "env": {%q: "callable"}},
		"greeter": {"command": "node", "args": ["/usr/local/lib/greeter.js"]}
	}}`, testmcp.Variable))

	commands := guideBlocks(t, "Offer a command", 2)
	offer, override := commands[0], commands[1]
	member.restartWith(t, offer)
	founder.awaitOutput(t, `sudo -u skillnode skillnode call harbour.echo-v1 '{"region": "north"}'`, "north")
	member.awaitOutput(t, "sudo -u skillnode skillnode log --member founder", "call_served")

	t.Run("with Node.js", func(t *testing.T) {
		if _, err := member.as("skillnode", "skillnode").try("node", "--version"); err != nil {
			testkit.Missing(t, "needs Node.js in /usr/bin or /usr/local/bin: %v", err)
		}
		member.run(t, "mkdir", "/etc/systemd/system/skillnode.service.d")
		member.write(t, "/etc/systemd/system/skillnode.service.d/override.conf", override)
		member.restartWith(t, "systemctl daemon-reload; systemctl restart skillnode")
		founder.awaitOutput(t, "sudo -u skillnode skillnode call greeter.greet-v1 '{}'", "hello from Node.js")
	})
}

// guideBlocks returns the blocks of code under a heading of the guide to installing.
func guideBlocks(t *testing.T, heading string, want int) (blocks []string) {
	t.Helper()
	guide := strings.ReplaceAll(testkit.ReadDoc(t, "docs/install.md"), "\r", "")
	_, section, _ := strings.Cut(guide, "\n### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, match := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != want {
		t.Fatalf("the guide has %d blocks of code under %q, want %d", len(blocks), heading, want)
	}
	return blocks
}

// asOperator returns the command that runs a script of the guide's, in /tmp.
func asOperator(script string) []string {
	return []string{"sh", "-ec", sudoFunction + "cd /tmp\n" + script}
}

// restartWith runs a script that restarts the service, and waits until the node answers.
func (h host) restartWith(t *testing.T, script string) {
	t.Helper()
	h.run(t, asOperator(script)...)
	h.awaitOutput(t, "sudo -u skillnode skillnode status", "Peer id:")
}

// awaitOutput repeats a script until it succeeds and prints the text.
func (h host) awaitOutput(t *testing.T, script, text string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		output, err := h.try(asOperator(script)...)
		if err == nil && !strings.Contains(output, text) {
			return fmt.Errorf("%s prints %q, want %q", script, output, text)
		}
		return err
	})
}
