package catalog

import (
	"slices"
	"strings"

	"github.com/skillnode/skillnode/node/listing"
)

// SetNames says by which names an offer may mean this node. That decides which skills are callable, and so their rank.
func (c *Catalog) SetNames(names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if before := c.names.Swap(&names); before != nil && slices.Equal(*before, names) {
		return
	}
	for s := range c.slots(&c.all, position("", "")) {
		for view := range scopes {
			if r := s.seenIn(view); r != nil && r.Offer != nil {
				c.noteForIndex(s.owner, []edit{{slot: s, next: s.layers}})
				c.revise(view, listing.Entries)
			}
		}
	}
}

func (c *Catalog) isAmong(offered []string) bool {
	names := c.names.Load()
	return names != nil && slices.ContainsFunc(*names, func(name string) bool {
		return slices.ContainsFunc(offered, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

// isNamed reports whether a query's publisher means this one.
func isNamed(p *listing.Publisher, name string) bool {
	return p.PeerID == name || strings.EqualFold(p.Member, name)
}

// named returns the publishers that a query means. Only a member with a reusable ticket is several.
func (c *Catalog) named(name string) (found []*publisher) {
	if owner := c.publishers[name]; owner != nil {
		return []*publisher{owner}
	}
	for _, owner := range c.publishers {
		if isNamed(owner.info, name) {
			found = append(found, owner)
		}
	}
	return found
}
