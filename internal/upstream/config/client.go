package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/unicode/norm"

	"github.com/skillnode/skillnode/internal/upstream"
)

// anyCase also matches across spellings: envFile is env_file, and mcpServers is mcp_servers.
var anyCase = json.MatchCaseInsensitiveNames(true)

// clientFile has every place where a client keeps its servers.
type clientFile struct {
	MCPServers     object `json:"mcpServers"`      // most clients
	Servers        object `json:"servers"`         // VS Code
	ContextServers object `json:"context_servers"` // Zed
	Extensions     object `json:"extensions"`      // Goose
	// MCP has OpenCode's servers, the "servers" of VS Code's settings, or Gemini CLI's switches.
	MCP      object `json:"mcp"`
	Projects map[string]struct {
		MCPServers object   `json:"mcpServers"`
		Disabled   []string `json:"disabledMcpServers"`
	} `json:"projects"` // Claude Code
}

// listing is one server in a client's file.
type listing struct {
	name      string
	json      []byte
	workspace string
	disabled  bool // by a list outside its entry
}

// isNamed also holds if one file composes an accent and the other does not.
func (l listing) isNamed(name string) bool { return norm.NFC.String(l.name) == norm.NFC.String(name) }

// client reads an MCP client's configuration.
func (r *reader) client(doc document, s scope) error {
	listings, err := listServers(doc, workspaceOf(s.file()))
	if err != nil {
		return err
	}
	if len(listings) == 0 {
		r.report(s, "", errors.New("it lists no MCP server"))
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
		picked := s.only == nil || slices.ContainsFunc(s.only, l.isNamed)
		if l.disabled || !picked && !misspelt {
			continue
		}
		s := s
		if !picked { // it may be the one that was meant
			s = s.asUnusable()
		}
		t, err := r.server(l, s)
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

func listServers(doc document, workspace string) ([]listing, error) {
	var file clientFile
	if err := unmarshal(doc.json, &file, anyCase); err != nil {
		return nil, err
	}
	var settings struct {
		MCP struct {
			Servers  object   `json:"servers"`
			Allowed  []string `json:"allowed"`
			Excluded []string `json:"excluded"`
		} `json:"mcp"`
	}
	if file.MCPServers != nil || file.MCP["servers"] != nil {
		file.MCP = nil
		if err := unmarshal(doc.json, &settings, anyCase); err != nil {
			return nil, err
		}
	}
	var listings []listing
	add := func(servers object, workspace string, allowed, excluded []string) {
		for _, name := range slices.Sorted(maps.Keys(servers)) {
			disabled := slices.Contains(excluded, name) || allowed != nil && !slices.Contains(allowed, name)
			listings = append(listings, listing{name, servers[name], workspace, disabled})
		}
	}
	for _, servers := range []object{file.MCPServers, file.Servers, file.ContextServers, file.Extensions, file.MCP, settings.MCP.Servers} {
		add(servers, workspace, settings.MCP.Allowed, settings.MCP.Excluded)
	}
	for _, folder := range slices.Sorted(maps.Keys(file.Projects)) {
		add(file.Projects[folder].MCPServers, resolve(workspace, folder), nil, file.Projects[folder].Disabled)
	}
	return listings, nil
}

// workspaceOf returns the folder that a client would have open when it reads the file.
func workspaceOf(file string) string {
	dir := resolve("", filepath.Dir(file))
	switch filepath.Base(dir) {
	case ".vscode", ".cursor", ".gemini", ".codex", ".copilot", ".github", ".zed", ".claude-plugin":
		return filepath.Dir(dir)
	}
	return dir
}
