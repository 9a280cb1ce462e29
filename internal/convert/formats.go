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

var errUnknownFormat = errors.New("import reads an MCP tool list (a tools/list result or an array of tools), " +
	"an MCP registry server.json or a page or dump of them, an A2A agent card, and a live MCP server at a URL")

type format int

const (
	toolList format = iota
	serverList
	cardList
)

// document is a source whose format is known.
type document struct {
	format format
	items  []value // tools, servers or cards
	about  object  // what surrounds their array
}

// nextCursor is set if the document is a page and others follow.
func (d document) nextCursor() string {
	if d.format == serverList {
		return d.about["metadata"].object().first("nextCursor", "next_cursor").exact()
	}
	return d.about["nextCursor"].exact()
}

// recognise goes by shape alone: the versions that documents state are often wrong.
func recognise(data []byte) (document, error) {
	root, err := parseJSON(data)
	if err != nil {
		return document{}, fmt.Errorf("%w; %w", err, errUnknownFormat)
	}
	top := root.object()
	if top["error"].present() && top["jsonrpc"].present() {
		return document{}, fmt.Errorf("it is a JSON-RPC error (%s), not a result; %w", top["error"].object()["message"].text(), errUnknownFormat)
	}
	if top["result"].present() {
		root = top["result"]
		top = root.object()
	}
	switch {
	case top["protocol"].isObject() && top["provider"].isObject():
		return document{}, fmt.Errorf("it is already a skill descriptor or index, and can be published as it is; %w", errUnknownFormat)
	case isCard(top):
		return document{format: cardList, items: []value{root}}, nil
	case listOf(top["tools"], isNamed):
		return document{toolList, top["tools"].items(), top}, nil
	case isServer(top):
		return document{format: serverList, items: []value{root}}, nil
	case listOf(top["servers"], isServer) && !top["openapi"].present():
		return document{serverList, top["servers"].items(), top}, nil
	case listOf(root, isCard):
		return document{format: cardList, items: root.items()}, nil
	case listOf(root, isServer):
		return document{format: serverList, items: root.items()}, nil
	case listOf(root, isTool):
		return document{format: toolList, items: root.items()}, nil
	}
	return document{}, fmt.Errorf("its format is unknown; %w", errUnknownFormat)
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
func (r *run) add(src *source, doc document) error {
	if doc.nextCursor() != "" {
		r.note(src, "", "it is one page of a longer list")
	}
	if doc.format == toolList {
		return r.addTools(src, doc)
	}
	if len(doc.items) == 0 {
		r.note(src, "", "it lists nothing")
	}
	for i, item := range doc.items {
		if doc.format == serverList {
			r.addServer(src, i+1, item.object())
		} else {
			r.addCard(src, item)
		}
	}
	return nil
}
