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
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 10 * time.Second
	// sendRest coalesces changes, each of which costs a pass over the skills.
	sendRest = 50 * time.Millisecond
)

// Outbox keeps one peer supplied with the node's private skills.
type Outbox struct {
	To      peer.ID
	Changed loop.Signal

	mu  sync.Mutex
	err error
}

// Source is what an Outbox sends, and how.
type Source struct {
	Network *dht.Network
	Sharer  func() dht.Sharer
	Private func() map[string]*publisher.Skill
}

// Run shares until ctx ends, opening the stream again whenever it breaks.
func (o *Outbox) Run(ctx context.Context, from Source) {
	for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
		began := time.Now()
		stream, err := from.Network.OpenShare(ctx, o.To)
		if o.note(err); err == nil {
			o.note(o.supply(ctx, stream, from))
			stream.Close()
		}
		if time.Since(began) > maxRetry {
			pause = firstRetry
		}
		if !loop.Sleep(ctx, loop.Jitter(pause)) {
			return
		}
	}
}

func (o *Outbox) supply(ctx context.Context, stream *dht.ShareStream, from Source) error {
	var sent map[string]*publisher.Skill
	for {
		sharer, current := from.Sharer(), from.Private()
		if err := stream.Renew(sharer); err != nil {
			return err
		}
		if err := stream.Send(changes(sent, current)); err != nil {
			return err
		}
		sent = current
		loop.Sleep(ctx, sendRest)
		select {
		case <-o.Changed:
		case <-time.After(sharer.TTL / 3):
		case <-stream.Broken():
			return errors.New("the peer ended the stream")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func changes(before, after map[string]*publisher.Skill) (remove []string, put []dht.SharedSkill) {
	for id := range before {
		if after[id] == nil {
			remove = append(remove, id)
		}
	}
	for id, s := range after {
		if before[id] != s {
			put = append(put, dht.SharedSkill{Record: s.Record, Descriptor: s.Descriptor})
		}
	}
	return remove, put
}

func (o *Outbox) note(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = err
}

// Err returns why the peer does not have the skills just now, or nil.
func (o *Outbox) Err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}
