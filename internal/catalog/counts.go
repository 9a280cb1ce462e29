package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

// Counts says how many skills there are.
type Counts struct {
	Total  int
	ByType map[skill.Type]int // only the types that have any
}

// PublisherCount is a publisher and how many skills it has.
type PublisherCount struct {
	*Publisher
	Counts
}

// TagCount is a tag, in lower case, and how many skills have it.
type TagCount struct {
	Tag   string
	Count int
}

// Count returns how many skills a view shows.
func (c *Catalog) Count(private bool) Counts {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.all.summary(viewOf(private))
}

// Publishers returns those with a skill in the view, by id.
func (c *Catalog) Publishers(private bool) []PublisherCount {
	view := viewOf(private)
	c.mu.RLock()
	list := make([]PublisherCount, 0, len(c.publishers))
	for _, p := range c.publishers {
		if p.count(view, "") > 0 {
			list = append(list, PublisherCount{p.info, p.summary(view)})
		}
	}
	c.mu.RUnlock()

	slices.SortFunc(list, func(a, b PublisherCount) int { return strings.Compare(a.ID, b.ID) })
	return list
}

// Tags returns the n commonest tags in the view, the commonest first and ties by name.
func (c *Catalog) Tags(private bool, n int) []TagCount {
	view := viewOf(private)
	c.mu.RLock()
	list := make([]TagCount, 0, len(c.tags))
	for tag, f := range c.tags {
		if count := f.count(view, ""); count > 0 {
			list = append(list, TagCount{tag, count})
		}
	}
	c.mu.RUnlock()

	slices.SortFunc(list, func(a, b TagCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Tag, b.Tag))
	})
	return slices.Clone(list[:min(max(n, 0), len(list))])
}

func (f *facet) summary(view scope) Counts {
	counts := Counts{ByType: map[skill.Type]int{}}
	for _, t := range skill.Types() {
		if n := f.count(view, t); n > 0 {
			counts.ByType[t] = n
			counts.Total += n
		}
	}
	return counts
}
