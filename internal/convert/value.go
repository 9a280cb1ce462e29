package convert

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// value is valid JSON, or empty where a member is absent. Real sources put
// nulls and wrong types anywhere, so each accessor reads a value of another
// kind as nothing. Member order and the spelling of numbers survive.
type value []byte

// object is the members of a value.
type object map[string]value

func (v value) kind() jsontext.Kind { return jsontext.Value(v).Kind() }
func (v value) isObject() bool      { return v.kind() == '{' }
func (v value) isArray() bool       { return v.kind() == '[' }
func (v value) isTrue() bool        { return v.kind() == 't' }
func (v value) present() bool       { return len(v) > 0 && v.kind() != 'n' }

// exact returns a string as it is.
func (v value) exact() string {
	text, _ := jsontext.AppendUnquote(nil, v)
	return string(text)
}

// text returns a string without blanks around it, or a number as it is spelled.
func (v value) text() string {
	if v.kind() == '0' {
		return string(v)
	}
	return strings.TrimSpace(v.exact())
}

// texts returns the texts in an array.
func (v value) texts() []string {
	var all []string
	for _, item := range v.items() {
		if text := item.text(); text != "" {
			all = append(all, text)
		}
	}
	return all
}

// children returns what is directly inside v if it is of that kind, without copying it.
func (v value) children(kind jsontext.Kind) []value {
	if v.kind() != kind {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(v), jsontext.AllowDuplicateNames(true)) // checked before
	_, _ = dec.ReadToken()
	var all []value
	for {
		child, err := dec.ReadValue()
		if err != nil { // the closing bracket
			return all
		}
		end := int(dec.InputOffset())
		all = append(all, v[end-len(child):end:end])
	}
}

func (v value) items() []value { return v.children('[') }

func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for pair := range slices.Chunk(v.children('{'), 2) {
			if !yield(pair[0].exact(), pair[1]) {
				return
			}
		}
	}
}

func (v value) object() object { return maps.Collect(v.members()) }

// fields are the members of a value by their folded names, since sources spell one name as camelCase, snake_case or kebab-case.
type fields map[string]value

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func (v value) fields() fields {
	f := fields{}
	for name, member := range v.members() {
		if name := fold(name); !f[name].present() {
			f[name] = member
		}
	}
	return f
}

// get returns the first of the named members that is there and not null.
func (f fields) get(names ...string) value {
	for _, name := range names {
		if v := f[fold(name)]; v.present() {
			return v
		}
	}
	return nil
}

// list returns the items of an array, and takes anything else for its only item.
func (v value) list() []value {
	if v.isArray() || !v.present() {
		return v.items()
	}
	return []value{v}
}

// mapItems returns an array with each item replaced, or dropped for nil. It returns any other value as it is.
func (v value) mapItems(replace func(value) value) value {
	if !v.isArray() {
		return v
	}
	var b builder
	for _, item := range v.items() {
		if item := replace(item); item != nil {
			b.item(item)
		}
	}
	return b.array()
}

// mapMembers is mapItems for an object.
func (v value) mapMembers(replace func(name string, member value) value) value {
	if !v.isObject() {
		return v
	}
	var b builder
	for name, member := range v.members() {
		if member := replace(name, member); member != nil {
			b.member(name, member)
		}
	}
	return b.object()
}

// only returns an object of the named members that v has, spelled and ordered as the names are.
func (v value) only(names ...string) value {
	var b builder
	f := v.fields()
	for _, name := range names {
		if member := f.get(name); member != nil {
			b.member(name, member)
		}
	}
	return b.object()
}

func (v value) without(names ...string) value {
	return v.mapMembers(func(other string, member value) value {
		if slices.ContainsFunc(names, func(name string) bool { return fold(name) == fold(other) }) {
			return nil
		}
		return member
	})
}

// with returns an object of v's members, and that one last.
func (v value) with(name string, member value) value {
	var b builder
	for name, member := range v.without(name).members() {
		b.member(name, member)
	}
	b.member(name, member)
	return b.object()
}

// encode is for this package's own types, which always encode.
func encode(v any) value {
	text, _ := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return text
}

func quote(text string) value {
	quoted, _ := jsontext.AppendQuote(nil, text) // bad UTF-8 is replaced
	return quoted
}

// builder assembles an object or an array.
type builder [][]byte

func (b *builder) item(v value)                { *b = append(*b, v) }
func (b *builder) member(name string, v value) { b.item(slices.Concat(quote(name), value(":"), v)) }
func (b *builder) object() value               { return b.between("{", "}") }
func (b *builder) array() value                { return b.between("[", "]") }

func (b *builder) between(start, end string) value {
	return slices.Concat(value(start), bytes.Join(*b, []byte(",")), value(end))
}

// depth returns how deeply objects and arrays nest in v.
func (v value) depth() int {
	deepest := 0
	for dec := jsontext.NewDecoder(bytes.NewBuffer(v), jsontext.AllowDuplicateNames(true)); ; deepest = max(deepest, dec.StackDepth()) {
		if _, err := dec.ReadToken(); err != nil {
			return deepest
		}
	}
}

// embedded returns the JSON inside a string, and any other value as it is.
func embedded(v value) value {
	if inner := jsontext.Value(v.text()); v.kind() == '"' && inner.IsValid() {
		return value(inner)
	}
	return v
}
