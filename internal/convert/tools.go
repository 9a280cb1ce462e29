package convert

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

// addTools drafts one skill for each MCP tool. Saved lists often have a few
// words on the server beside the tools.
func (b *Batch) addTools(src *Source, doc Document) error {
	info := doc.about.first("serverInfo", "server_info").object()
	service := cmp.Or(info["name"].text(), doc.about["server"].text())
	endpoint, reachable := parseAddress(cmp.Or(src.target.Endpoint, doc.about["url"].text()))
	if !reachable && len(doc.items) > 0 { // an empty list needs no endpoint
		return errors.New("a tool list does not say where its server is; add --endpoint URL")
	}
	auths, known := declaredAuth(doc.about)
	if own, ok := parseAddress(doc.about["url"].text()); ok && own.url != endpoint.url && endpoint.auths() == nil {
		auths = append(auths, own.auths()...) // it is the same server under another address
	}
	origin := b.serviceOrigin(src, service)
	if len(doc.items) == 0 {
		b.note(src, "", "it lists no tools")
	}

	for i, item := range doc.items {
		tool := item.object()
		if !isNamed(tool) {
			b.skip(src, fmt.Sprint("tool ", i+1), "it has no name to be called by")
			continue
		}
		name := cmp.Or(tool["name"].exact(), tool["name"].text())
		d := Draft{Source: src, Origin: origin, service: service, Item: name, secrets: known}
		d.Name = cmp.Or(tool["title"].text(), tool["annotations"].object()["title"].text(), name)
		d.Description = cmp.Or(tool["description"].text(), fmt.Sprintf("The MCP tool %s.", name))
		d.Version = semVer(info.first("version", "server_version").text())
		d.CapabilityType = skill.Plugin
		d.Provider.URL = link(info["websiteUrl"])
		d.DocumentationURL = link(info["repo_url"])
		d.Tags = []string{"mcp", name}
		d.calledAt(endpoint, mcpTransport(doc.about["transport"].text()), auths)
		d.Output = skill.Output{
			ContentType: "application/json",
			Description: fmt.Sprintf("The result of the MCP request tools/call, with the name %q and the inputs as its arguments.", name),
		}
		if schema := embedded(tool.first("outputSchema", "output_schema")); schema.isObject() {
			d.Output.Schema = jsontext.Value(schema)
			d.Output.Description += " The schema is that of its structuredContent."
		}
		if err := b.setInputs(&d, tool.first("inputSchema", "input_schema", "parameters", "arguments")); err != nil {
			b.skip(src, name, err.Error())
			continue
		}
		b.addDraft(d)
	}
	return nil
}

// declaredAuth reads what a saved tool list says of authentication.
func declaredAuth(about object) ([]skill.Auth, secrets) {
	var headers []value
	for name, val := range about["headers"].members() {
		headers = append(headers, fmt.Appendf(nil, `{"name":%s,"value":%s}`, quote(name), val))
	}
	auths, known := headerAuths(headers)
	if auths == nil {
		auths = namedAuth(cmp.Or(about["auth"].text(), about["auth"].object()["type"].text()), nil)
	}
	return auths, known
}

func mcpTransport(name string) string {
	name = strings.ToLower(name)
	if strings.Contains(name, "http") {
		return "streamable-http"
	}
	if name == "sse" {
		return name
	}
	return ""
}
