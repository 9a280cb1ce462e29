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
	// A peer that cannot be reached is tried again ever more rarely, down to once in
	// maxRetry. Where there are many, all together are tried once in retrySpacing.
	firstRetry   = 100 * time.Millisecond
	maxRetry     = 10 * time.Second
	retrySpacing = 200 * time.Millisecond
	// sendRest coalesces changes, each of which costs a pass over the skills.
	sendRest = 50 * time.Millisecond
)

// Source is what Outboxes send, to whom, and how.
type Source struct {
	// Recipients returns those who may see the private skills, and whether each is connected.
	Recipients func() map[peer.ID]bool
	// Confirm is asked before each send, and may wait.
	Confirm func(context.Context, peer.ID) error
	Open    func(context.Context, peer.ID) (*dht.ShareStream, error)
	Sharer  func() dht.Sharer
	Private func() map[string]*publisher.Skill
}

// Outboxes keeps each recipient supplied with the node's private skills.
type Outboxes struct {
	from   Source
	review loop.Signal

	mu    sync.Mutex
	boxes map[peer.ID]*outbox
}

type outbox struct {
	to               peer.ID
	stop             context.CancelFunc
	changed, arrived loop.Signal
	err              error // why the peer does not have the skills just now; under Outboxes.mu
}

// NewOutboxes returns outboxes that do nothing until Run.
func NewOutboxes(from Source) *Outboxes {
	return &Outboxes{from: from, review: loop.NewSignal(), boxes: map[peer.ID]*outbox{}}
}

// RecipientsChanged says that Source.Recipients may answer differently. It never blocks.
func (o *Outboxes) RecipientsChanged() { o.review.Raise() }

// SkillsChanged says that a private skill has changed. It never blocks.
func (o *Outboxes) SkillsChanged() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, box := range o.boxes {
		box.changed.Raise()
	}
}

// Run shares until ctx ends.
func (o *Outboxes) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		o.keepFor(o.from.Recipients(), func(box *outbox) {
			boxCtx, stop := context.WithCancel(ctx)
			box.stop = stop
			running.Go(func() { o.run(boxCtx, box) })
		})
		loop.Sleep(ctx, sendRest)
		select {
		case <-o.review:
		case <-ctx.Done():
			return
		}
	}
}

// keepFor ends the outboxes of all but the recipients, and starts those that are missing.
func (o *Outboxes) keepFor(recipients map[peer.ID]bool, start func(*outbox)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for to, box := range o.boxes {
		if connected, stays := recipients[to]; !stays {
			box.stop()
			delete(o.boxes, to)
		} else if connected {
			box.arrived.Raise()
		}
	}
	for to := range recipients {
		if o.boxes[to] == nil {
			o.boxes[to] = &outbox{to: to, changed: loop.NewSignal(), arrived: loop.NewSignal()}
			start(o.boxes[to])
		}
	}
}

// run opens a peer's stream again whenever it breaks.
func (o *Outboxes) run(ctx context.Context, box *outbox) {
	retry := loop.Backoff{First: firstRetry}
	for ctx.Err() == nil {
		stream, err := o.from.Open(ctx, box.to)
		count := o.note(box, err)
		if err == nil {
			opened := time.Now()
			o.note(box, o.supply(ctx, box, stream))
			stream.Close()
			if time.Since(opened) > maxRetry {
				retry.Reset()
			}
		}
		retry.Max = max(maxRetry, time.Duration(count)*retrySpacing)
		box.arrived.Wait(ctx, retry.Next())
	}
}

func (o *Outboxes) supply(ctx context.Context, box *outbox, stream *dht.ShareStream) error {
	var sent map[string]*publisher.Skill
	for {
		sharer, current := o.from.Sharer(), o.from.Private()
		if err := o.from.Confirm(ctx, box.to); err != nil {
			return err
		}
		if err := stream.Renew(sharer); err != nil {
			return err
		}
		if err := stream.Send(changes(sent, current)); err != nil {
			return err
		}
		sent = current
		loop.Sleep(ctx, sendRest)
		select {
		case <-box.changed:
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

// note records how a peer's share stands, and returns how many recipients there are.
func (o *Outboxes) note(box *outbox, err error) (recipients int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	box.err = err
	return len(o.boxes)
}

// Problems says why some peers do not have the skills just now.
func (o *Outboxes) Problems() (problems []problem.Problem) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for to, box := range o.boxes {
		if box.err != nil {
			problems = append(problems, problem.New(problem.Share, to.String(), "private skills are not reaching this peer: %v", box.err))
		}
	}
	return problems
}
