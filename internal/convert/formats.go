package convert

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

// ErrUnknownFormat is wrapped by every error of [Parse], and names what it reads.
var ErrUnknownFormat = errors.New("skillnode reads an MCP tool list (a tools/list result, or tools as MCP or a model's API spells them), " +
	"an MCP registry server.json or a page or dump of them, an A2A agent card, an MCP client configuration in a local file, and a live MCP server at a URL")

type format int

const (
	toolList format = iota
	serverList
	cardList
)

// Document is a description whose format is known.
type Document struct {
	// Notes are what its reader wants the user to know.
	Notes []string

	text    []byte   // as it was read
	listing *Listing // in place of text and about, for a live MCP server
	format  format
	items   []value // tools, servers or cards
	about   value   // what surrounds their array
}

// IsRegistry reports whether the document lists MCP servers.
func (d Document) IsRegistry() bool { return d.format == serverList }

// IsCard reports whether the document describes A2A agents.
func (d Document) IsCard() bool { return d.format == cardList }

// Card returns the agent card that the document is, or nil.
func (d Document) Card() []byte {
	if !d.IsCard() || len(d.items) != 1 {
		return nil
	}
	return d.items[0]
}

// IsLive reports whether the document is what an MCP server listed in a session.
func (d Document) IsLive() bool { return d.listing != nil }

// NextCursor is set if the document is a page and others follow.
func (d Document) NextCursor() string {
	if d.format == serverList {
		return d.about.fields().get("metadata").fields().get("nextCursor").exact()
	}
	return d.about.fields().get("nextCursor").exact()
}

// Parse reads a saved or fetched description. It keeps data.
func Parse(data []byte) (Document, error) {
	doc, err := recognise(data)
	doc.text = data
	return doc, err
}

// recognise goes by shape alone: the versions that documents state are often wrong.
func recognise(data []byte) (Document, error) {
	root, err := parseJSON(data)
	if err == nil {
		root, err = unwrapAnswers(root)
	}
	if err != nil {
		return Document{}, fmt.Errorf("%w; %w", err, ErrUnknownFormat)
	}
	top := root.fields()
	switch {
	case top.get("protocol").isObject() && top.get("provider").isObject():
		return Document{}, fmt.Errorf("it is already a skill descriptor or index, and can be published as it is; %w", ErrUnknownFormat)
	case isCard(top):
		return Document{format: cardList, items: []value{root}}, nil
	case listOf(top.get(toolMembers...), isListedTool) && (!isServer(top) || !saysNone(top.get(toolMembers...))):
		return toolsIn(root), nil
	case isServer(top):
		return Document{format: serverList, items: []value{root}}, nil
	case listOf(top.get("servers"), isServer) && !top.get("openapi").present():
		return Document{format: serverList, items: top.get("servers").items(), about: root.without("servers")}, nil
	case listOf(root, isCard):
		return Document{format: cardList, items: root.items()}, nil
	case listOf(root, isServer):
		return Document{format: serverList, items: root.items()}, nil
	case listOf(root, isTool), wrapsTools(top), isNamed(top) && top.get(inputMembers...).present():
		return Document{format: toolList, items: unwrapTools(root.list())}, nil
	}
	return Document{}, fmt.Errorf("its format is unknown; %w", ErrUnknownFormat)
}

// toolMembers are the names that a list of tools goes by.
var toolMembers = []string{"tools", "functions"}

func toolsIn(holder value) Document {
	return Document{format: toolList, items: unwrapTools(holder.fields().get(toolMembers...).items()), about: holder.without("tools", "functions", "resources", "prompts")}
}

// wrappedTools are the members in which the APIs of OpenAI and Gemini put tools.
var wrappedTools = []string{"function", "functionDeclarations"}

func unwrapTools(items []value) []value {
	var tools []value
	for _, item := range items {
		if f := item.fields(); wrapsTools(f) {
			tools = append(tools, f.get(wrappedTools...).list()...)
		} else {
			tools = append(tools, item)
		}
	}
	return tools
}

