package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

// setInputs turns what a source says of a skill's arguments into parameters. It returns the schema that it read, if any.
func (b *Batch) setInputs(d *Draft, given value) (value, error) {
	given = embedded(given)
	if given.kind() == '"' && given.text() != "" {
		d.Description += "\n\nArguments: " + given.text()
		b.note(d.Source, d.Item, "its input schema is not JSON, so it went into the description and there are no inputs")
		return nil, nil
	}
	root := jsontext.Value(slices.Clone(asSchema(given)))
	err := root.Compact()
	if err != nil || len(root) > skill.MaxDescriptorSize || value(root).depth() > skill.MaxDepth {
		return nil, errTooLarge
	}
	s := newSchema(value(root))
	if kind := s.typeOf(""); kind != "" && kind != "object" && !value(root).object()["properties"].present() {
		b.note(d.Source, d.Item, "its input schema is not that of an object, so there are no inputs")
		d.Output.Description += " Its input schema is not that of an object; its native description has it."
		return value(root), nil
	}
	found := properties{byName: map[string]*property{}, visited: map[string]bool{}}
	found.collect(s, "", true)

	size := 0
	for _, p := range found.list {
		parameter := p.parameter(s)
		size += len(parameter.Schema) + len(parameter.Description)
		d.Inputs = append(d.Inputs, parameter)
	}
	if size > skill.MaxDescriptorSize || s.exhausted() {
		return nil, errTooLarge
	}
	if s.room < 0 || !onlyListsProperties(value(root)) {
		d.Output.Description += " The inputs do not say all that it takes; its native description has the whole schema."
	}
	return value(root), nil
}

// onlyListsProperties reports whether parameters can say all that a schema asks of a call.
func onlyListsProperties(schema value) bool {
	for keyword, v := range schema.members() {
		switch keyword {
		case "type", "properties", "required", "title", "description", "$schema", "$id", "$defs", "definitions":
		default:
			if keyword != "additionalProperties" || v.kind() != 'f' {
				return false
			}
		}
	}
	return true
}

type property struct {
	name     string
	pointer  string // of its schema; empty if it is only named as required
	required bool
}

// properties gathers the arguments that a schema names, in order.
type properties struct {
	list    []*property
	byName  map[string]*property
	visited map[string]bool
}

func (ps *properties) named(name string) *property {
	if ps.byName[name] == nil {
		ps.byName[name] = &property{name: name}
		ps.list = append(ps.list, ps.byName[name])
	}
	return ps.byName[name]
}

// collect follows references and combinations. What only one alternative asks for is not binding.
func (ps *properties) collect(s *schema, pointer string, binding bool) {
	if ps.visited[pointer] {
		return
	}
	ps.visited[pointer] = true
	keywords := s.at(pointer).object()
	for name, member := range keywords["properties"].members() {
		if isMisplaced(name, member) {
			continue
		}
		p := ps.named(name)
		p.pointer = cmp.Or(p.pointer, child(pointer+"/properties", name))
	}
	if binding {
		for _, name := range requiredNames(keywords) {
			ps.named(name).required = true
		}
	}
	for next, always := range s.parts(pointer) {
		ps.collect(s, next, binding && always)
	}
}

func (p *property) parameter(s *schema) skill.Parameter {
	parameter := skill.Parameter{Name: p.name, Type: "string", Required: p.required, Schema: jsontext.Value("{}")}
	if p.pointer == "" {
		parameter.Description = anyType
		return parameter
	}
	own := s.at(p.pointer).object()
	referred := own
	parameter.Schema = jsontext.Value(s.standalone(p.pointer))
	if target, ok := s.refs[p.pointer]; ok && parameter.Schema != nil {
		referred = s.at(target).object()
	}
	parameter.Description = cmp.Or(own["description"].text(), referred["description"].text(), own["title"].text())
	parameter.Default = jsontext.Value(own["default"])
	if kind := s.typeOf(p.pointer); kind != "" {
		parameter.Type = kind
		return parameter
	}
	if own["default"].present() {
		parameter.Type = typeOfKind[own["default"].kind()]
	}
	parameter.Description = strings.TrimSpace(parameter.Description + " " + anyType)
	return parameter
}

