package catalog

import (
	"testing"
	"time"

	"github.com/skillnode/skillnode/node/listing"
)

// WatchQueue is Watch without its goroutine. Each call of the result takes the events that wait, at most limit.
func (c *Catalog) WatchQueue(q listing.Query) func(limit int) []listing.Event {
	w := c.addWatch(q)
	return func(limit int) (events []listing.Event) {
		for range min(limit, len(w.events)) {
			events = append(events, c.expand(<-w.events))
		}
		return events
	}
}

// NewWithoutIndexer returns a catalog whose text index only searches work on.
func NewWithoutIndexer(t *testing.T, patience time.Duration) *Catalog {
	c := New()
	t.Cleanup(c.Close)
	c.Patience, c.backlog.wanted = patience, true
	insert(&c.backlog.slots[privateScope], position("", "")) // an indexer starts only if the backlog was empty
	return c
}
