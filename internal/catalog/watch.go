package catalog

import (
	"context"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/node/listing"
)

// watchBuffer is how many events a reader may fall behind, at 32 bytes each. It holds a few
// whole pages; past that, listing again is cheaper for the reader than catching up.
const watchBuffer = 1024

// event is a listing.Event in the 32 bytes that it waits in.
type event struct {
	kind listing.EventKind
	item item
}

func (c *Catalog) expand(e event) listing.Event {
	if e.kind == listing.Missed {
		return listing.Event{Kind: e.kind}
	}
	return listing.Event{Kind: e.kind, Skill: c.skillOf(e.item)}
}

type watch struct {
	view   scope
	filter filter
	events chan event // has room for Missed beyond watchBuffer
	behind bool       // Missed is the last event sent
}

// Watch reports changes to the skills that q selects, ignoring its Text, Limit and Cursor.
// Renewals and presence are not events. A reader that falls far behind gets one Missed event in
// place of all that happens until it has read that event. The channel closes with ctx or the catalog.
func (c *Catalog) Watch(ctx context.Context, q listing.Query) (<-chan listing.Event, error) {
	w, out := c.addWatch(q), make(chan listing.Event)
	started := c.tasks.Go(func(open context.Context) {
		defer close(out)
		defer c.removeWatch(w)
		ctx, cancel := loop.Either(ctx, open)
		defer cancel()
		c.forward(ctx, w, out)
	})
	if !started {
		c.removeWatch(w)
		return nil, ErrClosed
	}
	return out, nil
}

func (c *Catalog) addWatch(q listing.Query) *watch {
	w := &watch{view: viewOf(q.Private), filter: filterOf(q), events: make(chan event, watchBuffer+1)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches[w] = struct{}{}
	return w
}

func (c *Catalog) removeWatch(w *watch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.watches, w)
}

func (c *Catalog) forward(ctx context.Context, w *watch, out chan<- listing.Event) {
	for ctx.Err() == nil {
		select {
		case e := <-w.events:
			select {
			case out <- c.expand(e):
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
	}
}

// notify tells the watches of one view that a slot now shows something else.
func (c *Catalog) notify(view scope, before, after item) {
	for w := range c.watches {
		if w.view != view {
			continue
		}
		switch was, is := w.filter.accepts(before), w.filter.accepts(after); {
		case was && is:
			w.send(event{listing.Changed, after})
		case is:
			w.send(event{listing.Added, after})
		case was:
			w.send(event{listing.Removed, before})
		}
	}
}

// send never blocks: senders hold the catalog's lock, so the room that it sees can only grow.
func (w *watch) send(e event) {
	queued := len(w.events)
	if w.behind && queued > 0 {
		return
	}
	w.behind = queued == watchBuffer
	if w.behind {
		e = event{kind: listing.Missed}
	}
	w.events <- e
}
