package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// isEntry reports whether a value says how to reach one server.
func isEntry(value jsontext.Value) bool {
	var members object
	_ = unmarshal(value, &members) // anything else has none
	return members["command"].Kind() == '"' || members["url"].Kind() == '"'
}

// flatServers returns the servers of a file that has nothing else, as a plugin's often does, and nil for any other file.
func flatServers(top object) (servers object) {
	hasEntry := false
	servers = maps.Clone(top)
	delete(servers, "$schema")
	for _, value := range servers {
		if value.Kind() != '{' {
			return nil
		}
		hasEntry = hasEntry || isEntry(value)
	}
	if !hasEntry {
		return nil
	}
	return servers
}

// serversIn reads "mcpServers". Beside the usual object, that may be a plugin's file, or a list of files or of Continue's entries.
func (r *reader) serversIn(value jsontext.Value, s scope) (servers object, err error) {
	items := []jsontext.Value{value}
	switch value.Kind() {
	case 0, 'n':
		return nil, nil
	case '{':
		err = unmarshal(value, &servers)
		return servers, err
	case '[':
		_ = unmarshal(value, &items) // it has been parsed before
	}
	servers = object{}
	for _, item := range items {
		found, err := r.serversOfItem(item, s)
		if err != nil {
			return nil, err
		}
		for name, entry := range found {
			if servers[name] != nil {
				return nil, fmt.Errorf("the server %s is repeated; keep one", quoted(name))
			}
			servers[name] = entry
		}
	}
	return servers, nil
}

func (r *reader) serversOfItem(item jsontext.Value, s scope) (object, error) {
	var path string
	if unmarshal(item, &path) == nil {
		return r.pluginServers(path, s)
	}
	var entry struct {
		Name scalar `json:"name"`
		Uses scalar `json:"uses"`
	}
	if unmarshal(item, &entry, anyCase) != nil || entry.Name+entry.Uses == "" {
		return nil, errors.New(`"mcpServers" must have servers by name, a list of servers that each have a "name", or a plugin's file`)
	}
	return object{string(cmp.Or(entry.Name, entry.Uses)): item}, nil
}

// pluginServers reads a file that a plugin names. Its entries count as the plugin's own, so that naming another file needs approval.
func (r *reader) pluginServers(name string, s scope) (object, error) {
	name = strings.TrimPrefix(name, "${CLAUDE_PLUGIN_ROOT}/")
	if !s.local() || !filepath.IsLocal(name) || hasScheme.MatchString(name) {
		return nil, errors.New(`"mcpServers" may name only a file in the folder of a local plugin`)
	}
	path := resolve(workspaceOf(s.file()), name)
	var top object
	if err := r.readJSON(&top, path); err != nil {
		return nil, err
	}
	if top["mcpServers"] == nil {
		maps.DeleteFunc(top, func(_ string, value jsontext.Value) bool { return value.Kind() != '{' }) // such as a description
		return top, nil
	}
	var servers object
	if err := unmarshal(top["mcpServers"], &servers); err != nil {
		return nil, Problem{File: path, Err: err}
	}
	return servers, nil
}

// defaultFileOf returns nothing unless path is the manifest of a plugin whose client has such a file.
func defaultFileOf(path string) string {
	if filepath.Base(path) != "plugin.json" {
		return ""
	}
	return dialectOf(path, nil).defaultFile
}

// withDefaultServers adds those of a plugin's default file. The manifest's own replace any of the same name.
func (r *reader) withDefaultServers(own object, s scope) (object, error) {
	name := defaultFileOf(s.file())
	if name == "" || !s.local() {
		return own, nil
	}
	defaults, err := r.pluginServers(name, s)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	servers := object{}
	maps.Copy(servers, defaults)
	maps.Copy(servers, own)
	return servers, nil
}
