package config

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// switches are what a client has turned off outside the servers' own entries.
type switches struct {
	servers []string
	tools   []toolRules // a tool must pass each
	// prefixes are what the client may put before a server's name. A switch holds with or without one.
	prefixes []string
}

// toolRules switch tools by the name SERVER_TOOL. The last rule that matches counts.
type toolRules []toolRule

type toolRule struct {
	pattern string
	on      bool
}

// apply returns the tools that a server is left with, of those that its entry allows.
func (sw switches) apply(server string, own upstream.Switches) upstream.Switches {
	for _, prefix := range append([]string{""}, sw.prefixes...) {
		if hasName(sw.servers, prefix+server) {
			return upstream.Switches{On: []string{}}
		}
		for _, rules := range sw.tools {
			own = own.And(rules.of(prefix + server))
		}
	}
	return own
}

// hasName ignores case, since a switch in the wrong one was still meant.
func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func (rules toolRules) of(server string) (tools upstream.Switches) {
	for _, rule := range rules {
		for _, name := range rule.toolsOf(server) {
			switch {
			case name == "*" && rule.on:
				tools = upstream.Switches{}
			case name == "*":
				tools = upstream.Switches{On: []string{}}
			case !rule.on:
				tools.Off = append(tools.Off, name)
			case tools.On != nil:
				tools.On = append(tools.On, name)
			}
		}
	}
	return tools
}

// notInToolName is what clients replace when they join a server's name to a tool's.
var notInToolName = regexp.MustCompile(`[^\w*?-]`)

// toolsOf returns the rule's pattern as names of one server's tools. It is "*" for all of them.
func (rule toolRule) toolsOf(server string) (names []string) {
	means := func(pattern, name string) bool {
		fold := func(text string) string { return notInToolName.ReplaceAllString(strings.ToLower(text), "_") }
		return upstream.Matches(fold(pattern), fold(name))
	}
	if means(rule.pattern, server) || strings.HasSuffix(rule.pattern, "*") && means(rule.pattern, server+"_") {
		return []string{"*"}
	}
	for i, r := range rule.pattern {
		if r == '_' && means(rule.pattern[:i], server) {
			names = append(names, rule.pattern[i+1:])
		}
	}
	if strings.HasPrefix(rule.pattern, "*") {
		names = append(names, rule.pattern)
	}
	return names
}

// openCodeRules reads OpenCode's "tools" or "permission", whose order matters.
func openCodeRules(text jsontext.Value) (rules toolRules) {
	if string(text) == `"deny"` {
		return toolRules{{pattern: "*"}}
	}
	if text.Kind() != '{' {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewReader(text))
	_, _ = dec.ReadToken() // it has been parsed before
	for dec.PeekKind() == '"' {
		var pattern string
		var setting any
		_, _ = json.UnmarshalDecode(dec, &pattern), json.UnmarshalDecode(dec, &setting)
		if byArgument, ok := setting.(map[string]any); ok {
			setting = byArgument["*"]
		}
		word, _ := setting.(string)
		rules = append(rules, toolRule{pattern: pattern, on: setting != false && !hasName([]string{"deny", "false"}, word)})
	}
	return rules
}

// claudeSettings are the members of Claude Code's files that switch something off.
type claudeSettings struct {
	Refused     []string `json:"disabledMcpjsonServers"`
	Disabled    []string `json:"disabledMcpServers"`
	Permissions struct {
		Deny []string `json:"deny"`
	} `json:"permissions"`
}

func (sw *switches) addClaude(settings claudeSettings) {
	sw.servers = slices.Concat(sw.servers, settings.Refused, settings.Disabled)
	var denied toolRules
	for _, rule := range settings.Permissions.Deny {
		if name, ok := strings.CutPrefix(rule, "mcp__"); ok {
			denied = append(denied, toolRule{pattern: strings.Replace(name, "__", "_", 1)})
		}
	}
	sw.tools = append(sw.tools, denied)
}

