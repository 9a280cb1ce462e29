package skill

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// applyEdits returns original with the changes that turned before into after.
// Before is original as the fields see it, so whatever original has beyond
// before is unknown to them, and stays. All three are valid compact JSON.
func applyEdits(original, before, after jsontext.Value) jsontext.Value {
	switch kind := after.Kind(); {
	case before == nil || original.Kind() != kind || before.Kind() != kind:
		return after
	case bytes.Equal(before, after):
		return original
	case kind == '{':
		return editObject(original, before, after)
	case kind == '[':
		return editArray(original, before, after)
	}
	return after
}

func editObject(original, before, after jsontext.Value) jsontext.Value {
	oldNames, old := members(original)
	_, was := members(before)
	newNames, now := members(after)

	var parts [][]byte
	add := func(name string, value jsontext.Value) {
		quoted, _ := jsontext.AppendQuote(nil, name)
		parts = append(parts, slices.Concat(quoted, []byte(":"), value))
	}
	for _, name := range oldNames {
		switch {
		case now[name] != nil:
			add(name, applyEdits(old[name], was[name], now[name]))
		case was[name] == nil:
			add(name, old[name])
		}
	}
	for _, name := range newNames {
		if old[name] == nil {
			add(name, now[name])
		}
	}
	return enclose("{", parts, "}")
}

// editArray pairs items by identity rather than position, so that unknown
// members never move from one entry or parameter to another.
func editArray(original, before, after jsontext.Value) jsontext.Value {
	old, was := items(original), items(before)
	positions := make(map[string][]int, len(was))
	for i, item := range was {
		key := identity(item)
		positions[key] = append(positions[key], i)
	}
	now := items(after)
	for i, item := range now {
		key := identity(item)
		if left := positions[key]; len(left) > 0 {
			now[i], positions[key] = applyEdits(old[left[0]], was[left[0]], item), left[1:]
		}
	}
	return enclose("[", now, "]")
}

// identity is an entry's id, a parameter's name, or else the whole item.
func identity(item jsontext.Value) string {
	if item.Kind() == '{' {
		_, values := members(item)
		if key := cmp.Or(string(values["id"]), string(values["name"])); key != "" {
			return key
		}
	}
	return string(item)
}

func members(object jsontext.Value) ([]string, map[string]jsontext.Value) {
	var names []string
	values := map[string]jsontext.Value{}
	for pair := range slices.Chunk(items(object), 2) {
		name, _ := jsontext.AppendUnquote(nil, pair[0])
		names = append(names, string(name))
		values[string(name)] = pair[1]
	}
	return names, values
}

// items returns the items of an array, or the names and values of an object in turn.
func items(container jsontext.Value) [][]byte {
	dec := jsontext.NewDecoder(bytes.NewBuffer(container))
	_, _ = dec.ReadToken()
	var list [][]byte
	for {
		value, err := dec.ReadValue()
		if err != nil { // the closing bracket
			return list
		}
		list = append(list, bytes.Clone(value))
	}
}

func enclose(opening string, parts [][]byte, closing string) jsontext.Value {
	return slices.Concat([]byte(opening), bytes.Join(parts, []byte(",")), []byte(closing))
}
