package dht

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
)

const (
	keepingTag = "skillnode-keeping"
	// maxWards bounds the running publishers that a node is a keeper of, since each stays connected. The next nearest takes any more.
	maxWards = 256
	// maxKeeping bounds the offers with keep that are under way between two peers, in each direction.
	maxKeeping = 8
	// maxHandOnTries bounds the offers of one tree on one connection, if their streams fail.
	maxHandOnTries = 3
	// dialGrace is how long a nearer peer that is being dialled keeps a farther one from its place.
	dialGrace = 500 * time.Millisecond
)

// keeper stands in for the publishers whose blobs this node keeps, while they are away. It
// offers each tree to the nodes now nearest to its publisher, as the publisher would, and stays
// connected to them to learn when one goes. A publisher that runs is connected to its keepers,
// so nothing is sent for it.
type keeper struct {
	env
	replica    *replica.Replica
	transport  *transport
	router     *router
	neighbours *neighbours
	readiness  *readiness
	blobs      *blobs
	wake       loop.Signal

	mu      sync.Mutex
	duties  map[peer.ID]*duty     // by publisher
	dials   map[peer.ID]*nearDial // by candidate
	fellows map[peer.ID]bool      // the running publishers and the other keepers, whose connections are protected
	pending int                   // offers under way
	settled loop.Signal           // raised when one fails, or the last ends
	leaving bool
}

// duty is one publisher's blobs.
type duty struct {
	// relieved is set once enough nearer nodes hold them. The offers are remembered even then,
	// or nodes that disagree on who is nearest would pass the duty round for ever.
	relieved bool
	offers   map[peer.ID]*handOn
}

// settle forgets that others than the chosen took the tree. They may be relieved
// by now, and only a new offer makes them keepers again.
func (d *duty) settle(chosen []peer.ID) {
	maps.DeleteFunc(d.offers, func(id peer.ID, o *handOn) bool { return o.taken() && !slices.Contains(chosen, id) })
	holding := 0
	for _, o := range d.offers {
		if o.taken() {
			holding++
		}
	}
	d.relieved = holding == keeperCount
}

// handOn is an offer to another node. Its answer stands as long as the
// connection does, since a node that comes back may have lost its cache or gained room.
type handOn struct {
	conn    network.Conn
	pending bool
	err     error
	tries   int
	endedAt time.Time
}

func (o *handOn) taken() bool { return !o.pending && o.err == nil }

// nearDial is the last dial of a candidate.
type nearDial struct {
	at     time.Time
	failed bool // and it has not been connected since
}

func newKeeper(e env, d *blobs, r *readiness) *keeper {
	return &keeper{
		env: e, replica: d.replica, transport: d.transport, router: d.router, neighbours: d.neighbours, readiness: r, blobs: d,
		wake: loop.NewSignal(), settled: loop.NewSignal(), duties: map[peer.ID]*duty{}, dials: map[peer.ID]*nearDial{},
	}
}

// hasRoomFor reports whether the node can stay connected to one more publisher, or need not.
func (k *keeper) hasRoomFor(publisher peer.ID) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	wards := slices.DeleteFunc(k.transport.host.Network().Peers(), func(id peer.ID) bool { return k.duties[id] == nil })
	return len(wards) < maxWards || k.fellows[publisher]
}

// adopt takes on a publisher's blobs, which from has offered. It reports false if the node
// is leaving too, so that nodes that stop together do not count on each other.
func (k *keeper) adopt(publisher, from peer.ID) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.duties[publisher] == nil || from == publisher { // what the others hold may be outdated
		k.duties[publisher] = &duty{offers: map[peer.ID]*handOn{}}
	}
	k.duties[publisher].relieved = false
	k.wake.Raise()
	return !k.leaving || from == publisher // which sees the node go, and chooses another
}

// start takes up again the duties of an earlier run. They are not stored, so it takes
// the cached trees whose blobs it has, and whose publishers it is near.
func (k *keeper) start() {
	cached := k.replica.Differing(new(replica.Digest))
	k.tasks.Go(func(ctx context.Context) {
		k.readiness.awaitFirstSync(ctx)
		for _, v := range cached {
			t := k.replica.Tree(v.Publisher)
			near := v.Publisher != k.self && slices.Contains(atMost(keeperCount, k.candidates(v.Publisher)), k.self)
			if near && k.blobs.holdsAny(t) {
				k.adopt(v.Publisher, k.self)
			}
		}
		for wait := noTimeout; k.wake.Wait(ctx, wait); {
			wait = k.review()
			loop.Sleep(ctx, minCheckInterval) // so that a burst of offers costs one round
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		k.leaving = true
		k.protect(nil)
	})
}

// flush hands every duty on to the connected peers, as if this node had gone.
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
		k.settled.Wait(ctx, noTimeout)
	}
}

