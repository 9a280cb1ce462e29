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
	src     *Source
	members object
	status  string
}

// addServer keeps an entry of a registry if it is the latest of its name so far.
func (b *Batch) addServer(src *Source, position int, entry object) {
	meta := entry["_meta"].object()[registryMeta].object()
	if entry["server"].isObject() {
		entry = entry["server"].object()
	}
	name := entry["name"].text()
	if name == "" {
		b.skip(src, fmt.Sprint("server ", position), "it has no name")
		return
	}
	maps.Insert(meta, entry["version_detail"].members()) // the registry's first format
	s := server{src: src, members: entry, status: cmp.Or(meta["status"].text(), entry["status"].text())}
	s.Latest = meta.first("isLatest", "is_latest").isTrue()
	s.Version = semVer(cmp.Or(entry["version"].text(), meta["version"].text()))
	s.Published, _ = time.Parse(time.RFC3339, meta.first("publishedAt", "published_at", "release_date").text())
	if other, ok := b.servers[name]; !ok || cmp.Or(s.Compare(other.Release), cmp.Compare(src.Location, other.src.Location)) > 0 {
		b.servers[name] = s
	}
}

// draftServers drafts one skill for each server that can be reached.
func (b *Batch) draftServers() {
	for _, name := range slices.Sorted(maps.Keys(b.servers)) {
		s := b.servers[name]
		d := Draft{Source: s.src, Origin: fingerprint(name, s.src.target.Prefix), Item: name, Release: &s.Release}
		b.Origins[d.Origin] = true
		remote, endpoint := bestRemote(s.members["remotes"])
		switch {
		case s.status == "deleted":
			b.skip(s.src, name, "the registry has deleted it")
			continue
		case remote == nil:
			b.skip(s.src, name, "it has no remote endpoint")
			continue
		}
		owner, short, _ := strings.Cut(name, "/")
		d.Name = cmp.Or(s.members["title"].text(), short, name)
		d.Description = cmp.Or(s.members["description"].text(), fmt.Sprintf("The MCP server %s.", name))
		d.Version = s.Version
		d.CapabilityType = skill.API
		d.Provider = skill.Provider{Name: owner, URL: link(s.members.first("websiteUrl", "website_url"))}
		d.DocumentationURL = link(s.members["repository"].object()["url"])
		d.Tags = []string{"mcp", name}
		if s.status == "deprecated" {
			d.Tags = append(d.Tags, s.status)
		}
		d.Output = skill.Output{ContentType: "application/json", Description: "The answers of an MCP server. The request tools/list says what it can do."}

		auths, known := headerAuths(remote["headers"].items())
		d.secrets = known
		d.calledAt(endpoint, mcpTransport(transportOf(remote)), auths)
		b.addDraft(d)
	}
}

func transportOf(remote object) string { return remote.first("type", "transport_type").text() }

// bestRemote returns the first remote with a usable URL, passing over SSE, which is obsolete, if it can.
func bestRemote(remotes value) (best object, endpoint address) {
	for _, item := range remotes.items() {
		remote := item.object()
		at, ok := parseAddress(remote["url"].text())
		if ok && (best == nil || transportOf(best) == "sse" && transportOf(remote) != "sse") {
			best, endpoint = remote, at
		}
	}
	return best, endpoint
}

// headerAuths returns the headers that a caller must send. Their values are
// read only to learn the scheme, and to keep them out of other text.
func headerAuths(headers []value) ([]skill.Auth, secrets) {
	var required, optional []skill.Auth
	var known secrets
	declared := false
	for _, item := range headers {
		header := item.object()
		name, words := header["name"].text(), strings.Fields(header.first("value", "default").text())
		if name == "" {
			continue
		}
		auth := headerAuth(name, header["description"].text())
		if len(words) == 2 && strings.EqualFold(words[0], "bearer") {
			auth.Description = strings.TrimSpace("Send a bearer token. " + auth.Description)
		}
		secret := header.first("isSecret", "is_secret").isTrue() || credentialName.MatchString(name)
		if secret && len(words) > 0 && !placeholder.MatchString(words[len(words)-1]) {
			known.add(words[len(words)-1])
		}
		needed := header.first("isRequired", "is_required").isTrue()
		switch {
		case needed && secret:
			required, declared = append(required, auth), true
		case needed:
			required = append(required, customAuth(strings.TrimSpace("Send the "+name+" header. "+auth.Description), name))
		case secret:
			optional = append(optional, auth)
		}
	}
	// Optional credentials are alternatives to one another, so the first stands for them.
	if !declared && len(optional) > 0 {
		required = append(required, optional[0])
	}
	return required, known
}
