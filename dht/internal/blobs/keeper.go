package blobs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
)

const (
	keepingTag = "skillnode-keeping"
	// maxKeptPublishers bounds the running publishers that a node is a keeper of, since each stays connected.
	// The next nearest takes any more.
	maxKeptPublishers = 256
	// maxKeeping bounds the offers with keep that are under way between two peers, in each direction.
	maxKeeping = 8
	// maxHandoffTries bounds the offers of one tree on one connection, if their streams fail.
	maxHandoffTries   = 3
	minReviewInterval = 20 * time.Millisecond
	// dialGrace is how long a nearer peer that is being dialled keeps a farther one from its place.
	dialGrace = 500 * time.Millisecond
)

// keeper stands in for the publishers whose blobs this node keeps, while they are away. It
// offers each tree to the nodes now nearest to its publisher, as the publisher would, and stays
// connected to them to learn when one goes. A publisher that runs is connected to its keepers,
// so nothing is sent for it.
type keeper struct {
	parts
	blobs *Service
	wake  loop.Signal
	// sending makes our offers to one peer take turns.
	sending *wire.Turns[peer.ID]

	mu        sync.Mutex
	kept      map[peer.ID]*keptTree // by publisher
	dials     map[peer.ID]*nearDial // by candidate
	protected map[peer.ID]bool      // the running publishers and the other keepers, whose connections are protected
	pending   int                   // offers under way
	progress  loop.Signal           // raised when one fails, or the last ends
	leaving   bool
}

// keptTree is one publisher's blobs, and the offers of them to others.
type keptTree struct {
	// handedOff is set once enough nearer nodes hold them. The offers are remembered even then,
	// or nodes that disagree on who is nearest would pass the blobs round for ever.
	handedOff bool
	offers    map[peer.ID]*handoff
}

// forgetUnchosen forgets that others than the chosen took the tree. They may have
// handed it off by now, and only a new offer makes them keepers again.
func (kept *keptTree) forgetUnchosen(chosen []peer.ID) {
	maps.DeleteFunc(kept.offers, func(id peer.ID, o *handoff) bool { return o.taken() && !slices.Contains(chosen, id) })
}

// copies counts the other nodes that have taken the tree.
func (kept *keptTree) copies() (holding int) {
	for _, o := range kept.offers {
		if o.taken() {
			holding++
		}
	}
	return holding
}

// handoff is an offer to another node. Its answer stands as long as the
// connection does, since a node that comes back may have lost its cache or gained room.
type handoff struct {
	conn    network.Conn
	pending bool
	err     error
	tries   int
	endedAt time.Time
}

func (o *handoff) taken() bool { return !o.pending && o.err == nil }

// retryDue reports whether the offer's stream failed, and it is time for another try.
func (o *handoff) retryDue() bool {
	return o.err != nil && !errors.Is(o.err, wire.ErrDeclined) && o.tries < maxHandoffTries && time.Since(o.endedAt) >= retryFailure
}

// nearDial is the last dial of a candidate.
type nearDial struct {
	at     time.Time
	failed bool // and it has not been connected since
}

func newKeeper(blobs *Service) *keeper {
	return &keeper{
		parts: blobs.parts, blobs: blobs, wake: loop.NewSignal(), sending: wire.NewTurns[peer.ID](maxKeeping),
		kept: map[peer.ID]*keptTree{}, dials: map[peer.ID]*nearDial{}, progress: loop.NewSignal(),
	}
}

// hasRoomFor reports whether the node can stay connected to one more publisher, or need not.
func (k *keeper) hasRoomFor(publisher peer.ID) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	running := slices.DeleteFunc(k.transport.Peers(), func(id peer.ID) bool { return k.kept[id] == nil })
	return len(running) < maxKeptPublishers || k.protected[publisher]
}

// adopt takes on a publisher's blobs, which from has offered. It reports false if the node
// is leaving too, so that nodes that stop together do not count on each other.
func (k *keeper) adopt(publisher, from peer.ID) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.kept[publisher] == nil || from == publisher { // what the others hold may be outdated
		k.kept[publisher] = &keptTree{offers: map[peer.ID]*handoff{}}
	}
	k.kept[publisher].handedOff = false
	k.wake.Raise()
	return !k.leaving || from == publisher // which sees the node go, and chooses another
}