// anyType is said in words, since a parameter must name one type.
const anyType = "It may be of any JSON type."

// isMisplaced tells a keyword that its author put among the properties, where it is no schema.
func isMisplaced(name string, member value) bool {
	isSchema := member.isObject() || member.isTrue() || jsonType(member.text()) != "" && !isKeyword(name, member)
	return !isSchema && (isPlainKeyword(name) || isKeyword(name, member))
}

// asSchema also reads the two shorthands that catalogues use for a JSON Schema:
// a list of {name, type, desc, optional}, and a map of names to types.
func asSchema(given value) value {
	var props, required builder
	seen := map[string]bool{}
	add := func(name string, schema value, optional bool) {
		if name == "" || seen[name] {
			return
		}
		seen[name] = true
		props.member(name, schema)
		if !optional {
			required.item(quote(name))
		}
	}
	for _, item := range given.items() {
		argument := item.fields()
		var schema builder
		if kind := jsonType(argument.get("type").text()); kind != "" {
			schema.member("type", quote(kind))
		}
		schema.member("description", quote(argument.get("description", "desc").text()))
		add(argument.get("name").text(), schema.object(), argument.get("optional").isTrue() || argument.get("required").kind() == 'f')
	}
	if hasOnlyKeywords(given) {
		return given
	}
	for name, shorthand := range given.members() {
		schema, optional := shorthandSchema(shorthand)
		if schema == nil || isKeyword(name, shorthand) {
			return given
		}
		add(name, schema, optional)
	}
	return fmt.Appendf(nil, `{"type":"object","properties":%s,"required":%s}`, props.object(), required.array())
}

// isKeyword tells a member of a real schema from an argument's name.
func isKeyword(name string, v value) bool {
	return strings.HasPrefix(name, "$") || name == "type" && jsonType(v.text()) == "object" ||
		holdsSchemas(name) || holdsNamedSchemas(name)
}

// isPlainKeyword tells a keyword that holds no schema. Arguments often have these names too.
func isPlainKeyword(name string) bool {
	return slices.Contains([]string{"type", "title", "description", "required", "enum", "const", "default", "format", "pattern"}, name)
}

// hasOnlyKeywords tells a schema such as {"type": "string"} from a shorthand such as {"title": "string"}.
func hasOnlyKeywords(given value) bool {
	members := given.object()
	for name := range members {
		if !isPlainKeyword(name) {
			return false
		}
	}
	return slices.ContainsFunc(members["type"].list(), func(t value) bool { return jsonType(t.text()) != "" }) ||
		members["required"].isArray() || members["enum"].isArray()
}

// shorthandSchema reads "string", "string?", "on|off", ["string"] and {"type": …}.
func shorthandSchema(shorthand value) (schema value, optional bool) {
	text, optional := strings.CutSuffix(shorthand.text(), "?")
	items := shorthand.texts()
	switch {
	case shorthand.object()["type"].present():
		return shorthand, !shorthand.object()["required"].isTrue()
	case len(items) == 1 && jsonType(items[0]) != "":
		return fmt.Appendf(nil, `{"type":"array","items":{"type":%q}}`, jsonType(items[0])), false
	case jsonType(text) != "":
		return fmt.Appendf(nil, `{"type":%q}`, jsonType(text)), optional
	case strings.Contains(text, "|"):
		var choices builder
		for choice := range strings.SplitSeq(text, "|") {
			choices.item(quote(choice))
		}
		return fmt.Appendf(nil, `{"type":"string","enum":%s}`, choices.array()), optional
	}
	return nil, false
}

// jsonType returns the JSON Schema type that a name means, in any case and in Python's words too, or nothing.
func jsonType(name string) string {
	name = strings.ToLower(name)
	if slices.Contains([]string{"string", "number", "integer", "boolean", "object", "array", "null"}, name) {
		return name
	}
	return typeAliases[name]
}

var typeAliases = map[string]string{
	"str": "string", "int": "integer", "long": "integer", "float": "number", "double": "number", "bool": "boolean", "dict": "object", "list": "array",
}
