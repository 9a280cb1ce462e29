package catalog

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

const typeCount = 4

// typeIndex returns a number below typeCount, or -1 for an unknown type.
func typeIndex(t skill.Type) int { return slices.Index(skill.Types(), t) }

type facetID uint64

// facet is a set of slots that a filter can name: all of them, the verified ones, or those of
// one type, tag or publisher. It holds only its counts. The slots of every facet share one
// B-tree, since most tags and publishers have too few to be worth a tree of their own.
type facet struct {
	id     facetID
	counts [scopes][typeCount]int32
}

// count returns how many of the facet's skills a view shows, of one type or, given "", of all.
func (f *facet) count(view scope, t skill.Type) int {
	if t != "" {
		return int(f.counts[view][typeIndex(t)])
	}
	total := 0
	for _, n := range f.counts[view] {
		total += int(n)
	}
	return total
}

func (f *facet) empty() bool { return f.counts == [scopes][typeCount]int32{} }

// member says that a slot belongs to a facet, in at least one view.
type member struct {
	facet facetID
	*slot
}

func (m member) less(other member) bool {
	if m.facet != other.facet {
		return m.facet < other.facet
	}
	return m.slot.less(other.slot)
}

// less is the order of the list: by id, then by publisher.
func (s *slot) less(other *slot) bool {
	if order := strings.Compare(s.id, other.id); order != 0 {
		return order < 0
	}
	return s.owner.info.PeerID < other.owner.info.PeerID
}

func (c *Catalog) newFacet() facet {
	c.lastFacet++
	return facet{id: c.lastFacet}
}

// slots yields a facet's slots in order, starting at from.
func (c *Catalog) slots(f *facet, from *slot) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		c.members.Ascend(member{f.id, from}, func(m member) bool {
			return m.facet == f.id && yield(m.slot)
		})
	}
}

// lookup returns the owner's slot for an id, or a new, empty one that is not listed.
func (c *Catalog) lookup(owner *publisher, id string) *slot {
	blank := &slot{id: id, owner: owner}
	if m, ok := c.members.Get(member{owner.id, blank}); ok {
		return m.slot
	}
	return blank
}

// list enters a slot in its facets.
func (c *Catalog) list(s *slot) {
	c.recount(s, +1, c.members.Set)
}

// unlist undoes list. The slot and its publisher must not have changed in between.
func (c *Catalog) unlist(s *slot) {
	c.recount(s, -1, c.members.Delete)
}

// recount adds delta to the counts of the slot's facets, and applies edit to its place in each.
func (c *Catalog) recount(s *slot, delta int32, edit func(member) (member, bool)) {
	for view := range scopes {
		r := s.seenIn(view)
		if r == nil {
			continue
		}
		kind := typeIndex(r.CapabilityType)
		enter := func(f *facet) {
			f.counts[view][kind] += delta
			if s.layers[view] != nil { // else the public view has seen to it
				edit(member{f.id, s})
			}
		}
		enter(&c.all)
		enter(&c.types[kind])
		enter(&s.owner.facet)
		if s.owner.info.VerifiedOrigin != "" {
			enter(&c.verified)
		}
		for _, key := range tagKeys(r) {
			tag := c.tagFacet(key)
			enter(tag)
			if tag.empty() {
				delete(c.tags, key)
			}
		}
	}
}

func (c *Catalog) tagFacet(key string) *facet {
	f := c.tags[key]
	if f == nil {
		f = new(c.newFacet())
		c.tags[strings.Clone(key)] = f // the key outlives the page that it came from
	}
	return f
}

// tagKey returns the one spelling that stands for a tag in every case.
func tagKey(tag string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, tag)
}

// tagKeys returns the keys of a record's tags, each once. No filter can name the empty tag.
func tagKeys(r *tree.Record) []string {
	keys := make([]string, 0, len(r.Tags))
	for _, tag := range r.Tags {
		if tag != "" {
			keys = append(keys, tagKey(tag))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
