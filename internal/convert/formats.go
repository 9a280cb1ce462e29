package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

// ErrUnknownFormat is wrapped by every error of [Parse], and names what it reads.
var ErrUnknownFormat = errors.New("import reads an MCP tool list (a tools/list result or an array of tools), " +
	"an MCP registry server.json or a page or dump of them, an A2A agent card, and a live MCP server at a URL")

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

	text     []byte   // as it was read
	rejected []string // see Listing
	format   format
	items    []value // tools, servers or cards
	about    object  // what surrounds their array
}

// Equal reports whether two documents have the same text, and so give the same skills.
func (d Document) Equal(other Document) bool {
	return bytes.Equal(d.text, other.text) && slices.Equal(d.rejected, other.rejected)
}

// IsRegistry reports whether the document lists MCP servers.
func (d Document) IsRegistry() bool { return d.format == serverList }

// IsCard reports whether the document describes A2A agents.
func (d Document) IsCard() bool { return d.format == cardList }

// NextCursor is set if the document is a page and others follow.
func (d Document) NextCursor() string {
	if d.format == serverList {
		return d.about["metadata"].object().first("nextCursor", "next_cursor").exact()
	}
	return d.about["nextCursor"].exact()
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
	if err != nil {
		return Document{}, fmt.Errorf("%w; %w", err, ErrUnknownFormat)
	}
	top := root.object()
	if top["error"].present() && top["jsonrpc"].present() {
		return Document{}, fmt.Errorf("it is a JSON-RPC error (%s), not a result; %w", top["error"].object()["message"].text(), ErrUnknownFormat)
	}
	if top["result"].present() {
		root = top["result"]
		top = root.object()
	}
	switch {
	case top["protocol"].isObject() && top["provider"].isObject():
		return Document{}, fmt.Errorf("it is already a skill descriptor or index, and can be published as it is; %w", ErrUnknownFormat)
	case isCard(top):
		return Document{format: cardList, items: []value{root}}, nil
	case listOf(top["tools"], isNamed):
		return Document{format: toolList, items: top["tools"].items(), about: top}, nil
	case isServer(top):
		return Document{format: serverList, items: []value{root}}, nil
	case listOf(top["servers"], isServer) && !top["openapi"].present():
		return Document{format: serverList, items: top["servers"].items(), about: top}, nil
	case listOf(root, isCard):
		return Document{format: cardList, items: root.items()}, nil
	case listOf(root, isServer):
		return Document{format: serverList, items: root.items()}, nil
	case listOf(root, isTool):
		return Document{format: toolList, items: root.items()}, nil
	}
	return Document{}, fmt.Errorf("its format is unknown; %w", ErrUnknownFormat)
}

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
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
		return nil, fmt.Errorf("it is not JSON (line %d: %w)", line, syntax.Err)
	}
	return value(root), err
}

// listOf reports whether list is an array that is empty or has an item that matches.
func listOf(list value, matches func(object) bool) bool {
	items := list.items()
	return list.isArray() && len(items) == 0 || slices.ContainsFunc(items, func(item value) bool { return matches(item.object()) })
}

func isNamed(o object) bool { return o["name"].text() != "" }

func isTool(o object) bool {
	has := func(name string) bool { return o[name] != nil } // null counts
	return isNamed(o) && (len(o) == 1 || slices.ContainsFunc([]string{"description", "inputSchema", "input_schema", "arguments"}, has))
}

func isCard(o object) bool {
	return o["skills"].isArray() && o.first("url", "supportedInterfaces", "capabilities", "defaultInputModes", "protocolVersion") != nil
}

func isServer(o object) bool {
	if o["server"].isObject() {
		return isNamed(o["server"].object())
	}
	return isNamed(o) && (o["remotes"].isArray() || o["packages"].isArray() || o["version_detail"].isObject() ||
		strings.Contains(o["$schema"].text(), "server.schema.json"))
}

// add drafts the skills of a document.
func (b *Batch) add(src *Source, doc Document) error {
	for _, note := range doc.Notes {
		b.note(src, "", note)
	}
	for _, name := range doc.rejected {
		b.skip(src, name, "it is not a valid MCP tool; check its x-mcp-header annotations")
	}
	if doc.format == toolList {
		return b.addTools(src, doc)
	}
	if len(doc.items) == 0 {
		b.note(src, "", "it lists nothing")
	}
	for i, item := range doc.items {
		if doc.format == serverList {
			b.addServer(src, i+1, item.object())
		} else {
			b.addCard(src, item)
		}
	}
	return nil
}
