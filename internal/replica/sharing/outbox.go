// Package sharing carries private skills to the peers that their owner named,
// and holds, in memory only, those that others share with this node.
package sharing

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 10 * time.Second
	// sendRest coalesces changes, each of which costs a pass over the skills.
	sendRest = 50 * time.Millisecond
)

// Outbox keeps one peer supplied with the node's private skills.
type Outbox struct {
	to      peer.ID
	from    Source
	changed loop.Signal

	mu  sync.Mutex
	err error // why the peer does not have the skills just now
}

// Source is what an Outbox sends, and how.
type Source struct {
	Open    func(context.Context, peer.ID) (*dht.ShareStream, error)
	Sharer  func() dht.Sharer
	Private func() map[string]*publisher.Skill
}

// NewOutbox returns an outbox that does nothing until Run.
func NewOutbox(to peer.ID, from Source) *Outbox {
	return &Outbox{to: to, from: from, changed: loop.NewSignal()}
}

// Changed says that a private skill has changed. It never blocks.
func (o *Outbox) Changed() { o.changed.Raise() }

// Run shares until ctx ends, opening the stream again whenever it breaks.
func (o *Outbox) Run(ctx context.Context) {
	retry := loop.Backoff{First: firstRetry, Max: maxRetry}
	for ctx.Err() == nil {
		stream, err := o.from.Open(ctx, o.to)
		o.note(err)
		if err == nil {
			opened := time.Now()
			o.note(o.supply(ctx, stream))
			stream.Close()
			if time.Since(opened) > maxRetry {
				retry.Reset()
			}
		}
		retry.Sleep(ctx)
	}
}

func (o *Outbox) supply(ctx context.Context, stream *dht.ShareStream) error {
	var sent map[string]*publisher.Skill
	for {
		sharer, current := o.from.Sharer(), o.from.Private()
		if err := stream.Renew(sharer); err != nil {
			return err
		}
		if err := stream.Send(changes(sent, current)); err != nil {
			return err
		}
		sent = current
		loop.Sleep(ctx, sendRest)
		select {
		case <-o.changed:
		case <-time.After(sharer.TTL / 3):
		case <-stream.Broken():
			return errors.New("the peer ended the stream")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func changes(before, after map[string]*publisher.Skill) (remove []string, put []tree.Skill) {
	for id := range before {
		if after[id] == nil {
			remove = append(remove, id)
		}
	}
	for id, s := range after {
		if before[id] != s {
			put = append(put, s.Skill)
		}
	}
	return remove, put
}

func (o *Outbox) note(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = err
}

// Problems says why the peer does not have the skills just now.
func (o *Outbox) Problems() []problem.Problem {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil {
		return nil
	}
	return []problem.Problem{problem.New(problem.Share, o.to.String(), "private skills are not reaching this peer: %v", o.err)}
}
