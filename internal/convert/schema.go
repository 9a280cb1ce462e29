package convert

import (
	"cmp"
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

// schema is a JSON Schema from which parts can be cut so that they still mean
// the same. Its subschemas go by their JSON Pointers.
type schema struct {
	nodes     map[string]value
	refs      map[string]string // from a subschema with a $ref that resolves, to its target
	types     map[string]string // what typeOf has found
	dialect   value
	bytesRead int
	room      int // for copies of what subschemas refer to; negative once one did not fit
}

// copyRoom, with twice the schema's size, bounds those copies. Otherwise inputs that share definitions would grow with the square.
const copyRoom = 64 << 10

// maxBytesRead is reached only by a schema that was made to be slow, with very long names or very many references.
const maxBytesRead = 64 * skill.MaxDescriptorSize

func (s *schema) exhausted() bool { return s.bytesRead > maxBytesRead }

// holdsSchemas tells a keyword whose value is a schema, or an array of them, from one for data, such as const.
func holdsSchemas(keyword string) bool {
	return slices.Contains([]string{
		"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains",
		"additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties", "contentSchema",
	}, keyword)
}

// holdsNamedSchemas tells a keyword whose value is an object of schemas.
func holdsNamedSchemas(keyword string) bool {
	return slices.Contains([]string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}, keyword)
}

func child(pointer, name string) string {
	return pointer + "/" + strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1")
}

func newSchema(root value) *schema {
	s := &schema{nodes: map[string]value{}, refs: map[string]string{}, types: map[string]string{}, dialect: root.object()["$schema"]}
	s.room = min(copyRoom+2*len(root), skill.MaxDescriptorSize/2)
	x := indexer{schema: s, named: map[string]string{"": ""}, wanted: map[string]*url.URL{}}
	x.index("", root, new(url.URL))
	for from, ref := range x.wanted {
		fragment := ref.Fragment
		target, known := x.named[ref.String()] // an anchor, or a whole resource
		if strings.HasPrefix(fragment, "/") {
			ref.Fragment, ref.RawFragment = "", ""
			target, known = x.named[ref.String()]
			target += fragment
		}
		if known && s.nodes[target] != nil {
			s.refs[from] = target
		}
	}
	return s
}

// indexer finds every subschema, the names that they give themselves, and their references.
type indexer struct {
	*schema
	named  map[string]string   // URI to pointer
	wanted map[string]*url.URL // pointer to the URI in its $ref
}

// index also enters members that are no keywords, since a reference may point into them.
func (x indexer) index(pointer string, v value, base *url.URL) {
	x.nodes[pointer] = v
	x.bytesRead += len(pointer) + len(base.Path)
	keywords := v.object()
	if id, ok := resolve(base, keywords["$id"].exact()); ok {
		x.named[id.String()] = pointer
		base = id
	}
	if anchor, ok := resolve(base, "#"+keywords["$anchor"].exact()); ok && anchor.Fragment != "" {
		x.named[anchor.String()] = pointer
	}
	if ref, ok := resolve(base, keywords["$ref"].exact()); ok {
		x.wanted[pointer] = ref
	}
	for name, member := range v.members() {
		if !x.exhausted() {
			x.index(child(pointer, name), member, base)
		}
	}
	for i, item := range v.items() {
		if !x.exhausted() && (item.isObject() || item.kind() == 't' || item.kind() == 'f') {
			x.index(child(pointer, strconv.Itoa(i)), item, base)
		}
	}
}

func resolve(base *url.URL, reference string) (*url.URL, bool) {
	u, err := url.Parse(reference)
	if err != nil || reference == "" {
		return nil, false
	}
	if strings.HasPrefix(reference, "#") {
		within := *base
		within.Fragment, within.RawFragment = u.Fragment, ""
		return &within, true
	}
	return base.ResolveReference(u), true
}

func (s *schema) at(pointer string) value {
	s.bytesRead += len(s.nodes[pointer])
	if s.exhausted() {
		return nil
	}
	return s.nodes[pointer]
}

// parts yields the subschemas that describe the same value as the one at pointer, and whether each must hold.
func (s *schema) parts(pointer string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		if target, ok := s.refs[pointer]; ok && !yield(target, true) {
			return
		}
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			for i := 0; ; i++ {
				part := pointer + "/" + keyword + "/" + strconv.Itoa(i)
				if s.at(part) == nil {
					break
				}
				if !yield(part, keyword == "allOf") {
					return
				}
			}
		}
	}
}

