package dht

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	// founderPatience is how long a node with no seeds waits for the peers that it
	// remembers. After that it is the whole network again, as when it first started.
	founderPatience = time.Minute
	maxWaiting      = 256
)

// readiness tracks whether a node has reason to think that it has joined.
//
// A node is ready once it has synced with a ready one, or has nobody to join.
// Nodes that only name each other would wait for ever, so each tells who it is
// waiting on, directly or through others. One that finds itself on that list is
// in a ring with no ready node behind it, and is ready.
type readiness struct {
	mu         sync.Mutex
	founder    bool // has no seeds, and so will join anyone
	ready      bool
	hadCompany bool             // had a peer when last checked
	since      time.Time        // when it stopped being ready
	named      []peer.ID        // whom it set out to join
	waiting    map[peer.ID]bool // those of them that it has synced with, and whom they wait on
	joined     chan struct{}    // closed when it is first ready
}

func (r *readiness) init(contacts []peer.ID, hasSeeds bool) {
	r.founder, r.joined = !hasSeeds, make(chan struct{})
	r.await(contacts)
}

// await starts over with the peers to join.
func (r *readiness) await(contacts []peer.ID) {
	r.ready, r.since, r.named, r.waiting = false, time.Now(), contacts, map[peer.ID]bool{}
	if len(contacts) == 0 {
		r.arrive()
	}
}

func (r *readiness) arrive() {
	r.ready, r.waiting = true, nil
	select {
	case <-r.joined:
	default:
		close(r.joined)
	}
}

func (r *readiness) standing() (ready bool, waiting []peer.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ready, slices.Collect(maps.Keys(r.waiting))
}

// Ready reports whether the node has synced with the network since it started or last lost every peer.
func (n *Network) Ready() bool {
	n.readiness.mu.Lock()
	defer n.readiness.mu.Unlock()
	return n.readiness.ready
}

// Joined is closed when the node is first ready.
func (n *Network) Joined() <-chan struct{} { return n.readiness.joined }

func (n *Network) awaitFirstSync(ctx context.Context) {
	const limit = 2 * time.Second
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-n.Joined():
	case <-timer.C:
	case <-ctx.Done():
	}
}

// noteSynced takes in what a peer said of itself before we pulled all that it had.
func (n *Network) noteSynced(id peer.ID, theirs standing) {
	othersMayAnswer := n.contacts.firstAttemptsPending()
	r := &n.readiness
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hadCompany = true
	switch {
	case r.ready:
	case theirs.Ready:
		r.arrive()
		n.upkeep.Raise()
	case !r.founder && !slices.Contains(r.named, id):
	case slices.Contains(theirs.Waiting, wireID(n.self)) && !othersMayAnswer:
		r.arrive()
		n.upkeep.Raise()
	default:
		for _, other := range append([]wireID{wireID(id)}, theirs.Waiting...) {
			if len(r.waiting) < maxWaiting && other != "" {
				r.waiting[peer.ID(other)] = true
			}
		}
	}
}

// checkCompany notices that the last peer has gone, or that a founder has waited long enough.
func (n *Network) checkCompany() {
	alone, contacts := len(n.neighbours.ids()) == 0 && len(n.Peers()) == 0, n.contacts.ids()
	r := &n.readiness
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case alone && r.hadCompany && r.ready:
		r.await(contacts)
	case !r.ready && r.founder && time.Since(r.since) >= founderPatience:
		r.arrive()
	}
	r.hadCompany = !alone
}

// HasSeeds reports whether the node was told of a peer other than itself.
func (n *Network) HasSeeds() bool { return !n.readiness.founder }
