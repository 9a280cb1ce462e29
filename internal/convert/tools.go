package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/skill"
)

// inputMembers are the names that a tool's input schema goes by: in MCP, in model APIs and in catalogues.
var inputMembers = []string{"inputSchema", "parameters", "parametersJsonSchema", "arguments"}

// addTools drafts one skill for each MCP tool.
func (b *Batch) addTools(src *Source, doc Document) error {
	if doc.about.tooLargeForServer() || doc.listing != nil && value(doc.listing.ServerInfo).tooLarge() {
		return errTooLarge
	}
	s, reachable := src.readToolServer(doc)
	if !reachable && len(doc.items) > 0 { // an empty list needs no endpoint
		return errors.New("a tool list does not say where its server is; add --endpoint URL")
	}
	if src.target.Name != "" && s.name == "skillnode" {
		b.note(src, "", "it is skillnode's own entry, and is passed over")
		return nil
	}
	common := Draft{Source: src, service: s.name, formerHost: s.formerHost}
	common.Origin = b.serviceOrigin(common)
	common.Version = semVer(s.Version)
	common.CapabilityType = skill.Plugin
	common.Provider.URL = s.WebsiteURL
	common.DocumentationURL = link(quote(s.Repository.URL))
	common.endpoint = s.at
	if !serverjson.IsName(s.Name) {
		s.Title, s.Name = cmp.Or(s.Title, s.name), strings.ReplaceAll(common.namespace(), "_", "-")+"/"+shorten(label(cmp.Or(s.name, "server")), maxName-1)
	}
	common.native = skill.Native{Protocol: skill.MCP, Server: s.published()}
	if len(doc.items) == 0 {
		b.note(src, "", "it lists no tools")
	}
	b.noteAddress(src, s.at)

	var names []string
	for i, item := range doc.items {
		name := toolName(item)
		names = append(names, name)
		switch {
		case strings.TrimSpace(name) == "":
			b.skip(src, fmt.Sprint("tool ", i+1), "it has no name to be called by")
		case src.target.Tools.Allow(name) && b.admits(src, s.secrets, name, item):
			b.addTool(common, s, item)
		}
	}
	b.noteSwitches(src, names)
	return nil
}

// admits reports whether a tool's or an A2A skill's definition may be published, and else says why not.
func (b *Batch) admits(src *Source, known secrets, name string, definition value) bool {
	reason := errTooLarge.Error()
	if !definition.tooLarge() {
		reason = known.holdBack(definition)
	}
	if reason != "" {
		b.skip(src, known.hide(name), reason)
	}
	return reason == ""
}

func (b *Batch) noteSwitches(src *Source, tools []string) {
	for _, name := range src.target.Tools.Unmatched(tools) {
		b.note(src, name, "the configuration has a switch for this tool, but the server has none of exactly that name")
	}
}

func toolName(tool value) string {
	name := tool.fields().get("name")
	return cmp.Or(name.exact(), name.text())
}

func (b *Batch) addTool(d Draft, s toolServer, item value) {
	own := security{schemes: s.security.schemes}.of(item.fields())
	s.auths = slices.Concat(s.auths, own)
	tool := item.fields()
	d.Item = toolName(item)
	d.Name = cmp.Or(tool.get("title").text(), tool.get("annotations").fields().get("title").text(), d.Item)
	d.Description = cmp.Or(tool.get("description").text(), fmt.Sprintf("The MCP tool %s.", d.Item))
	d.Tags = []string{"mcp", d.Item}
	d.calledAt(s.way)
	d.Output = skill.Output{
		ContentType: "application/json",
		Description: fmt.Sprintf("The result of the MCP request tools/call, with the name %q and the inputs as its arguments.", d.Item),
	}
	if schema := embedded(tool.get("outputSchema")); schema.isObject() {
		d.Output.Schema = jsontext.Value(schema)
		d.Output.Description += " The schema is that of its structuredContent."
	}
	d.Output.Description += s.advice
	given := tool.get(inputMembers...)
	if !given.present() {
		d.Output.Description += " Its source does not say what arguments it takes; tools/list does."
		b.note(d.Source, d.Item, "it has no input schema, so its inputs are unknown")
	}
	schema, err := b.setInputs(&d, given)
	if err != nil {
		b.skip(d.Source, d.Item, err.Error())
		return
	}
	if !item.object()["inputSchema"].isObject() && given.present() && schema != nil { // it was not saved as MCP spells it
		item = item.without(inputMembers...).without("type").with("inputSchema", schema)
	}
	d.native.Tool = jsontext.Value(item)
	b.addDraft(d)
}
