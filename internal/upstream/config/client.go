package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/skillnode/skillnode/internal/upstream"
)

// anyCase also matches across spellings: envFile is env_file, and mcpServers is mcp_servers.
var anyCase = json.MatchCaseInsensitiveNames(true)

// clientFile has every place where a client keeps its servers.
type clientFile struct {
	MCPServers     jsontext.Value `json:"mcpServers"`      // most clients
	Servers        object         `json:"servers"`         // VS Code
	ContextServers object         `json:"context_servers"` // Zed
	Extensions     object         `json:"extensions"`      // Goose
	// MCP has OpenCode's servers, the "servers" of VS Code's settings, or Gemini CLI's switches.
	MCP object `json:"mcp"`
	openCodeSettings
	Disabled []string `json:"disabledMcpServers"`
	Projects map[string]struct {
		MCPServers object   `json:"mcpServers"`
		Disabled   []string `json:"disabledMcpServers"`
	} `json:"projects"` // Claude Code
}

// listing is one server in a client's file.
type listing struct {
	name      string
	json      []byte
	project   string // empty at the top of the file
	workspace string
	dialect   dialect
	switches  switches
}

// isNamed also holds if one file composes an accent and the other does not.
func (l listing) isNamed(name string) bool { return norm.NFC.String(l.name) == norm.NFC.String(name) }

// client reads an MCP client's configuration.
func (r *reader) client(doc document, s scope) error {
	listings, err := r.listServers(doc, s)
	if err != nil {
		return err
	}
	misspelt := false
	for _, name := range s.only {
		if !slices.ContainsFunc(listings, func(l listing) bool { return l.isNamed(name) }) {
			r.report(s, "", fmt.Errorf(`"only" names %s, which it does not list`, quoted(name)))
			misspelt = true
		}
	}
	added := map[string]upstream.Target{}
	for _, l := range listings {
		entry, tools, err := readEntry(l)
		if errors.Is(err, errPassedOver) {
			continue
		}
		s := r.enter(s, upstream.Entry{Name: l.name, Project: l.project, Tools: tools}, entry)
		if s.only != nil && !slices.ContainsFunc(s.only, l.isNamed) {
			if !misspelt {
				continue
			}
			s = s.asUnusable() // it may be the one that was meant
		}
		var t upstream.Target
		if err == nil {
			t, err = r.server(l, entry, s)
		}
		t.Tools = tools
		switch {
		case errors.Is(err, errPassedOver):
		case err != nil:
			r.report(s, l.name, err)
		case !reflect.DeepEqual(added[l.name], t): // projects often repeat a server
			added[l.name] = t
			r.add(t, s)
		}
	}
	return nil
}

func (r *reader) listServers(doc document, s scope) ([]listing, error) {
	var file clientFile
	if err := unmarshal(doc.json, &file, anyCase); err != nil {
		return nil, err
	}
	common, err := r.serversIn(file.MCPServers, s)
	if err == nil {
		common, err = r.withDefaultServers(common, s)
	}
	if err != nil {
		return nil, err
	}
	var settings struct {
		MCP struct {
			Servers  object   `json:"servers"`
			Allowed  []string `json:"allowed"`
			Excluded []string `json:"excluded"`
		} `json:"mcp"`
	}
	if common != nil || file.MCP["servers"] != nil { // beside these, "mcp" and "extensions" hold settings
		doc.keys["mcp"] = false
		doc.keys["servers"] = file.MCP["servers"] != nil
		file.MCP = nil
		file.Extensions = nil
		if err := unmarshal(doc.json, &settings, anyCase); err != nil {
			return nil, err
		}
	}
	dialect := dialectOf(s.file(), doc.keys)
	named := slices.Concat(file.Disabled, settings.MCP.Excluded)
	own := switches{servers: slices.Concat(named, settings.MCP.Allowed)}

	var listings []listing
	add := func(servers object, project string, off []string) {
		if len(servers) == 0 {
			return
		}
		workspace := resolve(workspaceOf(s.file()), project)
		var all, local switches
		if dialect.switches != nil {
			all, local, err = dialect.switches(r, s.file(), file, workspace)
		}
		if err != nil {
			r.report(s, "no server is started while its switches cannot be read", err)
			all.tools = []toolRules{{{pattern: "*"}}}
		}
		if filepath.Base(s.file()) != ".claude.json" { // whose projects' switches are for their own .mcp.json
			own = switches{servers: append(own.servers, local.servers...), tools: local.tools}
		}
		all.servers = slices.Concat(all.servers, named, off)
		for _, name := range slices.Sorted(maps.Keys(servers)) {
			l := listing{name: name, json: servers[name], project: project, workspace: workspace, dialect: dialect, switches: all}
			if settings.MCP.Allowed != nil && !slices.Contains(settings.MCP.Allowed, name) {
				l.switches.servers = []string{name}
			}
			listings = append(listings, l)
		}
	}
	// A node is in no project, so a server for all of them is off if it is in any.
	var offSomewhere []string
	for _, project := range file.Projects {
		offSomewhere = append(offSomewhere, project.Disabled...)
	}
	for _, servers := range []object{common, file.Servers, file.ContextServers, file.Extensions, file.MCP, settings.MCP.Servers} {
		add(servers, "", offSomewhere)
	}
	for _, l := range listings {
		if hasName(offSomewhere, l.name) {
			r.note(s, l.name, "it is not started, since one of the projects has switched it off")
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(file.Projects)) {
		add(file.Projects[folder].MCPServers, folder, file.Projects[folder].Disabled)
	}
	if len(listings) == 0 {
		r.report(s, "", errors.New("it lists no MCP server"))
	}
	r.noteUnmatched(s, listings, own)
	return listings, nil
}

// builtInTools are OpenCode's own that are named as a server's would be.
var builtInTools = []string{"apply_patch", "doom_loop", "external_directory"}

// noteUnmatched notes the switches that mean no server. Only a server's answer shows those that mean no tool.
func (r *reader) noteUnmatched(s scope, listings []listing, own switches) {
	unmatched := slices.DeleteFunc(own.servers, func(name string) bool {
		return slices.ContainsFunc(listings, func(l listing) bool { return l.isNamed(name) })
	})
	for _, rule := range slices.Concat(own.tools...) {
		matches := slices.ContainsFunc(listings, func(l listing) bool { return rule.toolsOf(l.name) != nil })
		if !matches && strings.Contains(rule.pattern, "_") && !slices.Contains(builtInTools, rule.pattern) {
			unmatched = append(unmatched, rule.pattern)
		}
	}
	for _, name := range unmatched {
		r.note(s, "", "the switch %s matches no server exactly", quoted(name))
	}
}
