package catalog

import "context"

// watchBuffer is how many events a reader may fall behind, at 32 bytes each. It holds a few
// whole pages; past that, listing again is cheaper for the reader than catching up.
const watchBuffer = 1024

// EventKind says what happened to a skill, as one watch sees it.
type EventKind string

// The kinds of event.
const (
	Added   EventKind = "added"   // it appeared, or came to pass the watch's filters
	Changed EventKind = "changed" // its record changed, or its publisher's name, URL or origin
	Removed EventKind = "removed" // it left the view; the event has it as it was last seen
	Missed  EventKind = "missed"  // events were dropped, so list again; the event has no skill
)

// Event is one change to the skills that a watch selects.
type Event struct {
	Kind  EventKind
	Skill Skill
}

type watch struct {
	view    scope
	filter  filter
	events  chan Event // has room for Missed beyond watchBuffer
	behind  bool       // Missed is the last event sent
	release func() bool
}

// Watch reports changes to the skills that q selects, ignoring its Text, Limit and Cursor.
// Renewals are not events. A reader that falls far behind gets one Missed event in place of
// all that happens until it has read that event. The channel closes with ctx or the catalog.
func (c *Catalog) Watch(ctx context.Context, q Query) <-chan Event {
	w := &watch{view: viewOf(q.Private), filter: q.filter(), events: make(chan Event, watchBuffer+1)}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		close(w.events)
		return w.events
	}
	c.watches[w] = struct{}{}
	w.release = context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.endWatch(w)
	})
	return w.events
}

func (c *Catalog) endWatch(w *watch) {
	if _, open := c.watches[w]; open {
		delete(c.watches, w)
		w.release()
		close(w.events)
	}
}

// notify tells the watches of one view that a slot now shows something else.
func (c *Catalog) notify(view scope, before, after Skill) {
	for w := range c.watches {
		if w.view != view {
			continue
		}
		switch was, is := w.filter.accepts(before), w.filter.accepts(after); {
		case was && is:
			w.send(Event{Changed, after})
		case is:
			w.send(Event{Added, after})
		case was:
			w.send(Event{Removed, before})
		}
	}
}

// send never blocks: senders hold the catalog's lock, so the room that it sees can only grow.
func (w *watch) send(e Event) {
	queued := len(w.events)
	if w.behind && queued > 0 {
		return
	}
	if w.behind = queued == watchBuffer; w.behind {
		e = Event{Kind: Missed}
	}
	w.events <- e
}
