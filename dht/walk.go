package dht

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
)

const (
	// maxWalkQueries ends a walk that peers would lead on for ever.
	maxWalkQueries = 16 * bucketSize
	// A peer is late once it has taken a quarter longer than the slowest that answered, and this much.
	lateMargin = 50 * time.Millisecond
)

// A walk is a Kademlia lookup for someone who is waiting. kad-dht's own asks ten peers
// at a time and waits for each, so the dead in others' routing tables cost it seconds.
// This one goes on past a peer that is late, and still takes its answer if it comes.
type walk struct {
	router *router
	caller *caller
	key    string
	width  int // how many of the nearest are wanted

	queries map[peer.ID]*query // every peer heard of
	asked   int
	slowest time.Duration
	running sync.WaitGroup
	replies chan walkReply
}

type query struct {
	askedAt          time.Time // zero until then
	answered, failed bool
}

type walkReply struct {
	from   peer.ID
	closer []*peer.AddrInfo
	took   time.Duration
	err    error
}

// walk yields the peers nearest to key that have answered, nearest first: once only late ones are
// outstanding, and again if any of those answer. It starts from the routing table and from others.
func (r *router) walk(ctx context.Context, c *caller, key string, others ...peer.ID) iter.Seq[[]peer.ID] {
	return r.walkTo(ctx, c, key, bucketSize, others)
}

// walkTo is walk for only so many of the nearest.
func (r *router) walkTo(ctx context.Context, c *caller, key string, width int, others []peer.ID) iter.Seq[[]peer.ID] {
	return func(yield func([]peer.ID) bool) {
		w := &walk{router: r, caller: c, key: key, width: width, queries: map[peer.ID]*query{}, replies: make(chan walkReply, maxWalkQueries)}
		defer w.running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for _, id := range r.nearest(key, others...) {
			w.queries[id] = &query{}
			w.ask(ctx, id)
		}
		w.run(ctx, yield)
	}
}

func (w *walk) run(ctx context.Context, yield func([]peer.ID) bool) {
	var yielded []peer.ID
	for ctx.Err() == nil {
		answered, untilLate, pending := w.advance(ctx)
		if untilLate == noTimeout && !slices.Equal(answered, yielded) {
			yielded = answered
			more := yield(answered)
			if !more {
				return
			}
		}
		if !pending {
			return
		}
		select {
		case reply := <-w.replies:
			w.take(reply)
		case <-time.After(untilLate):
		case <-ctx.Done():
		}
		for len(w.replies) > 0 { // those that came during a yield are not late
			w.take(<-w.replies)
		}
	}
}

// advance sees that the nearest peers that are neither late nor failed have been asked. It returns
// those that have answered, how long until another is late, and whether any, late or not, may yet answer.
func (w *walk) advance(ctx context.Context) (answered []peer.ID, untilLate time.Duration, pending bool) {
	untilLate = noTimeout
	onTime := 0
	for _, id := range kbucket.SortClosestPeers(slices.Collect(maps.Keys(w.queries)), kbucket.ConvertKey(w.key)) {
		if len(answered)+onTime == w.width {
			break
		}
		q := w.queries[id]
		if q.askedAt.IsZero() {
			w.ask(ctx, id)
		}
		switch left := w.slowest + w.slowest/4 + lateMargin - time.Since(q.askedAt); {
		case q.failed:
		case q.answered:
			answered = append(answered, id)
		case left > 0:
			onTime, untilLate, pending = onTime+1, min(untilLate, left), true
		default:
			pending = true
		}
	}
	return answered, untilLate, pending
}

func (w *walk) ask(ctx context.Context, id peer.ID) {
	began := time.Now()
	w.queries[id].askedAt = began
	if w.asked == maxWalkQueries {
		w.queries[id].failed = true
		return
	}
	w.asked++
	w.running.Go(func() {
		var closer []*peer.AddrInfo
		err := w.caller.call(ctx, id, func(ctx context.Context) (err error) {
			closer, err = w.router.messenger.GetClosestPeers(ctx, id, peer.ID(w.key))
			return err
		})
		w.replies <- walkReply{id, closer, time.Since(began), err}
	})
}

func (w *walk) take(reply walkReply) {
	if reply.err != nil {
		w.queries[reply.from].failed = true
		return
	}
	w.queries[reply.from].answered, w.slowest = true, max(w.slowest, reply.took)
	for _, info := range atMost(bucketSize+1, reply.closer) { // one more if the key is a peer's id
		if info.ID.Validate() != nil || info.ID == w.router.self || len(info.Addrs) == 0 {
			continue
		}
		w.router.noteAddrs(info)
		if w.queries[info.ID] == nil {
			w.queries[info.ID] = &query{}
		}
	}
}

// noteAddrs keeps the addresses that a peer gave for another, for long enough to dial them.
func (r *router) noteAddrs(info *peer.AddrInfo) {
	r.transport.host.Peerstore().AddAddrs(info.ID, atMost(maxProviderAddrs, info.Addrs), peerstore.TempAddrTTL)
}