// review starts the offers and dials that are due, and returns when to look again if nothing happens.
func (k *keeper) review() (wait time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wait = noTimeout
	fellows, considered := map[peer.ID]bool{}, map[peer.ID]bool{}
	for publisher, d := range k.duties {
		t := k.replica.Tree(publisher)
		if t == nil || len(t.Pages) == 0 {
			delete(k.duties, publisher)
			continue
		}
		if d.relieved {
			continue
		}
		if k.transport.connected(publisher) && !t.Head.Stopped {
			fellows[publisher] = true // or it would call again each time that its connection was trimmed
			continue
		}
		maps.DeleteFunc(d.offers, func(_ peer.ID, o *handOn) bool { return o.conn.IsClosed() })
		candidates := k.candidates(publisher)
		for _, id := range candidates {
			considered[id] = true
		}
		chosen, dialling := k.choose(d, t.Head.Version, candidates)
		if slices.Contains(chosen, k.self) {
			for _, id := range chosen {
				fellows[id] = true
			}
		}
		if dialling {
			wait = dialGrace
		} else {
			d.settle(chosen)
		}
	}
	maps.DeleteFunc(k.dials, func(id peer.ID, _ *nearDial) bool { return !considered[id] })
	k.protect(fellows)
	return wait
}

// candidates returns who should keep a publisher's blobs, best first, with this node among them.
func (k *keeper) candidates(publisher peer.ID) []peer.ID {
	ids := k.router.publicFirst(k.router.nearest(string(publisher), append(k.neighbours.ids(), k.self)...))
	ids = slices.DeleteFunc(ids, func(id peer.ID) bool { return id == publisher })
	// One that cannot be dialled is better only than nobody.
	return preferring(ids, func(id peer.ID) bool {
		return id == k.self || k.transport.away(id) || k.transport.speaks(id, KademliaProtocol)
	})
}

// choose returns the best candidates that hold the tree or are being offered it. It dials the
// better ones that are not connected, and while it waits for any, makes no offer to a worse one.
func (k *keeper) choose(d *duty, v tree.Version, candidates []peer.ID) (chosen []peer.ID, dialling bool) {
	for _, id := range candidates {
		var takes bool
		switch {
		case id == k.self:
			takes = !k.leaving
		case k.transport.away(id):
			dialling = k.dial(id) || dialling
		default:
			takes = dialling || k.offer(d, id, v)
			if last := k.dials[id]; last != nil {
				last.failed = false
			}
		}
		if takes {
			chosen = append(chosen, id)
		}
		if len(chosen) == keeperCount {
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
	return k.tasks.Go(func(ctx context.Context) {
		err := k.transport.dial(ctx, peer.AddrInfo{ID: id})
		k.mu.Lock()
		defer k.mu.Unlock()
		last.failed = err != nil
		k.wake.Raise()
	})
}

// offer starts an offer to a connected peer if one is due, and reports whether the peer holds the tree or may yet.
func (k *keeper) offer(d *duty, to peer.ID, v tree.Version) bool {
	o := d.offers[to]
	if o == nil {
		conns := k.transport.host.Network().ConnsToPeer(to)
		if len(conns) == 0 {
			return false
		}
		o = &handOn{conn: conns[len(conns)-1]}
		d.offers[to] = o
	} else if o.err == nil || errors.Is(o.err, errDeclined) || o.tries == maxHandOnTries || time.Since(o.endedAt) < retryFailure {
		return o.err == nil
	}
	o.pending, o.err = true, nil
	o.tries++
	k.pending++
	return k.tasks.Go(func(ctx context.Context) {
		err := k.send(over(ctx, o.conn), to, v)
		k.mu.Lock()
		defer k.mu.Unlock()
		o.pending, o.err, o.endedAt = false, err, time.Now()
		k.pending--
		if err != nil || k.pending == 0 {
			k.wake.Raise()
			k.settled.Raise()
		}
	})
}

func (k *keeper) send(ctx context.Context, to peer.ID, v tree.Version) error {
	turn := k.transport.remote(to).handingOn
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	return offerTree(ctx, k.transport, to, v, true)
}

// protect keeps the connections to these peers, and to no others, from being trimmed as idle.
func (k *keeper) protect(fellows map[peer.ID]bool) {
	connections := k.transport.host.ConnManager()
	for id := range k.fellows {
		if !fellows[id] {
			connections.Unprotect(id, keepingTag)
		}
	}
	for id := range fellows {
		connections.Protect(id, keepingTag)
	}
	k.fellows = fellows
}
