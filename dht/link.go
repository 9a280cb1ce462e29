package dht

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
)

const (
	maxRenewalDelay = time.Minute
	// maxHeard bounds the notices queued from one neighbour. Past it, one comparison replaces them.
	maxHeard = 4096
)

// A link is a lasting stream on which two neighbours tell each other of new heads.
type link struct {
	peer   peer.ID
	chosen bool // by us
	stop   context.CancelFunc

	mu     sync.Mutex
	toTell map[peer.ID]tree.Version
	tellAt time.Time
	heard  map[peer.ID]tree.Version // announced by the neighbour, and not yet pulled
	behind bool                     // heard is not all that the neighbour has

	tell, fetch loop.Signal
}

func newLink(id peer.ID, chosen bool, stop context.CancelFunc) *link {
	return &link{
		peer: id, chosen: chosen, stop: stop,
		toTell: map[peer.ID]tree.Version{}, heard: map[peer.ID]tree.Version{},
		tell: loop.NewSignal(), fetch: loop.NewSignal(),
	}
}

// announce queues a notice to go out within delay, unless the neighbour has the head.
func (l *link) announce(v tree.Version, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if heard, ok := l.heard[v.Publisher]; ok && !v.After(heard) {
		return
	}
	if at := time.Now().Add(delay); len(l.toTell) == 0 || at.Before(l.tellAt) {
		l.tellAt = at
		l.tell.Raise()
	}
	l.toTell[v.Publisher] = v
}

func (l *link) hear(v tree.Version, wanted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if queued, ok := l.toTell[v.Publisher]; ok && !queued.After(v) {
		delete(l.toTell, v.Publisher)
	}
	if !wanted {
		return
	}
	if len(l.heard) < maxHeard {
		l.heard[v.Publisher] = v
	} else {
		l.behind = true
	}
	l.fetch.Raise()
}

// dueNotices takes the queued notices if their time has come, or says how long to wait.
func (l *link) dueNotices() ([]tree.Version, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.toTell) == 0 {
		return nil, time.Hour
	}
	if wait := time.Until(l.tellAt); wait > 0 {
		return nil, wait
	}
	due := slices.Collect(maps.Values(l.toTell))
	l.toTell = map[peer.ID]tree.Version{}
	return due, time.Hour
}

// runLink returns when either side ends the link, or a pull over it fails. Linking
// again begins with a comparison, so nothing needs to be retried piece by piece.
func (n *Network) runLink(ctx context.Context, l *link, s *stream) error {
	s.patience = 0 // the transport's keep-alive notices a dead peer
	group, ctx := errgroup.WithContext(ctx)
	defer s.resetWhenDone(ctx)()
	group.Go(func() error { return n.readNotices(l, s) })
	group.Go(func() error { return writeNotices(ctx, l, s) })
	group.Go(func() error { return n.pullHeard(ctx, l) })
	return group.Wait()
}

func (n *Network) readNotices(l *link, s *stream) error {
	for {
		var notices []version
		if err := s.receive(&notices); err != nil {
			return err
		}
		for _, notice := range notices {
			if v := notice.local(); v.Publisher != "" {
				l.hear(v, n.replica.Wants(v))
			}
		}
	}
}

func writeNotices(ctx context.Context, l *link, s *stream) error {
	for {
		due, wait := l.dueNotices()
		for chunk := range slices.Chunk(due, versionsPerMessage) {
			if err := s.send(mapped(chunk, toWire)); err != nil {
				return err
			}
		}
		if !l.tell.Wait(ctx, wait) {
			return ctx.Err()
		}
	}
}

func (n *Network) pullHeard(ctx context.Context, l *link) error {
	for {
		select {
		case <-l.fetch:
		case <-ctx.Done():
			return ctx.Err()
		}
		l.mu.Lock()
		heard, behind := slices.Collect(maps.Values(l.heard)), l.behind
		l.behind = false
		l.mu.Unlock()

		if behind {
			if err := n.syncFrom(ctx, l.peer, oneWay); err != nil {
				return err
			}
		}
		if err := n.pull(ctx, l.peer, slices.Clone(heard)); err != nil {
			return err
		}

		l.mu.Lock()
		for _, v := range heard {
			if l.heard[v.Publisher] == v {
				delete(l.heard, v.Publisher)
			}
		}
		l.mu.Unlock()
	}
}
