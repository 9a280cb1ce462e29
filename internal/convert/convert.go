// Package convert turns descriptions of MCP tools, MCP servers and A2A agents
// into skills. It touches neither the network nor the disk.
//
// The documents of a target are read into drafts, each of which knows where it came from
// but not yet its id. A definition that repeats a secret gives none. A draft is then named and validated.
package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// Result is what one target offers.
type Result struct {
	Skills         []*source.Skill // none holds a secret
	Notes, Skipped []Remark
}

// Convert returns the skills in the documents that were read from a target.
// Their ids are distinct, and owe nothing to the order in the documents.
func Convert(target upstream.Target, documents ...Document) (Result, error) {
	var b Batch
	if err := b.Add(target, documents...); err != nil {
		return Result{}, err
	}
	var skills []*source.Skill
	taken := map[string]bool{}
	for _, d := range b.Drafts() {
		id := d.FreeID(func(id string) bool { return taken[id] })
		s, err := d.Render(id, target.Access)
		if err != nil {
			b.skip(d.Source, d.Item, err.Error())
			continue
		}
		taken[id] = true
		skills = append(skills, s)
	}
	return Result{skills, b.Notes, b.Skipped}, nil
}

// Batch gathers the drafts of several targets, for a caller that chooses their ids.
type Batch struct {
	Notes, Skipped []Remark
	// Origins has the origin of every draft, and of what was read and gave none.
	// It is false for one that was read only in part.
	Origins map[string]bool
	Sources []*Source

	drafts  []Draft
	servers map[string]server // the latest release of each origin, from whichever target
}

// Add drafts the skills in the documents that were read from a target.
func (b *Batch) Add(target upstream.Target, documents ...Document) error {
	if err := Check(target.Options); err != nil {
		return err
	}
	if b.Origins == nil {
		b.Origins, b.servers = map[string]bool{}, map[string]server{}
	}
	src := NewSource(target)
	for _, doc := range documents {
		src.partial = doc.NextCursor() != "" || doc.Notes != nil
		// A file's path may be used again for another server, unless the file is a whole registry.
		src.Complete = !src.partial && (target.Path == "" || target.Path != "-" && doc.IsRegistry() && doc.about != nil)
		if target.Path != "" {
			src.Digest = Digest(doc.text)
		}
		if err := b.add(src, doc); err != nil {
			return err
		}
	}
	if len(documents) > 0 && documents[len(documents)-1].NextCursor() != "" {
		b.note(src, "", "it is one page of a longer list")
	}
	b.Sources = append(b.Sources, src)
	return nil
}

// Drafts returns what was added, without repeats. Call it once, after the last Add.
func (b *Batch) Drafts() []Draft {
	b.draftServers()
	return arrange(b.drafts)
}

func (b *Batch) skip(src *Source, item, reason string) {
	b.Skipped = append(b.Skipped, src.Remark(item, reason))
}

func (b *Batch) note(src *Source, item, text string) {
	b.Notes = append(b.Notes, src.Remark(item, text))
}

var dottedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$`)

// CouldBeID reports whether a draft might be given that id. Such an id is safe in a file's name.
func CouldBeID(id string) bool { return dottedName.MatchString(id) }

// Check returns an error, which starts with the option's name, if the options cannot work.
func Check(o upstream.Options) error {
	if prefix := strings.TrimSuffix(o.Prefix, "."); prefix != "" && (!dottedName.MatchString(prefix) || len(prefix) > maxNamespace) {
		return fmt.Errorf("prefix %.120q is not a reverse domain of at most %d characters, such as com.example", o.Prefix, maxNamespace)
	}
	if _, ok := parseEndpoint(o.Endpoint); o.Endpoint != "" && !ok {
		return fmt.Errorf("endpoint %q is not an absolute URL, such as https://example.com/mcp", displayURL(o.Endpoint))
	}
	if _, err := skill.ParseAccess(string(cmp.Or(o.Access, skill.Public))); err != nil {
		return fmt.Errorf("access: %w", err)
	}
	if _, err := skill.ParseType(string(cmp.Or(o.Type, skill.API))); err != nil {
		return fmt.Errorf("type: %w", err)
	}
	return nil
}
