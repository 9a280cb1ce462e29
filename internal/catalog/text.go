package catalog

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/catalog/search"
	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// textIndex is a copy of the catalog for searching, which trails it by a backlog. Updates only
// add to the backlog. A goroutine works that off and ends, and a search that comes sooner helps.
// So a search sees the catalog as it stood between two updates, or else says that it is partial.
type textIndex struct {
	mu       sync.RWMutex // taken before the catalog's
	index    *search.Index[textKey, indexed]
	behind   [scopes]bool     // the last step left some of that view's backlog
	meanings *embedding.Index // nil if search goes by words alone
}

type textKey struct {
	slot  *slot
	layer scope
}

// indexed is a skill as the text index knows it.
type indexed struct {
	record  *tree.Record
	slot    *slot            // but for its owner, the catalog's lock guards it
	meaning *embedding.Entry // nil without UseMeanings
	ownsID  bool             // a change of origin indexes every skill of the publisher again
}

func (x indexed) item() item { return item{x.record, x.slot.owner.indexedInfo} }

func (x indexed) gone() bool { return x.slot.owner.indexedInfo.Presence.Gone() }

func (x indexed) tier() uint8 { return choice.Tier(x.ownsID, *x.slot.owner.indexedInfo) }

// compare orders skills that rank the same.
func (x indexed) compare(other indexed) int {
	if order := strings.Compare(x.record.ID, other.record.ID); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(x.tier(), other.tier()), cmp.Compare(x.slot.owner.lot, other.slot.owner.lot))
}

// step indexes some of a view's backlog, and reports whether there is more to do.
func (c *Catalog) step(view scope) (more bool) {
	c.text.mu.Lock()
	defer c.text.mu.Unlock()
	var edits []edit
	edits, c.text.behind = c.takeBacklog(view)
	for _, e := range edits {
		for layer, r := range e.next {
			key := textKey{e.slot, scope(layer)}
			meaning := c.text.replaceMeaning(key, r)
			if r == nil {
				c.text.index.Delete(key)
				continue
			}
			var views search.Views
			for view := range scopes {
				views[view] = e.next.seenIn(view) == r
			}
			s := c.skillOf(item{r, e.slot.owner.indexedInfo})
			c.text.index.Put(key, document(r, s.Publisher.OutOfReach), views, indexed{r, e.slot, meaning, choice.OwnsID(s)})
		}
	}
	return c.text.behind[view] && !c.closed()
}

// catchUp brings a view of the text index up to date, unless that takes longer than Patience.
func (c *Catalog) catchUp(view scope) {
	c.mu.RLock()
	more := !c.backlog.wanted || !c.backlog.empty(view)
	c.mu.RUnlock()
	if more {
		c.WarmSearch()
	}
	for start := time.Now(); more; {
		more = c.step(view) && (c.Patience == 0 || time.Since(start) < c.Patience)
	}
}

func document(r *tree.Record, outOfReach bool) search.Document {
	labels := append(tagKeys(r), typeLabel(r.CapabilityType))
	if outOfReach {
		labels = append(labels, outOfReachLabel)
	}
	return search.Document{ID: r.ID, Name: r.Name, Description: r.Description, Keywords: r.Keywords, Tags: r.Tags, Labels: labels}
}

// These labels cannot be taken for a tag's key, which has no capitals.
const outOfReachLabel = "Out of reach"

func typeLabel(t skill.Type) string { return "Type " + string(t) }

// request has the index apply what filters it can, since reading the record of every match
// would take longer than the search.
func request(q listing.Query, rest filter) search.Request[indexed] {
	req := search.Request[indexed]{Text: q.Text, View: search.View(viewOf(q.Private)), Gone: indexed.gone, Tier: indexed.tier, Last: outOfReachLabel}
	if rest.kind != "" {
		req.Labels = append(req.Labels, typeLabel(rest.kind))
	}
	if rest.tag != "" {
		req.Labels = append(req.Labels, rest.tag)
	}
	if rest.kind, rest.tag = "", ""; rest != (filter{}) {
		req.Accept = func(x indexed) bool { return rest.accepts(x.item()) }
	}
	return req
}

// search answers a query that has text. Its pages are cut by position in the ranking.
func (c *Catalog) search(q listing.Query, f filter, meaning *embedding.Query, skip int) (listing.Result, error) {
	req := request(q, f)
	if q.Limit > 0 {
		req.Limit = skip + min(q.Limit, maxRank)
	}

	view := viewOf(q.Private)
	c.catchUp(view)
	c.text.mu.RLock() // waits for a step that has emptied the backlog and is still at it
	defer c.text.mu.RUnlock()
	if c.closed() { // the index may be half built
		return listing.Result{}, ErrClosed
	}
	partial := c.text.behind[view]
	if partial { // the index may still have a skill that has since been withdrawn, or made private
		c.mu.RLock()
		defer c.mu.RUnlock()
		accept := req.Accept
		req.Accept = func(x indexed) bool { return x.slot.seenIn(view) == x.record && (accept == nil || accept(x)) }
	}

	best, total, final := c.text.search(req, meaning)
	result := listing.Result{Total: total, Complete: !partial, Fleeting: partial || !final}
	if len(best) < total {
		result.NextCursor = rankCursor(q.Text, len(best))
	}
	var page []scoredItem
	for _, m := range best[min(skip, len(best)):] {
		page = append(page, scoredItem{m.Value.item(), m.Score})
	}
	return result.WithSkills(len(page), func(i int) listing.Skill {
		s := c.skillOf(page[i].item)
		s.Score = page[i].score
		return s
	}), nil
}

type scoredItem struct {
	item
	score float32
}