// start takes up again what an earlier run kept. That is not stored, so it takes
// the cached trees whose blobs it has, and whose publishers it is near.
func (k *keeper) start() {
	cached := k.replica.Differing(new(replica.Digest))
	k.Tasks.Go(func(ctx context.Context) {
		k.mesh.AwaitFirstSync(ctx)
		for _, v := range cached {
			t := k.replica.Tree(v.Publisher)
			near := v.Publisher != k.Self && slices.Contains(xslices.AtMost(kad.KeeperCount, k.candidates(v.Publisher)), k.Self)
			if near && k.blobs.holdsAny(t) {
				k.adopt(v.Publisher, k.Self)
			}
		}
		for wait := wire.NoTimeout; k.wake.Wait(ctx, wait); {
			wait = k.review()
			loop.Sleep(ctx, minReviewInterval) // so that a burst of offers costs one round
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		k.leaving = true
		k.protect(nil)
	})
}

// flush hands everything on to the connected peers, as if this node had gone.
func (k *keeper) flush(ctx context.Context) {
	k.mu.Lock()
	k.leaving = true
	k.mu.Unlock()
	for ctx.Err() == nil {
		k.review()
		k.mu.Lock()
		pending := k.pending
		k.mu.Unlock()
		if pending == 0 {
			return
		}
		k.progress.Wait(ctx, wire.NoTimeout)
	}
}

// review starts the offers and dials that are due, and returns when to look again if nothing happens.
func (k *keeper) review() (wait time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wait = wire.NoTimeout
	protected, considered := map[peer.ID]bool{}, map[peer.ID]bool{}
	for publisher, kept := range k.kept {
		t := k.replica.Tree(publisher)
		if t == nil || len(t.Pages) == 0 {
			delete(k.kept, publisher)
			continue
		}
		if kept.handedOff {
			continue
		}
		if k.transport.Connected(publisher) && !t.Head.Stopped {
			protected[publisher] = true // or it would call again each time that its connection was trimmed
			continue
		}
		maps.DeleteFunc(kept.offers, func(_ peer.ID, o *handoff) bool { return o.conn.IsClosed() })
		candidates := k.candidates(publisher)
		for _, id := range candidates {
			considered[id] = true
		}
		chosen, dialling := k.choose(kept, t.Head.Version, candidates)
		if slices.Contains(chosen, k.Self) {
			for _, id := range chosen {
				protected[id] = true
			}
		}
		if dialling {
			wait = dialGrace
		} else {
			kept.forgetUnchosen(chosen)
			kept.handedOff = kept.copies() == kad.KeeperCount
		}
	}
	maps.DeleteFunc(k.dials, func(id peer.ID, _ *nearDial) bool { return !considered[id] })
	k.protect(protected)
	return wait
}

// candidates returns who should keep a publisher's blobs, best first, with this node among them.
func (k *keeper) candidates(publisher peer.ID) []peer.ID {
	ids := k.router.LikelyKeepers(publisher, append(k.mesh.Neighbours(), k.Self)...)
	ids = slices.DeleteFunc(ids, func(id peer.ID) bool { return id == publisher })
	// One that cannot be dialled is better only than nobody.
	return xslices.Prefer(ids, func(id peer.ID) bool {
		return id == k.Self || k.transport.Away(id) || k.transport.Speaks(id, kad.Protocol)
	})
}

// choose returns the best candidates that hold the tree or are being offered it. It dials the
// better ones that are not connected, and while it waits for any, makes no offer to a worse one.
func (k *keeper) choose(kept *keptTree, v tree.Version, candidates []peer.ID) (chosen []peer.ID, dialling bool) {
	for _, id := range candidates {
		var takes bool
		switch {
		case id == k.Self:
			takes = !k.leaving
		case k.transport.Away(id):
			dialling = k.dial(id) || dialling
		default:
			takes = dialling || k.offer(kept, id, v)
			if last := k.dials[id]; last != nil {
				last.failed = false
			}
		}
		if takes {
			chosen = append(chosen, id)
		}
		if len(chosen) == kad.KeeperCount {
			break
		}
	}
	return chosen, dialling
}

// dial calls a candidate, unless that has failed or was tried lately, and reports whether to wait for it.
func (k *keeper) dial(id peer.ID) (wait bool) {
	last := k.dials[id]
	switch {
	case k.leaving || (last != nil && last.failed):
		return false
	case last != nil && time.Since(last.at) < retryRefusal:
		return time.Since(last.at) < dialGrace
	}
	last = &nearDial{at: time.Now()}
	k.dials[id] = last
	return k.Tasks.Go(func(ctx context.Context) {
		err := k.transport.Dial(ctx, peer.AddrInfo{ID: id})
		k.mu.Lock()
		defer k.mu.Unlock()
		last.failed = err != nil
		k.wake.Raise()
	})
}

// offer starts an offer to a connected peer if one is due, and reports whether the peer holds the tree or may yet.
func (k *keeper) offer(kept *keptTree, to peer.ID, v tree.Version) bool {
	o := kept.offers[to]
	if o == nil {
		conns := k.transport.Conns(to)
		if len(conns) == 0 {
			return false
		}
		o = &handoff{conn: conns[len(conns)-1]}
		kept.offers[to] = o
	} else if !o.retryDue() {
		return o.err == nil
	}
	o.pending = true
	o.err = nil
	o.tries++
	k.pending++
	return k.Tasks.Go(func(ctx context.Context) {
		err := k.sendOffer(wire.Over(ctx, o.conn), to, v)
		k.mu.Lock()
		defer k.mu.Unlock()
		o.pending = false
		o.err = err
		o.endedAt = time.Now()
		k.pending--
		if err != nil || k.pending == 0 {
			k.wake.Raise()
			k.progress.Raise()
		}
	})
}

func (k *keeper) sendOffer(ctx context.Context, to peer.ID, v tree.Version) error {
	release, err := k.sending.Take(ctx, to)
	if err != nil {
		return err
	}
	defer release()
	return k.transport.Offer(ctx, to, v, true)
}

// protect keeps the connections to these peers, and to no others, from being trimmed as idle.
func (k *keeper) protect(protected map[peer.ID]bool) {
	for id := range k.protected {
		if !protected[id] {
			k.transport.Unprotect(id, keepingTag)
		}
	}
	for id := range protected {
		k.transport.Protect(id, keepingTag)
	}
	k.protected = protected
}