// parseJSON returns several messages, of an event stream or one to a line, as an array.
func parseJSON(data []byte) (value, error) {
	text, err := skill.Text(data)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty")
	}
	var root jsontext.Value
	err = json.Unmarshal(text, &root)
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	if !malformed {
		return value(root), err
	}
	if all := messages(text); all != nil {
		return all.array(), nil
	}
	line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
	return nil, fmt.Errorf("it is not JSON (line %d: %w)", line, syntax.Err)
}

// messages returns the JSON values that follow one another in text or in its events' data, or nil if there is anything else.
func messages(text []byte) builder {
	var events []byte
	for line := range bytes.Lines(text) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			events = append(events, data...)
		}
	}
	if events != nil {
		text = events
	}
	var all builder
	for dec := jsontext.NewDecoder(bytes.NewBuffer(text)); ; {
		message, err := dec.ReadValue()
		if errors.Is(err, io.EOF) {
			return all
		}
		if err != nil || message.Kind() != '{' {
			return nil
		}
		all.item(value(message.Clone()))
	}
}

// unwrapAnswers returns the results of JSON-RPC answers as one, and any other value as it is.
func unwrapAnswers(root value) (value, error) {
	var members, tools builder
	var last value
	seen := map[string]bool{"tools": true, "nextCursor": true}
	for _, message := range root.list() {
		f := message.fields()
		if f.get("error").present() && f.get("jsonrpc").present() {
			return nil, fmt.Errorf("it is a JSON-RPC error (%s), not a result", f.get("error").fields().get("message").text())
		}
		result := f.get("result")
		if !root.isArray() && result.present() {
			return result, nil
		}
		for name, member := range result.members() {
			if name == "tools" {
				last = result
				for _, tool := range member.items() {
					tools.item(tool)
				}
			} else if !seen[name] {
				seen[name] = true
				members.member(name, member)
			}
		}
	}
	if last == nil {
		return root, nil
	}
	members.member("nextCursor", quote(last.fields().get("nextCursor").exact()))
	members.member("tools", tools.array())
	return members.object(), nil
}

// listOf reports whether list is an array that is empty or has an item that matches.
func listOf(list value, matches func(fields) bool) bool {
	items := list.items()
	return list.isArray() && len(items) == 0 || slices.ContainsFunc(items, func(item value) bool { return matches(item.fields()) })
}

func isNamed(f fields) bool { return f.get("name").text() != "" }

func wrapsTools(f fields) bool {
	return !isNamed(f) && slices.ContainsFunc(f.get(wrappedTools...).list(), func(tool value) bool { return isNamed(tool.fields()) })
}

func isListedTool(f fields) bool { return isNamed(f) || wrapsTools(f) }

func isTool(f fields) bool {
	has := func(name string) bool { return f[fold(name)] != nil } // null counts
	return wrapsTools(f) || isNamed(f) && (len(f) == 1 || has("description") || slices.ContainsFunc(inputMembers, has))
}

func isCard(f fields) bool {
	return f.get("skills").isArray() && f.get("url", "supportedInterfaces", "capabilities", "defaultInputModes", "protocolVersion") != nil
}

func isServer(f fields) bool {
	if f.get("server").isObject() {
		return isNamed(f.get("server").fields())
	}
	return isNamed(f) && (f.get("remotes").isArray() || f.get("packages").isArray() || f.get("versionDetail").isObject() ||
		strings.Contains(f.get("$schema").text(), "server.schema.json"))
}

// add drafts the skills of a document.
func (b *Batch) add(src *Source, doc Document) error {
	for _, note := range doc.Notes {
		b.note(src, "", note)
	}
	if doc.listing != nil {
		for _, name := range doc.listing.Rejected {
			b.skip(src, name, "it is not a valid MCP tool; check its x-mcp-header annotations")
		}
	}
	if doc.format == toolList {
		return b.addTools(src, doc)
	}
	if len(doc.items) == 0 {
		b.note(src, "", "it lists nothing")
	}
	for i, item := range doc.items {
		if doc.format == serverList {
			b.addServer(src, i+1, item)
		} else {
			b.addCard(src, item)
		}
	}
	return nil
}
