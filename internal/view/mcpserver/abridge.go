package mcpserver

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/skill"
)

const everything = "all of it, since even its essentials are too large"

// A cut takes one kind of thing out of a descriptor.
type cut struct {
	what  string
	apply func(*skill.Descriptor)
}

// cuts go from what a caller misses least to what it misses most. Only prose is
// ever shortened: half a URL or half a schema would be wrong, not merely less.
func cuts() []cut {
	return []cut{
		{"the proof and unknown members", func(d *skill.Descriptor) { d.Proof = nil }}, // marshalling drops the latter
		{"the ends of long descriptions and of the tag list", shortenProse},
		{"the output schema", func(d *skill.Descriptor) { d.Output.Schema = nil }},
		{"the schemas and defaults of the largest inputs", func(d *skill.Descriptor) { dropSchemas(d, 1<<10) }},
		{"optional inputs", func(d *skill.Descriptor) {
			d.Inputs = slices.DeleteFunc(d.Inputs, func(p skill.Parameter) bool { return !p.Required })
		}},
		{"the schemas and defaults of more inputs", func(d *skill.Descriptor) { dropSchemas(d, 0) }},
	}
}

// abridge returns a descriptor in at most maxContentBytes, and what it left out to get there.
// One that fits is returned as it was published, and one that cannot be made to fit is nil.
func abridge(published []byte) (short jsontext.Value, leftOut []string, err error) {
	short = jsontext.Value(published)
	if err := short.Compact(); err != nil || len(short) <= maxContentBytes {
		return short, nil, err
	}
	d, err := skill.ParseDescriptor(short)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range cuts() {
		c.apply(d)
		before := len(short)
		if short, err = json.Marshal(d); err != nil {
			return nil, nil, err
		}
		if len(short) < before {
			leftOut = append(leftOut, c.what)
		}
		if len(short) <= maxContentBytes {
			return short, leftOut, nil
		}
	}
	return nil, []string{everything}, nil
}

// abridgeNative is abridge for a native description. It drops whole members: first what a
// call does not need, and then what the descriptor has too.
func abridgeNative(published []byte) (short jsontext.Value, leftOut []string, err error) {
	n, short, err := skill.ParseNative(published)
	if err != nil || len(short) <= maxContentBytes {
		return short, nil, err
	}
	if n.Protocol == skill.AgentSkills {
		return abridgeManifest(n)
	}
	part, name, members := &n.Tool, "tool.", []string{"icons", "_meta", "outputSchema", "description", "inputSchema"}
	if n.Protocol == skill.A2A {
		part, name, members = &n.Card, "card.", []string{"signatures", "skills"}
	}
	var kept map[string]jsontext.Value
	_ = json.Unmarshal(*part, &kept) // a whole server has no tool, and so nothing to drop
	for _, member := range members {
		if kept[member] == nil {
			continue
		}
		delete(kept, member)
		leftOut = append(leftOut, name+member)
		*part, _ = json.Marshal(kept, json.Deterministic(true)) // it came from JSON
		short, err = json.Marshal(n)
		if err != nil || len(short) <= maxContentBytes {
			return short, leftOut, err
		}
	}
	return nil, []string{everything}, nil
}

func shortenProse(d *skill.Descriptor) {
	shorten := func(text *string, limit int) {
		if len(*text) > limit {
			*text = excerpt(*text, limit)
		}
	}
	shorten(&d.Description, 5*maxDescriptionLength)
	shorten(&d.Output.Description, maxDescriptionLength)
	shorten(&d.Auth.Description, maxDescriptionLength)
	for i := range d.Inputs {
		shorten(&d.Inputs[i].Description, maxDescriptionLength)
	}
	d.Tags = d.Tags[:min(len(d.Tags), maxTags)]
}

// dropSchemas takes those above a size, largest first. It stops once the
// descriptor fits, so one huge input does not cost the others theirs.
func dropSchemas(d *skill.Descriptor, above int) {
	encoded, _ := json.Marshal(d) // abridge has just done so
	excess := len(encoded) - maxContentBytes
	size := func(p *skill.Parameter) int { return len(p.Schema) + len(p.Default) }
	inputs := make([]*skill.Parameter, len(d.Inputs))
	for i := range d.Inputs {
		inputs[i] = &d.Inputs[i]
	}
	slices.SortStableFunc(inputs, func(a, b *skill.Parameter) int { return cmp.Compare(size(b), size(a)) })
	for _, p := range inputs {
		if excess <= 0 || size(p) <= above {
			return
		}
		excess -= size(p)
		p.Schema, p.Default = nil, nil
	}
}