// openCodeSettings are the members of OpenCode's files that switch tools.
type openCodeSettings struct {
	Tools      jsontext.Value `json:"tools"`
	Permission jsontext.Value `json:"permission"`
}

func (r *reader) openCodeSwitches(_ string, file clientFile, _ string) (all, own switches, err error) {
	var user openCodeSettings
	err = cmp.Or(r.readSettings(&user, r.home(), ".config", "opencode", "opencode.json"),
		r.readSettings(&user, r.home(), ".config", "opencode", "opencode.jsonc"))
	own.tools = []toolRules{openCodeRules(file.Tools), openCodeRules(file.Permission)}
	all.tools = []toolRules{append(openCodeRules(user.Tools), own.tools[0]...), append(openCodeRules(user.Permission), own.tools[1]...)}
	return all, own, err
}

func (r *reader) claudeSwitches(_ string, _ clientFile, workspace string) (all, own switches, err error) {
	var state struct {
		Projects map[string]claudeSettings `json:"projects"`
	}
	var plugin struct {
		Name string `json:"name"`
	}
	var local, shared, user claudeSettings
	err = cmp.Or(
		r.readSettings(&local, workspace, ".claude", "settings.local.json"), r.readSettings(&shared, workspace, ".claude", "settings.json"),
		r.readSettings(&user, r.home(), ".claude", "settings.json"), r.readSettings(&state, r.home(), ".claude.json"),
		r.readSettings(&plugin, workspace, ".claude-plugin", "plugin.json"))
	resolved, _ := filepath.EvalSymlinks(workspace)
	for _, settings := range []claudeSettings{local, shared, user, state.Projects[filepath.ToSlash(workspace)], state.Projects[resolved]} {
		all.addClaude(settings)
	}
	// A plugin needs no manifest, and is installed in a folder NAME or NAME/VERSION.
	for _, name := range []string{plugin.Name, filepath.Base(workspace), filepath.Base(filepath.Dir(workspace))} {
		all.prefixes = append(all.prefixes, "plugin:"+name+":")
	}
	for _, project := range state.Projects { // a plugin serves them all, so its server is off if it is in any
		for _, name := range project.Disabled {
			if strings.HasPrefix(name, "plugin:") {
				all.servers = append(all.servers, name)
			}
		}
	}
	own.servers = slices.Concat(local.Refused, shared.Refused) // the others may mean a server of another file
	return all, own, err
}

func (r *reader) geminiSwitches(path string, _ clientFile, _ string) (all, own switches, err error) {
	var states map[string]struct {
		Enabled *bool `json:"enabled"`
	}
	var user struct {
		MCP struct {
			Excluded []string `json:"excluded"`
		} `json:"mcp"`
	}
	const name = "mcp-server-enablement.json"
	err = cmp.Or(r.readSettings(&states, filepath.Dir(path), name), r.readSettings(&states, r.home(), ".gemini", name),
		r.readSettings(&user, r.home(), ".gemini", "settings.json"))
	all.servers = user.MCP.Excluded
	for server, state := range states {
		if state.Enabled != nil && !*state.Enabled {
			all.servers = append(all.servers, server)
		}
	}
	return all, own, err
}

// readSettings leaves into as it is if there is no such file.
func (r *reader) readSettings(into any, elements ...string) error {
	if err := r.readJSON(into, resolve("", filepath.Join(elements...))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// readJSON fails with a Problem.
func (r *reader) readJSON(into any, path string) error {
	text, err := r.read(path)
	if err == nil {
		text, err = skill.Text(text)
	}
	if err == nil {
		text, err = fromJSONC(text)
	}
	if err == nil {
		err = unmarshal(text, into, anyCase)
	}
	if err != nil {
		return Problem{File: path, Err: err}
	}
	return nil
}

// home does not depend on a LookupEnv being given, since a switch must hold without one.
func (r *reader) home() string {
	if r.lookupEnv != nil {
		if home, _ := r.lookupEnv("HOME"); home != "" {
			return home
		}
	}
	home, _ := os.UserHomeDir() // without one, there are no settings to find
	return home
}
