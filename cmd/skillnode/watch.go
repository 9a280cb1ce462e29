package main

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/node"
)

const reconnectDelay = 500 * time.Millisecond

// watcher prints a list and then its changes, so that whoever applies them in order has the current list.
type watcher struct {
	out    console
	client *client.Client
	query  node.Query
	listed map[string]node.Skill // nil until the first list
	lost   bool                  // the connection, and the user has been told
	broken error                 // standard output
}

func watchSkills(ctx context.Context, out console, c *client.Client, q node.Query) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	q.Limit = 0
	w := &watcher{out: out, client: c, query: q}
	for {
		err := w.follow(ctx)
		status := statusOf(err)
		switch {
		case ctx.Err() != nil:
			return nil
		case w.listed == nil || w.broken != nil || status/100 == 4 && status != http.StatusTooManyRequests:
			return err
		case !w.lost:
			out.warn("lost the node; trying again")
			w.lost = true
		}
		loop.Sleep(ctx, reconnectDelay)
	}
}

// follow prints changes until the stream breaks.
func (w *watcher) follow(ctx context.Context) error {
	stream, err := w.client.Watch(ctx, w.query)
	if err != nil {
		return err
	}
	defer stream.Close()
	err = w.catchUp(ctx)
	for err == nil && w.broken == nil {
		var event node.Event
		if event, err = stream.Next(); err == nil && event.Kind == node.Missed {
			err = w.catchUp(ctx)
		} else if err == nil {
			w.apply(event)
		}
	}
	return cmp.Or(w.broken, err)
}

// catchUp prints how the list differs from what has been printed.
func (w *watcher) catchUp(ctx context.Context) error {
	result, err := w.client.Find(ctx, w.query)
	if err != nil {
		return err
	}
	if w.listed == nil {
		w.listed = map[string]node.Skill{}
		defer w.out.note("watching for changes")
	} else {
		w.print(node.Event{Kind: node.Missed})
	}
	w.lost = false
	warnIfIncomplete(w.out, result.Complete)
	gone := maps.Clone(w.listed)
	for s := range result.All() {
		delete(gone, keyOf(s))
		w.apply(node.Event{Kind: node.Added, Skill: s})
	}
	for _, key := range slices.Sorted(maps.Keys(gone)) {
		w.apply(node.Event{Kind: node.Removed, Skill: gone[key]})
	}
	return nil
}

// apply prints an event, unless the list that was fetched meanwhile already showed it.
func (w *watcher) apply(event node.Event) {
	key := keyOf(event.Skill)
	old, known := w.listed[key]
	switch {
	case event.Kind == node.Removed && !known, event.Kind == node.Added && known && looksSame(old, event.Skill):
		return
	case event.Kind == node.Removed:
		delete(w.listed, key)
	case known:
		event.Kind, w.listed[key] = node.Changed, event.Skill
	default:
		event.Kind, w.listed[key] = node.Added, event.Skill
	}
	w.print(event)
}

func (w *watcher) print(event node.Event) {
	switch s := event.Skill; {
	case w.broken != nil:
	case w.out.json:
		w.broken = w.out.encode(event, false)
	case event.Kind == node.Missed:
		w.out.warn("some changes were missed; what differs now follows")
	default:
		w.broken = w.out.println("%-7s  %-9s  %-10s  %s  %s  %s", event.Kind, s.CapabilityType, s.Access, s.Publisher.PeerID, s.ID, s.Version)
	}
}

func keyOf(s node.Skill) string { return s.ID + "\x00" + s.Publisher.PeerID }

func looksSame(a, b node.Skill) bool {
	a.DescriptorURL, b.DescriptorURL = linkOf(a), linkOf(b)
	return a.Entry == b.Entry && slices.Equal(a.Tags, b.Tags) && a.Native == b.Native && a.HostOnly == b.HostOnly &&
		a.Publisher.Name == b.Publisher.Name && a.Publisher.VerifiedOrigin == b.Publisher.VerifiedOrigin
}

// linkOf leaves out a URL on the bridge, whose port may change at a restart.
func linkOf(s node.Skill) string {
	if s.Link {
		return s.DescriptorURL
	}
	return ""
}
