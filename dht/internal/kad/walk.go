package kad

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

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
)

const (
	// maxWalkQueries ends a walk that peers would lead on for ever.
	maxWalkQueries = 16 * BucketSize
	lateMargin     = 50 * time.Millisecond
)

// A walk is a Kademlia lookup for someone who is waiting. kad-dht's own asks ten peers
// at a time and waits for each, so the dead in others' routing tables cost it seconds.
// This one goes on past a peer that is late, and still takes its answer if it comes.
type walk struct {
	router *Router
	caller *wire.Caller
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

// Walk yields the width peers nearest to key that have answered, nearest first: once only late ones are
// outstanding, and again if any of those answer. It starts from the routing table and from others.
func (r *Router) Walk(ctx context.Context, c *wire.Caller, key string, width int, others ...peer.ID) iter.Seq[[]peer.ID] {
	return func(yield func([]peer.ID) bool) {
		w := &walk{
			router: r, caller: c, key: key, width: width,
			queries: map[peer.ID]*query{}, replies: make(chan walkReply, maxWalkQueries),
		}
		defer w.running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for _, id := range r.Nearest(key, others...) {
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
		if untilLate == wire.NoTimeout && !slices.Equal(answered, yielded) {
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
	untilLate = wire.NoTimeout
	onTime := 0
	for _, id := range kbucket.SortClosestPeers(slices.Collect(maps.Keys(w.queries)), kbucket.ConvertKey(w.key)) {
		if len(answered)+onTime == w.width {
			break
		}
		q := w.queries[id]
		if q.askedAt.IsZero() {
			w.ask(ctx, id)
		}
		switch left := w.lateAfter() - time.Since(q.askedAt); {
		case q.failed:
		case q.answered:
			answered = append(answered, id)
		case left > 0:
			onTime++
			untilLate = min(untilLate, left)
			pending = true
		default:
			pending = true
		}
	}
	return answered, untilLate, pending
}

// lateAfter is how long a peer may take: a quarter longer than the slowest that answered, and lateMargin.
func (w *walk) lateAfter() time.Duration { return w.slowest + w.slowest/4 + lateMargin }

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
		err := w.caller.Call(ctx, id, func(ctx context.Context) (err error) {
			closer, err = w.router.messenger.GetClosestPeers(ctx, id, peer.ID(w.key))
			return err
		})
		w.replies <- walkReply{from: id, closer: closer, took: time.Since(began), err: err}
	})
}

func (w *walk) take(reply walkReply) {
	if reply.err != nil {
		w.queries[reply.from].failed = true
		return
	}
	w.queries[reply.from].answered = true
	w.slowest = max(w.slowest, reply.took)
	for _, info := range xslices.AtMost(BucketSize+1, reply.closer) { // one more if the key is a peer's id
		if info.ID.Validate() != nil || info.ID == w.router.Self || len(info.Addrs) == 0 {
			continue
		}
		w.router.NoteAddrs(info)
		if w.queries[info.ID] == nil {
			w.queries[info.ID] = &query{}
		}
	}
}

// NoteAddrs keeps the addresses that a peer gave for another, for long enough to dial them.
func (r *Router) NoteAddrs(info *peer.AddrInfo) {
	r.host.Peerstore().AddAddrs(info.ID, xslices.AtMost(maxProviderAddrs, info.Addrs), peerstore.TempAddrTTL)
}
