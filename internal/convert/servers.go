package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/skillnode/skillnode/skill"
)

const registryMeta = "io.modelcontextprotocol.registry/official"

// Release places one version of a registry's server among the others.
type Release struct {
	Latest    bool      `json:"latest,omitzero"`
	Published time.Time `json:"published,omitzero"`
	Version   string    `json:"version"`
}

// Compare trusts the registry over version numbers, which may be anything.
func (a Release) Compare(b Release) int {
	switch {
	case a.Latest && !b.Latest:
		return 1
	case b.Latest && !a.Latest:
		return -1
	}
	return cmp.Or(a.Published.Compare(b.Published), semver.Compare("v"+a.Version, "v"+b.Version), cmp.Compare(a.Version, b.Version))
}

// server is one server.json.
type server struct {
	Release
	src    *Source
	name   string
	json   value
	status string
}

// unwrapServer returns the server.json in an item of a registry's list.
func unwrapServer(item value) value {
	if inner := item.fields().get("server"); inner.isObject() {
		return inner
	}
	return item
}

// addServer keeps an item of a registry if it is the latest of its name so far.
func (b *Batch) addServer(src *Source, position int, item value) {
	s := server{src: src, json: unwrapServer(item)}
	entry, meta := s.json.fields(), item.fields().get("_meta").fields().get(registryMeta).fields()
	s.name = entry.get("name").text()
	if s.name == "" {
		b.skip(src, fmt.Sprint("server ", position), "it has no name")
		return
	}
	maps.Copy(meta, entry.get("versionDetail").fields()) // the registry's first format
	s.status = strings.ToLower(cmp.Or(meta.get("status").text(), entry.get("status").text()))
	s.Latest = meta.get("isLatest").isTrue()
	s.Version = semVer(cmp.Or(src.secrets.leaveOut(entry.get("version")).text(), src.secrets.leaveOut(meta.get("version")).text()))
	s.Published, _ = time.Parse(time.RFC3339, meta.get("publishedAt", "releaseDate").text())
	origin := fingerprint(s.name, src.target.Prefix)
	if other, ok := b.servers[origin]; !ok || cmp.Or(s.Compare(other.Release), cmp.Compare(src.Location, other.src.Location)) > 0 {
		b.servers[origin] = s
	}
}

// draftServers drafts one skill for each server that can be reached or run.
func (b *Batch) draftServers() {
	byName := func(x, y string) int {
		return cmp.Or(cmp.Compare(b.servers[x].name, b.servers[y].name), cmp.Compare(x, y))
	}
	for _, origin := range slices.SortedFunc(maps.Keys(b.servers), byName) {
		b.Origins[origin] = true
		switch s := b.servers[origin]; {
		case s.status == "deleted":
			b.skip(s.src, s.name, "the registry has deleted it")
		case s.json.tooLargeForServer():
			b.skip(s.src, s.name, errTooLarge.Error())
		default:
			b.draftServer(origin, s)
		}
	}
	clear(b.servers)
}

func (b *Batch) draftServer(origin string, s server) {
	described, known := s.src.readServer(s.json)
	w, reachable := s.src.reach(&described, readSecurity(known.leaveOut(s.json).fields()).of(nil))
	if described.Name == "" {
		b.skip(s.src, s.name, known.holdBack(quote(s.name)))
		return
	}
	if !reachable {
		b.skip(s.src, s.name, "it has neither a remote endpoint nor a package")
		return
	}
	d := Draft{Source: s.src, Origin: origin, Item: described.Name, Release: &s.Release}
	owner, short, _ := strings.Cut(d.Item, "/")
	d.Name = cmp.Or(described.Title, short, d.Item)
	d.Description = cmp.Or(described.Description, fmt.Sprintf("The MCP server %s.", d.Item))
	d.Version = s.Version
	d.CapabilityType = skill.API
	d.Provider = skill.Provider{Name: owner, URL: described.WebsiteURL}
	d.DocumentationURL = link(quote(described.Repository.URL))
	d.Tags = []string{"mcp", d.Item}
	if s.status == "deprecated" {
		d.Tags = append(d.Tags, s.status)
	}
	d.Inputs = w.inputs
	d.Output = skill.Output{ContentType: "application/json", Description: "The answers of an MCP server. The request tools/list says what it can do." + w.advice}
	d.calledAt(w)
	d.native = skill.Native{Protocol: skill.MCP, Server: described.published()}
	b.addDraft(d)
}
