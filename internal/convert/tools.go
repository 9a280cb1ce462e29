package convert

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

var (
	registryName = regexp.MustCompile(`^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$`)
	// inputMembers are the names that a tool's input schema goes by: in MCP, in model APIs and in catalogues.
	inputMembers = []string{"inputSchema", "parameters", "parametersJsonSchema", "arguments"}
)

// toolServer is what a tool list and its target say of the server.
type toolServer struct {
	serverJSON
	way
	name       string // as it calls itself
	formerHost string
	schemes    object // of security, which a tool may name
	secrets    secrets
}

// addTools drafts one skill for each MCP tool.
func (b *Batch) addTools(src *Source, doc Document) error {
	if doc.about.tooLargeForServer() {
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
	common.DocumentationURL = link(value(s.Repository).fields().get("url"))
	common.endpoint = s.at
	if !registryName.MatchString(s.Name) {
		s.Title, s.Name = cmp.Or(s.Title, s.name), strings.ReplaceAll(common.namespace(), "_", "-")+"/"+shorten(label(cmp.Or(s.name, "server")), maxName-1)
	}
	common.native = skill.Native{Protocol: skill.MCP, Server: s.published()}
	if len(doc.items) == 0 {
		b.note(src, "", "it lists no tools")
	}
	b.noteAddress(src, s.at)

	for i, item := range doc.items {
		name := toolName(item)
		switch {
		case strings.TrimSpace(name) == "":
			b.skip(src, fmt.Sprint("tool ", i+1), "it has no name to be called by")
		case !src.enables(name):
		case s.secrets.in(name):
			b.skip(src, fmt.Sprint("tool ", i+1), "its name holds a value from the configuration, which is never published")
		case item.tooLarge():
			b.skip(src, name, errTooLarge.Error())
		default:
			b.addTool(common, s, s.secrets.clean(item))
		}
	}
	return nil
}

func toolName(tool value) string {
	name := tool.fields().get("name")
	return cmp.Or(name.exact(), name.text())
}

func (b *Batch) addTool(d Draft, s toolServer, item value) {
	own := security{schemes: s.schemes}.of(item.fields())
	s.auths = slices.Concat(s.auths, own)
	item = withoutSecretMembers(item, "")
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

// readToolServer reads the few words on the server that stand beside most lists, or the server.json that holds one.
func (src *Source) readToolServer(doc Document) (toolServer, bool) {
	about, f := doc.about, doc.about.fields()
	header := headerMap(f.get("headers"))
	own, ok := src.address(f.get("url").text())
	if doc.live {
		own, ok = src.configured(f.get("url").text())
	}
	found := slices.Concat(own.secrets, headerSecrets(header))
	names := []string{serverInfo(f).get("name").text()}
	for _, item := range doc.items {
		names = append(names, toolName(item))
	}
	s := toolServer{secrets: src.secretsBeside(names, found), formerHost: cmp.Or(src.endpoint.host, own.host)}
	if doc.live {
		s.formerHost = cmp.Or(src.endpoint.host, src.asked.host)
	}

	f = s.secrets.clean(about).fields()
	info := serverInfo(f)
	maps.Copy(header, src.target.Header)
	if isServer(f) && !f.get("url").present() {
		var more secrets
		s.serverJSON, more = src.readServer(unwrapServer(about))
		s.name, s.secrets = s.Name, s.secrets.with(more)
	} else {
		s.name = cmp.Or(info.get("name").text(), f.get("server").text(), f.get("name").text())
		if strings.Contains(s.name, hidden) { // it is also an argument, as the name of an image or a module often is
			s.name = cmp.Or(src.target.Name, s.name)
		}
		instructions, _, _ := strings.Cut(f.get("instructions").text(), "\n")
		s.serverJSON = serverJSON{
			Name: s.name, Title: info.get("title").text(), Description: cmp.Or(info.get("description").text(), instructions),
			Version: info.get("version", "serverVersion").text(), WebsiteURL: link(info.get("websiteUrl")),
		}
		if repository := link(info.get("repoUrl")); repository != "" {
			s.Repository = jsontext.Value(encode(map[string]string{"url": repository, "source": "git"}))
		}
		if ok || src.endpoint.url != "" {
			s.Remotes = []remote{{Type: mcpTransport(f.get("transport").text()), Headers: sentHeaders(header), at: own.callable()}}
		}
	}
	declared := readSecurity(f)
	s.schemes = declared.schemes
	if src.target.Command != nil && src.endpoint.url == "" {
		s.Remotes, s.way = nil, src.commandWay(s.name)
		if src.command.Identifier != "" {
			s.Packages = []pkg{src.command}
		}
		return s, true
	}
	s.way, ok = src.reach(&s.serverJSON, declared.of(nil))
	return s, ok
}

// serverInfo is in _meta from the protocol's version of 2026.
func serverInfo(about fields) fields {
	if info := about.get("serverInfo"); info.isObject() {
		return info.fields()
	}
	return about.get("_meta").fields().get("io.modelcontextprotocol/serverInfo").fields()
}

// commandWay names the command's package, or else only the command's entry.
func (src *Source) commandWay(service string) way {
	if src.command.Identifier != "" {
		return src.command.way()
	}
	name := shorten(label(cmp.Or(src.target.Name, service)), maxName)
	if strings.Trim(name, "0123456789") == "" { // it would read as a port
		name = "server-" + name
	}
	return way{
		at: address{url: "stdio:" + name}, transport: stdio, auths: src.command.auths(),
		advice: " The server is a command on its publisher's host.",
	}
}
