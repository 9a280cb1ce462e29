// Package upstream names the things that skills are imported or followed from:
// MCP servers, A2A agents, registries, saved descriptions of them, and folders of Agent Skills.
package upstream

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"

	"github.com/skillnode/skillnode/skill"
)

// Target is one thing to read. Exactly one of URL, Path, Folder and Command is set, unless it is Unusable.
// It holds secrets, so print, store and publish only what is cleaned of them.
type Target struct {
	// Name is its key in a client configuration, if it came from one.
	Name string
	// Qualifier ends the namespace of its ids, where another entry of its file would have the same.
	Qualifier string
	// Entries are those that led to it, outermost first.
	Entries []Entry
	// Unusable is set if one of those is at fault. The target is not read, but may have been making something private.
	Unusable bool
	// Followed says that its skills stand for the server that this host runs, and not for a copy that anyone could start.
	Followed bool

	URL     string
	Path    string // of a saved description; absolute, or "-" for standard input
	Folder  string // of Agent Skills, or one SKILL.md; absolute
	Command *Command

	Inherits Inheritance // for Command

	SSE       bool        // a configuration says that URL speaks the older SSE transport
	Header    http.Header // sent to URL's origin, and to no other
	Variables []Variable  // that were filled in
	Tools     Switches
	// Only, unless nil, has the names of the skills to take from Folder.
	Only []string

	Options
}

// OwnEntry returns the entry that names the target itself. The target must have one.
func (t Target) OwnEntry() Entry { return t.Entries[len(t.Entries)-1] }

// SourceEntries returns those of its entries that are in sources files.
func (t Target) SourceEntries() []Entry {
	if t.Name != "" {
		return t.Entries[:len(t.Entries)-1]
	}
	return t.Entries
}

// Offer returns the narrowest offer of the entries that led to it.
func (t Target) Offer() (offer Offer) {
	for _, entry := range t.Entries {
		offer = offer.And(entry.Offer)
	}
	return offer
}

// A Variable is a value that came from the environment or from a file.
type Variable struct{ Name, Value string }

// An Entry is a server in a client's configuration, or a source in a sources file, as it is written there.
type Entry struct {
	File    string
	Name    string // the server's, or the source's "from"
	Project string // the folder that it is for, in a file that lists several
	Key     string // a digest of those three
	// Members has a digest of each member, but for those that the fields below stand for.
	Members map[string]string

	Access skill.Access
	Only   []string
	Tools  Switches
	Offer  Offer
}

// Command starts an MCP server that speaks on standard input and output.
type Command struct {
	Program string
	Args    []string
	Env     map[string]string // added to what it inherits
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

// Digest stands for values that may be secret. Digests are stored, so the same values must always give the same one.
func Digest(parts ...any) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%#v", parts)))
}

// PortOf returns a URL's port, or else that of its scheme.
func PortOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}
