package node

import (
	"context"

	"github.com/skillnode/skillnode/internal/catalog"
)

// EventKind says what happened to a skill.
type EventKind string

// The kinds of event.
const (
	Added   = EventKind(catalog.Added)   // it appeared, or came to pass the filters
	Changed = EventKind(catalog.Changed) // it was edited, or its publisher's name or origin changed
	Removed = EventKind(catalog.Removed) // it left; the event has it as it was last seen
	Missed  = EventKind(catalog.Missed)  // events were dropped, so Find again; the event has no skill
)

// Event is one change to the skills that a watch selects.
type Event struct {
	Kind  EventKind
	Skill Skill
}

// Watch reports changes from now on to the skills that q selects, ignoring its
// Text, Limit and Cursor. To follow a list, call Watch and then Find. A slow reader
// never holds the node up; it gets a Missed event. The channel closes with ctx or the node.
func (n *Node) Watch(ctx context.Context, q Query) (<-chan Event, error) {
	checked, err := q.checked()
	if err != nil {
		return nil, err
	}
	ctx, cancel := n.whileOpen(ctx)
	changes, events := n.catalog.Watch(ctx, checked), make(chan Event)
	started := n.background.Go(func(context.Context) {
		defer close(events)
		defer cancel()
		for change := range changes {
			event := Event{Kind: EventKind(change.Kind)}
			if change.Kind != catalog.Missed {
				event.Skill = present(change.Skill)
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	})
	if !started {
		cancel()
		return nil, ErrClosed
	}
	return events, nil
}
