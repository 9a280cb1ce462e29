package catalog

import (
	"iter"

	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// Find answers a query. Without text the order is by id and then publisher, and paging neither
// repeats nor skips a skill that stays listed meanwhile. With text the order is by rank,
// and the result is not Complete if the text index is too far behind.
func (c *Catalog) Find(q listing.Query) (listing.Result, error) { return c.FindWhere(q, nil, nil) }

// A Test is a further filter, on a record and its publisher's peer id.
type Test func(publisher string, r *tree.Record) bool

// FindWhere is Find among the skills that pass a test, ranked by the meaning of its text too. Either may be nil.
func (c *Catalog) FindWhere(q listing.Query, test Test, meaning *embedding.Query) (listing.Result, error) {
	if err := check(q); err != nil {
		return listing.Result{}, err
	}
	at, err := PositionOf(q)
	if err != nil {
		return listing.Result{}, err
	}
	f := filterOf(q)
	if test != nil {
		f.test = &test
	}
	if q.Searches() {
		return c.search(q, f, meaning, at.Shown)
	}
	from := position(at.Last.ID, at.Last.Publisher+"\x00") // the least string that is greater

	c.mu.RLock()
	defer c.mu.RUnlock()

	sel := c.selection(viewOf(q.Private), f)
	total := sel.total()
	size := total
	if q.Limit > 0 {
		size = min(size, q.Limit)
	}
	page := make([]item, 0, size)
	for s := range sel.from(from) {
		if len(page) == size {
			for _, shown := range page {
				at.Pass(Key{shown.ID, shown.Publisher.PeerID}, shown.Access)
			}
			return c.resultOf(page, total, at.Cursor(q)), nil
		}
		page = append(page, s)
	}
	return c.resultOf(page, total, ""), nil
}

// Record returns one publisher's record, or nil. It must not be modified.
func (c *Catalog) Record(publisher, id string, private bool) *tree.Record {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if owner := c.publishers[publisher]; owner != nil {
		return c.lookup(owner, id).seenIn(viewOf(private))
	}
	return nil
}

// selection is the skills that pass a filter, and the cheapest way to reach them.
type selection struct {
	catalog   *Catalog
	view      scope
	filter    filter
	named     []*facet // those that the filter names, its type aside
	source    *facet   // the smallest that holds every match
	uncounted bool     // the filter has a part that no facet stands for
}

func (c *Catalog) selection(view scope, f filter) selection {
	sel := selection{catalog: c, view: view, filter: f, source: &c.all, uncounted: f.test != nil}
	if f.kind != "" {
		sel.source = &c.types[typeIndex(f.kind)]
	}
	if f.verified {
		sel.narrow(&c.verified)
	}
	if f.tag != "" {
		sel.narrow(c.tags[f.tag])
	}
	if f.publisher == "" {
		return sel
	}
	switch owners := c.named(f.publisher); len(owners) {
	case 0:
		sel.narrow(nil)
	case 1:
		sel.narrow(&owners[0].facet)
	default:
		sel.uncounted = true
	}
	return sel
}

// narrow notes that every match lies in f. A nil facet is one that nothing belongs to.
func (sel *selection) narrow(f *facet) {
	if f == nil {
		f = &facet{}
	}
	sel.named = append(sel.named, f)
	if f.count(sel.view, "") < sel.source.count(sel.view, "") {
		sel.source = f
	}
}

// total counts the matches, by walking them only where no facet has counted them already.
func (sel *selection) total() int {
	switch {
	case sel.uncounted:
	case sel.filter.id == "" && len(sel.named) == 0:
		return sel.catalog.all.count(sel.view, sel.filter.kind)
	case sel.filter.id == "" && len(sel.named) == 1:
		return sel.named[0].count(sel.view, sel.filter.kind)
	}
	total := 0
	for range sel.from(position("", "")) {
		total++
	}
	return total
}

// from yields the matches in order, starting at a position.
func (sel *selection) from(start *slot) iter.Seq[item] {
	id := sel.filter.id
	if start.id < id {
		start = position(id, "")
	}
	return func(yield func(item) bool) {
		for s := range sel.catalog.slots(sel.source, start) {
			if id != "" && s.id != id {
				return
			}
			if found := s.itemIn(sel.view); sel.filter.accepts(found) && !yield(found) {
				return
			}
		}
	}
}
