package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"strings"
	"sync"

	"github.com/skillnode/skillnode/internal/catalog/search"
	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// textIndex is a copy of the catalog for searching, which trails it by a backlog. Updates only
// add to the backlog. A goroutine works that off and ends, and a search that comes sooner does
// the work itself, so a search always sees the catalog as it stood between two updates.
type textIndex struct {
	mu    sync.RWMutex // taken before the catalog's
	index *search.Index[textKey, indexed]
}

type textKey struct {
	slot  *slot
	layer scope
}

// indexed is a skill as the text index knows it.
type indexed struct {
	record *tree.Record
	owner  *publisher
	ownsID bool // a change of origin indexes every skill of the publisher again
}

func (x indexed) item() item { return item{x.record, x.owner.indexedInfo} }

func (x indexed) gone() bool { return x.owner.indexedInfo.Presence.Gone() }

func (x indexed) tier() uint8 { return choice.Tier(x.ownsID, *x.owner.indexedInfo) }

// compare orders skills that rank the same.
func (x indexed) compare(other indexed) int {
	if order := strings.Compare(x.record.ID, other.record.ID); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(x.tier(), other.tier()), cmp.Compare(x.owner.lot, other.owner.lot))
}

func (c *Catalog) lotOf(peerID string) uint64 {
	sum := sha256.Sum256([]byte(c.Self + peerID))
	return binary.BigEndian.Uint64(sum[:])
}

// backlog is what has changed since the text index last caught up. The catalog's lock guards it.
type backlog struct {
	wanted     bool // somebody searches; until then nothing is noted
	everything bool
	slots      map[*slot]struct{}
	publishers map[*publisher]struct{}
}

func (b *backlog) empty() bool { return !b.everything && len(b.publishers) == 0 }

// WarmSearch starts building the text index, so that the first search need not wait for it.
func (c *Catalog) WarmSearch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.backlog.wanted {
		c.backlog = backlog{wanted: true, everything: true}
		c.startIndexer()
	}
}

// noteForIndex adds a publisher and its edited slots to the backlog.
func (c *Catalog) noteForIndex(owner *publisher, edits []edit) {
	b := &c.backlog
	if !b.wanted || b.everything {
		return
	}
	if b.empty() {
		b.slots, b.publishers = map[*slot]struct{}{}, map[*publisher]struct{}{}
		c.startIndexer()
	}
	b.publishers[owner] = struct{}{}
	for _, e := range edits {
		b.slots[e.slot] = struct{}{}
	}
}

// startIndexer is called as the backlog stops being empty.
func (c *Catalog) startIndexer() {
	c.tasks.Go(func(context.Context) { c.catchUp() })
}

// catchUp brings the text index up to date. It holds the catalog's lock only to copy the backlog.
func (c *Catalog) catchUp() {
	c.text.mu.Lock()
	defer c.text.mu.Unlock()
	if c.text.index == nil {
		c.text.index = search.New[textKey](indexed.compare)
	}
	for _, e := range c.takeBacklog() {
		if c.closed() {
			return
		}
		for layer, r := range e.next {
			key := textKey{e.slot, scope(layer)}
			if r == nil {
				c.text.index.Delete(key)
				continue
			}
			var views search.Views
			for view := range scopes {
				views[view] = e.next.seenIn(view) == r
			}
			s := c.skillOf(item{r, e.slot.owner.indexedInfo})
			c.text.index.Put(key, document(r, s.Publisher.OutOfReach), views, indexed{r, e.slot.owner, choice.OwnsID(s)})
		}
	}
}

func document(r *tree.Record, outOfReach bool) search.Document {
	labels := append(tagKeys(r), typeLabel(r.CapabilityType))
	if outOfReach {
		labels = append(labels, outOfReachLabel)
	}
	return search.Document{ID: r.ID, Name: r.Name, Description: r.Description, Tags: r.Tags, Labels: labels}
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

// takeBacklog empties the backlog, and returns its slots with what they hold now.
func (c *Catalog) takeBacklog() []edit {
	c.mu.Lock()
	defer c.mu.Unlock()

	slots, owners := maps.Keys(c.backlog.slots), maps.Keys(c.backlog.publishers)
	size := len(c.backlog.slots)
	if c.backlog.everything {
		slots, owners = c.slots(&c.all, position("", "")), maps.Values(c.publishers)
		size = c.all.count(privateScope, "")
	}
	for owner := range owners {
		owner.indexedInfo = owner.info
	}
	edits := make([]edit, 0, size)
	for s := range slots {
		edits = append(edits, edit{s, s.layers})
	}
	c.backlog = backlog{wanted: true}
	return edits
}

// search answers a query that has text. Its pages are cut by position in the ranking.
func (c *Catalog) search(q listing.Query, f filter, skip int) (listing.Result, error) {
	req := request(q, f)
	if q.Limit > 0 {
		req.Limit = skip + min(q.Limit, maxRank)
	}

	c.mu.RLock()
	current := c.backlog.wanted && c.backlog.empty()
	c.mu.RUnlock()
	if !current {
		c.WarmSearch()
		c.catchUp()
	}
	c.text.mu.RLock() // waits for whoever has taken the backlog and is still at it
	defer c.text.mu.RUnlock()
	if c.closed() { // the index may be half built
		return listing.Result{}, ErrClosed
	}

	best, total := c.text.index.Search(req)
	var page []item
	for _, x := range best[min(skip, len(best)):] {
		page = append(page, x.item())
	}
	if len(best) < total {
		return c.resultOf(page, total, rankCursor(q.Text, len(best))), nil
	}
	return c.resultOf(page, total, ""), nil
}
