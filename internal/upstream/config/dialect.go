package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/upstream"
)

// A dialect is how one client reads its files. The zero value is for a file that could be any client's.
type dialect struct {
	// Any one of these tells the client's file.
	names   []string // of the file
	folders []string // that hold it, below the workspace
	key     string   // at its top, in lower case

	// allowsUnset starts a server whose variable is not set. A reference to it
	// stays as it is written, unless it starts with blanks and so becomes empty.
	allowsUnset bool
	blanks      string

	literalArgs  bool           // nothing in an argument is a variable
	forms        *regexp.Regexp // unless nil, matches the variables of every value
	keepsScripts bool           // in an argument, a ${…} that names no variable stays as it is written
	keepsTilde   bool           // ~/ in an argument is not the home folder

	// defaultFile, in the workspace, has servers that a plugin's manifest need not name.
	defaultFile string
	// hasOverrides allows an entry with "enabled" and no type, which switches a server of another file.
	hasOverrides bool

	inherits upstream.Inheritance
	// switches, unless nil, gathers those that hold in a workspace, from all the files that the client reads.
	// It also returns those that were written for that workspace, where one that matches nothing is a slip.
	switches func(r *reader, path string, file clientFile, workspace string) (all, own switches, err error)
}

// dialects has all that differs between clients, but for the spelling of keys. The first that matches counts.
var dialects = []dialect{
	{ // Claude Code
		names: []string{".mcp.json", ".claude.json"}, allowsUnset: true, keepsScripts: true, keepsTilde: true,
		switches: (*reader).claudeSwitches,
	},
	{ // Codex
		key: "mcp_servers", folders: []string{".codex"}, allowsUnset: true, keepsTilde: true, literalArgs: true,
		inherits: upstream.InheritBasics,
	},
	{ // OpenCode
		key: "mcp", folders: []string{".opencode"}, allowsUnset: true, blanks: "{env:", keepsScripts: true, keepsTilde: true,
		hasOverrides: true, switches: (*reader).openCodeSwitches,
	},
	{ // Gemini CLI
		names: []string{"gemini-extension.json"}, folders: []string{".gemini"}, allowsUnset: true, blanks: "$", keepsTilde: true,
		forms: eagerVariable, keepsScripts: true, inherits: upstream.InheritNoSecrets, switches: (*reader).geminiSwitches,
	},
	{ // VS Code
		key: "servers", folders: []string{".vscode"}, allowsUnset: true, blanks: "${env:",
	},
	{ // Claude Code's plugins
		folders: []string{".claude-plugin"}, allowsUnset: true, keepsScripts: true, keepsTilde: true,
		defaultFile: ".mcp.json", switches: (*reader).claudeSwitches,
	},
	{ // those that differ only in where their files are
		folders: []string{
			".cursor", ".cursor-plugin", ".codex-plugin", ".copilot", ".github", ".github/plugin", ".zed", ".roo", ".kilocode",
			".kiro/settings", ".continue", ".continue/mcpServers", ".amazonq", ".junie/mcp",
		},
	},
}

// dialectOf takes the keys at the top of the file, in lower case.
func dialectOf(file string, keys map[string]bool) dialect {
	for _, d := range dialects {
		if _, inFolder := d.workspaceOf(file); inFolder || keys[d.key] && d.key != "" || slices.Contains(d.names, filepath.Base(file)) {
			return d
		}
	}
	return dialect{}
}

// workspaceOf reports false unless the file is in one of the client's folders.
func (d dialect) workspaceOf(file string) (string, bool) {
	dir := resolve("", filepath.Dir(file))
	for _, folder := range d.folders {
		if above, found := strings.CutSuffix(dir, filepath.FromSlash("/"+folder)); found {
			return filepath.Clean(above + string(filepath.Separator)), true
		}
	}
	return "", false
}

// workspaceOf returns the folder that a client would have open when it reads the file.
func workspaceOf(file string) string {
	for _, d := range dialects {
		if workspace, found := d.workspaceOf(file); found {
			return workspace
		}
	}
	return resolve("", filepath.Dir(file))
}
