package catalog

import "github.com/skillnode/skillnode/node/listing"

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