// typeOf returns the first type other than null that a subschema allows, since a parameter has only one. It is empty if any will do.
func (s *schema) typeOf(pointer string) string {
	if known, ok := s.types[pointer]; ok {
		return known
	}
	s.types[pointer] = "" // in case it refers to itself
	keywords := s.at(pointer).object()
	var candidates []string
	for _, name := range keywords["type"].list() {
		candidates = append(candidates, jsonType(name.text()))
	}
	candidates = append(candidates, jsonType(s.at(pointer).text())) // a bare name in place of a schema
	hasOpenAlternative := false
	for part, always := range s.parts(pointer) {
		candidates = append(candidates, s.typeOf(part))
		hasOpenAlternative = hasOpenAlternative || !always && s.typeOf(part) == ""
	}
	for _, choice := range keywords["enum"].items() {
		candidates = append(candidates, typeOfKind[choice.kind()])
	}
	candidates = append(candidates, typeOfKind[keywords["const"].kind()], typeOfKind[keywords["properties"].kind()])
	if keywords["items"].present() || keywords["prefixItems"].present() {
		candidates = append(candidates, "array")
	}
	for _, candidate := range candidates {
		if found := s.types[pointer]; candidate != "" && (found == "" || found == "null") {
			s.types[pointer] = candidate
		}
	}
	if hasOpenAlternative && s.types[pointer] == "null" { // as Python's Optional[Any] is written
		s.types[pointer] = ""
	}
	return s.types[pointer]
}

var typeOfKind = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean", '{': "object", '[': "array", 'n': "null"}

// standalone returns the subschema at pointer as a schema of its own, with all that it refers to in its $defs.
// It returns nil if there is no room for those.
func (s *schema) standalone(pointer string) value {
	v := s.at(pointer)
	switch {
	case v.kind() == 'f':
		return value(`{"not":{}}`)
	case jsonType(v.text()) != "":
		return value(`{"type":"` + jsonType(v.text()) + `"}`)
	case !v.isObject():
		return value(`{}`)
	}
	c := extractor{schema: s, top: pointer, names: map[string]string{}, taken: map[string]bool{}}
	var members, defs builder
	if s.dialect.present() {
		members.member("$schema", s.dialect)
	}
	members = append(members, c.keywords(pointer)...)
	for len(defs) < len(c.needed) { // copying one may need more
		target := c.needed[len(defs)]
		s.room -= len(s.nodes[target])
		if s.room < 0 {
			return nil
		}
		defs.member(c.names[target], c.copy(target))
	}
	if defs != nil {
		members.member("$defs", defs.object())
	}
	return members.object()
}

// extractor copies a subschema, pointing its references at copies of their targets.
type extractor struct {
	*schema
	top    string
	needed []string          // the targets, in the order of their first use
	names  map[string]string // target to its name in $defs
	taken  map[string]bool
}

func (c *extractor) copy(pointer string) value {
	v := c.at(pointer)
	if v.isObject() {
		members := c.keywords(pointer)
		return members.object()
	}
	if !v.isArray() {
		return v
	}
	var items builder
	for i, item := range v.items() {
		if item.isObject() {
			item = c.copy(child(pointer, strconv.Itoa(i)))
		}
		items.item(item)
	}
	return items.array()
}

func (c *extractor) keywords(pointer string) builder {
	var members builder
	for keyword, v := range tidy(c.at(pointer)).members() {
		switch target, resolves := c.refs[pointer]; {
		case keyword == "$id" || keyword == "$anchor" || keyword == "$defs" || keyword == "definitions" || keyword == "$schema" && c.dialect.present():
			continue // every reference to them is rewritten
		case keyword == "$ref" && resolves:
			v = quote(c.refer(target))
		case holdsSchemas(keyword):
			v = c.copy(child(pointer, keyword))
		case holdsNamedSchemas(keyword) && v.isObject():
			var named builder
			for name := range v.members() {
				named.member(name, c.copy(child(child(pointer, keyword), name)))
			}
			v = named.object()
		}
		members.member(keyword, v)
	}
	return members
}

func (c *extractor) refer(target string) string {
	if target == c.top {
		return "#"
	}
	if c.names[target] == "" {
		name := cmp.Or(notInName.ReplaceAllString(target[strings.LastIndex(target, "/")+1:], ""), "root")
		if c.taken[name] {
			name += "-" + strconv.Itoa(len(c.needed))
		}
		c.names[target], c.taken[name] = name, true
		c.needed = append(c.needed, target)
	}
	return "#/$defs/" + c.names[target]
}

var notInName = regexp.MustCompile(`\W`)

// tidy returns a subschema with its types as JSON Schema spells them, and with
// the properties that say "required": true, as draft 3 did, in its own list.
func tidy(subschema value) value {
	required := requiredNames(subschema.object())
	subschema = subschema.mapMembers(func(keyword string, v value) value {
		switch keyword {
		case "required":
			return nil
		case "type":
			return tidyType(v)
		}
		return v
	})
	if required == nil {
		return subschema
	}
	return subschema.with("required", encode(required))
}

// tidyType returns nil for a name that is no type, which would make the schema invalid.
func tidyType(v value) value {
	if v.isArray() {
		return v.mapItems(tidyType)
	}
	if name := jsonType(v.text()); name != "" {
		return quote(name)
	}
	return nil
}

func requiredNames(keywords object) []string {
	var names []string
	for _, name := range keywords["required"].items() {
		if name.kind() == '"' {
			names = append(names, name.exact())
		}
	}
	for name, property := range keywords["properties"].members() {
		if property.object()["required"].isTrue() {
			names = append(names, name)
		}
	}
	return withoutRepeats(names)
}
