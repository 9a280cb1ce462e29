package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// Count returns how many skills of each type a view shows, for the types that have any.
func (c *Catalog) Count(private bool) map[skill.Type]int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.all.countByType(viewOf(private))
}

// Publisher returns one that has a skill in either view.
func (c *Catalog) Publisher(id string) (listing.Publisher, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if p := c.publishers[id]; p != nil {
		return *p.info, true
	}
	return listing.Publisher{}, false
}

// Publishers returns those with a skill in the view, by id.
func (c *Catalog) Publishers(private bool) []listing.PublisherSummary {
	view := viewOf(private)
	c.mu.RLock()
	list := make([]listing.PublisherSummary, 0, len(c.publishers))
	for _, p := range c.publishers {
		if p.count(view, "") > 0 {
			list = append(list, listing.PublisherSummary{Publisher: *p.info, Skills: p.countByType(view)})
		}
	}
	c.mu.RUnlock()

	slices.SortFunc(list, func(a, b listing.PublisherSummary) int { return strings.Compare(a.PeerID, b.PeerID) })
	return list
}

// Tags returns the n commonest tags in the view, the commonest first and ties by name.
func (c *Catalog) Tags(private bool, n int) []listing.TagCount {
	view := viewOf(private)
	c.mu.RLock()
	list := make([]listing.TagCount, 0, len(c.tags))
	for tag, f := range c.tags {
		if count := f.count(view, ""); count > 0 {
			list = append(list, listing.TagCount{Tag: tag, Count: count})
		}
	}
	c.mu.RUnlock()

	slices.SortFunc(list, func(a, b listing.TagCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Tag, b.Tag))
	})
	return slices.Clone(list[:min(max(n, 0), len(list))])
}

func (f *facet) countByType(view scope) map[skill.Type]int {
	counts := map[skill.Type]int{}
	for _, t := range skill.Types() {
		if n := f.count(view, t); n > 0 {
			counts[t] = n
		}
	}
	return counts
}
