// Package upstream names the things that skills are imported or followed from:
// MCP servers, A2A agents, registries, saved descriptions of them, and folders of Agent Skills.
package upstream

import (
	"net/http"
	"reflect"
	"slices"

	"github.com/skillnode/skillnode/skill"
)

// Target is one thing to read. Exactly one of URL, Path, Folder and Command is set.
// It holds secrets, so print, store and publish only what is cleaned of them.
type Target struct {
	// Name is its key in a client configuration, if it came from one.
	Name string

	URL     string
	Path    string // of a saved description; absolute, or "-" for standard input
	Folder  string // of Agent Skills, or one SKILL.md; absolute
	Command *Command

	SSE    bool        // a configuration says that URL speaks the older SSE transport
	Header http.Header // sent to URL's origin, and to no other
	// Secrets are the values that were put in for variables.
	Secrets []string
	// EnabledTools, unless nil, are the only tools to publish. DisabledTools are left out.
	EnabledTools, DisabledTools []string
	// Only, unless nil, has the names of the skills to take from Folder.
	Only []string

	Options
}

// Hides reports whether t names the same thing as other and asks for narrower access, so
// that other must not be published. One with its own access and prefix was meant as a second listing.
// Folders may overlap in part, so only their skills can be compared.
//
// A target that names nothing stands for an entry whose source was not found. It may have meant any part of a configuration or a folder.
func (t Target) Hides(other Target) bool {
	narrower := t.Access != other.Access && Narrowest(t.Access, other.Access) == t.Access && t.Access != skill.Public
	switch {
	case !narrower, other.Access != "" && other.Prefix != t.Prefix, t.Folder != "":
		return false
	case t.URL == "" && t.Path == "" && t.Command == nil:
		return other.Name != "" || other.Folder != ""
	}
	return t.URL == other.URL && t.Path == other.Path && reflect.DeepEqual(t.Command, other.Command)
}

// Narrowest returns the access that shows a skill to fewer. An empty one gives way to any other.
func Narrowest(a, b skill.Access) skill.Access {
	widestFirst := []skill.Access{skill.Public, skill.Restricted, skill.Private}
	if slices.Index(widestFirst, a) > slices.Index(widestFirst, b) {
		return a
	}
	return b
}

// Command starts an MCP server that speaks on standard input and output.
type Command struct {
	Program string
	Args    []string
	Env     map[string]string // added to this process's environment
	Dir     string
}

// Options say what a target leaves open, or override it. Each may be empty.
type Options struct {
	// Endpoint is where the skills are called.
	Endpoint string
	// Prefix starts every id, in place of the target's own domain or name.
	Prefix string
	// Access replaces the default: restricted if it needs authentication, and else public.
	Access skill.Access
	// Type replaces the default: plugin for tools, api for servers, task for A2A skills.
	Type skill.Type
}
