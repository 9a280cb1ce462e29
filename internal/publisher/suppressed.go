package publisher

import (
	"slices"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// suppressed keeps an id that was made private from turning public by accident. It has, by id,
// the fingerprints of the public copies that the private skill hid. Those stay unpublished when
// the private one goes, also across a restart. Any other copy is a new act of the owner.
type suppressed map[string][]tree.Hash

// fingerprint is stored in node.db, so neither it nor the names of the built-in sources may change.
func fingerprint(l *layer, s *source.Skill) tree.Hash {
	fields := []string{l.source.Name(), s.Name, string(s.CapabilityType), s.Description, string(s.Access), s.Version, string(s.Descriptor)}
	if s.Descriptor == nil {
		fields = append(fields, s.DescriptorURL)
	}
	return tree.Sum(codec.Marshal(fields))
}

func (sp suppressed) set(id string, fingerprints []tree.Hash) {
	if len(fingerprints) == 0 {
		delete(sp, id)
	} else {
		sp[id] = fingerprints
	}
}

// review returns the fingerprints to keep for an id, and whether its resolved skill is among them.
func (sp suppressed) review(ls layers, id string, r resolution) (keep []tree.Hash, blocked bool) {
	isPrivate := func(s *source.Skill) bool { return s.Access == skill.Private }
	switch {
	case r.owner == nil:
		return nil, false
	case slices.ContainsFunc(r.owner.versions(id), isPrivate):
		for _, l := range ls {
			for _, s := range l.versions(id) {
				if !isPrivate(s) && !s.Mirrored {
					keep = append(keep, fingerprint(l, s))
				}
			}
		}
		return keep, false
	case r.own == nil || sp[id] == nil:
		return sp[id], false
	case slices.Contains(sp[id], fingerprint(r.owner, r.own)):
		return sp[id], true
	}
	return nil, false
}
