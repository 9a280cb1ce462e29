package convert

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

const (
	// agentSkillsNamespace is for a node without a domain. It owes nothing to a folder's
	// path, so that every checkout of a repository gives the same ids.
	agentSkillsNamespace = "skills"

	// These keep an entry within its limit, beside the longest description.
	maxTags    = 32
	maxTagSize = 64
)

// FrontMatter is what a SKILL.md says of itself. Only Name and Description must be set.
type FrontMatter struct {
	Name, Description, Version, Author string
	Tags                               []string
	// Internal is metadata.internal, which makes the skill private.
	Internal bool
	// Plugin names the plugin that the skill is part of. Its name is unique only there.
	Plugin string
}

// AgentSkill returns an Agent Skill without its files, and a name for its folder. Without a prefix
// its id is in the domain of publicURL, which is where its endpoint is, and which may be empty.
func AgentSkill(front FrontMatter, options upstream.Options, publicURL string) (s *source.Skill, folder string, err error) {
	d := Draft{Descriptor: skill.Descriptor{
		Protocol: skill.Protocol{Version: string(skill.BaseEdition)},
		Name:     clip(front.Name, 200), Description: clip(front.Description, maxDescription), Version: semVer(front.Version),
		CapabilityType: cmp.Or(options.Type, skill.Knowledge), Access: cmp.Or(options.Access, skill.Public),
		Provider: skill.Provider{Name: clip(cmp.Or(front.Author, domainOf(publicURL), "Agent Skills"), 200)},
		Endpoint: skill.Endpoint{URL: skill.AgentSkillEndpoint, Method: "GET"},
		Inputs:   []skill.Parameter{},
		Output:   skill.Output{ContentType: "text/markdown", Description: "The skill's SKILL.md. Its links lead to the skill's other files."},
		Auth:     skill.Auth{Type: noAuth},
		Tags:     []string{string(skill.AgentSkills)},
	}}
	d.ID = AgentSkillLineage(front, options, publicURL) + d.major()
	if front.Internal {
		d.Access = skill.Private
	}
	if d.Access != skill.Public {
		d.Auth = skill.Auth{Type: "api_key", Header: "X-API-Key", Description: "A token of the bridge that serves this descriptor."}
	}
	for _, tag := range front.Tags {
		tag = strings.TrimSpace(tag)
		if tag != "" && len(tag) <= maxTagSize && len(d.Tags) < maxTags && !slices.Contains(d.Tags, tag) {
			d.Tags = append(d.Tags, tag)
		}
	}
	s, err = skillOf(&d.Descriptor)
	if !strings.Contains(front.Name, "/") && skill.CheckFilePath(front.Name) == nil {
		return s, front.Name, err
	}
	return s, front.label(), err
}

// AgentSkillLineage returns the id that AgentSkill gives, less its major version. It reads only the name and the plugin.
func AgentSkillLineage(front FrontMatter, options upstream.Options, publicURL string) string {
	namespace := agentSkillsNamespace
	if domain := domainOf(publicURL); domain != "" {
		namespace = shorten(reverseDomain(domain), maxNamespace)
	}
	namespace = cmp.Or(strings.TrimSuffix(options.Prefix, "."), namespace)
	if front.Plugin != "" {
		namespace += "." + shorten(label(front.Plugin), maxQualifier)
	}
	return namespace + "." + front.label()
}

// label returns the name as it stands in an id.
func (front FrontMatter) label() string {
	name := shorten(label(front.Name), maxName)
	if strings.ContainsFunc(front.Name, func(r rune) bool { return r >= utf8.RuneSelf }) { // what is left of it may be another's too
		name += "-" + fingerprint(front.Name)[:6]
	}
	return name
}

// domainOf returns "" for no URL, and for a local one.
func domainOf(publicURL string) string {
	if u, err := url.Parse(publicURL); err == nil && !isLocal(u.Hostname()) {
		return u.Hostname()
	}
	return ""
}
