package mesh

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
)

// maxHeard bounds the notices queued from one neighbour. Past it, one comparison replaces them.
const maxHeard = 4096

var errGoodbye = errors.New("the peer said goodbye")

// A link is a lasting stream on which two neighbours tell each other of new heads.
type link struct {
	stream  *wire.Stream
	peer    peer.ID
	chosen  bool        // by us
	pinging atomic.Bool // its connection is being pinged

	mu     sync.Mutex
	toTell map[peer.ID]tree.Version
	tellAt time.Time
	heard  map[peer.ID]tree.Version // announced by the neighbour, and not yet pulled
	// pulled is the last batch taken from heard. It outlasts the pull, because
	// announce is called a moment later and must not echo those heads.
	pulled  map[peer.ID]tree.Version
	compare bool // heard is not all that the neighbour has: the link is new, or it overflowed

	leaving bool // goodbye is to follow the queued notices

	tell, pull, synced loop.Signal
}

func newLink(s *wire.Stream, chosen bool) *link {
	return &link{
		stream: s, peer: s.Peer, chosen: chosen, compare: true,
		toTell: map[peer.ID]tree.Version{}, heard: map[peer.ID]tree.Version{},
		tell: loop.NewSignal(), pull: loop.NewSignal(), synced: loop.NewSignal(),
	}
}

// run syncs from the neighbour and then follows its notices, until either side ends the link or
// a pull fails. Linking again begins with a comparison, so nothing is retried piece by piece.
func (l *link) run(sy *syncer) error {
	l.stream.IdleTimeout = wire.NoTimeout // the transport's keep-alive notices a dead peer
	group, ctx := errgroup.WithContext(l.stream.Context())
	defer wire.ResetWhenDone(ctx, l.stream)()
	group.Go(func() error { return l.readNotices(sy.replica.Wants) })
	group.Go(func() error { return l.writeNotices(ctx) })
	group.Go(func() error { return l.follow(ctx, sy) })
	return group.Wait()
}

// announce queues a notice to go out within delay, unless the neighbour has the head.
func (l *link) announce(v tree.Version, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !v.After(l.heard[v.Publisher]) || !v.After(l.pulled[v.Publisher]) {
		return
	}
	if at := time.Now().Add(delay); len(l.toTell) == 0 || at.Before(l.tellAt) {
		l.tellAt = at
		l.tell.Raise()
	}
	l.toTell[v.Publisher] = v
}

// dueNotices takes the queued notices if their time has come, or says how long to wait.
func (l *link) dueNotices() ([]tree.Version, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.toTell) == 0 {
		return nil, wire.NoTimeout
	}
	if wait := time.Until(l.tellAt); wait > 0 {
		return nil, wait
	}
	due := slices.Collect(maps.Values(l.toTell))
	l.toTell = map[peer.ID]tree.Version{}
	return due, wire.NoTimeout
}

func (l *link) writeNotices(ctx context.Context) error {
	for wait := wire.NoTimeout; l.tell.Wait(ctx, wait); {
		leaving := l.isLeaving()
		var due []tree.Version
		due, wait = l.dueNotices()
		for chunk := range slices.Chunk(due, wire.VersionsPerMessage) {
			if err := l.stream.Send(xslices.Map(chunk, wire.VersionOf)); err != nil {
				return err
			}
		}
		if leaving {
			return l.stream.Send([]wire.Version{}) // goodbye
		}
	}
	return ctx.Err()
}

// leave says goodbye, which the neighbour answers by ending the link.
func (l *link) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leaving = true
	l.tell.Raise()
}

func (l *link) isLeaving() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.leaving
}

func (l *link) readNotices(wants func(tree.Version) bool) error {
	for {
		var notices []wire.Version
		if err := l.stream.Receive(&notices); err != nil {
			return err
		}
		if len(notices) == 0 {
			return errGoodbye
		}
		for _, notice := range notices {
			if v := notice.Local(); v.Publisher != "" {
				l.hear(v, wants(v))
			}
		}
	}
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
		l.compare = true
	}
	l.pull.Raise()
}

func (l *link) follow(ctx context.Context, sy *syncer) error {
	l.pull.Raise() // for the first comparison
	for l.pull.Wait(ctx, wire.NoTimeout) {
		heard, compare := l.takeHeard()
		if compare {
			if err := sy.syncFrom(ctx, l.peer, oneWay); err != nil {
				return err
			}
			l.synced.Raise()
		}
		if err := sy.pull(ctx, l.peer, heard); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (l *link) takeHeard() (heard []tree.Version, compare bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	heard, compare = slices.Collect(maps.Values(l.heard)), l.compare
	l.compare = false
	if len(heard) > 0 {
		l.pulled = l.heard
		l.heard = map[peer.ID]tree.Version{}
	}
	return heard, compare
}
