package dht

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/node/problem"
)

const (
	// maxJoinWait is how long a node waits for a network that may be gone for good.
	maxJoinWait = time.Minute
	maxWaiting  = 256

	// A peer that leaves something out makes a node ready only along with others, or after time to meet them.
	partialQuorum = 3
	partialWait   = 2 * time.Second

	// A wall clock that jumps this far was set, or the machine slept.
	clockJump = time.Minute
)

// readiness tracks whether a node has reason to think that it has the whole network.
//
// A node is ready once it has synced with a ready one, or has nobody to join.
// Nodes that only name each other would wait for ever, so each tells who it is
// waiting on, directly or through others. One that finds itself on that list is
// in a ring with no ready node behind it, and is ready.

type readiness struct {
	env
	transport  *transport
	neighbours *neighbours
	contacts   *contacts

	hasSeeds bool
	started  time.Time

	// Each context ends, for good, when its event first happens.
	firstSync, joined         context.Context
	markFirstSync, markJoined context.CancelFunc

	mu         sync.Mutex
	ready      bool
	everJoined bool // in this run or an earlier one
	hadPeers   bool // when last checked
	skewed     bool // most neighbours' clocks are far from ours
	drift      time.Duration

	// These describe the present wait.
	cause     string // what began it, as in "since it started"
	since     time.Time
	named     []peer.ID        // whom it set out to join
	waiting   map[peer.ID]bool // those of them that it has synced with, and whom they wait on
	partial   map[peer.ID]bool // ready peers synced with that said they lack something
	partialAt time.Time        // the first of those
}

func newReadiness(e env, cfg Config, t *transport, ns *neighbours, cs *contacts) *readiness {
	r := &readiness{env: e, transport: t, neighbours: ns, contacts: cs, started: time.Now(), everJoined: len(cfg.Remembered) > 0}
	r.hasSeeds = cs.where(func(c *contact) bool { return c.seed != nil }) != nil
	r.firstSync, r.markFirstSync = context.WithCancel(context.Background())
	r.joined, r.markJoined = context.WithCancel(context.Background())
	r.drift = r.clockDrift()
	r.reset("it started")
	switch cfg.Mode {
	case Client:
		r.setReady()
	case KademliaOnly:
		r.markFirstSync() // there will be none to wait for
	}
	return r
}

// reset makes the node wait to sync again, unless it has nobody to join.
func (r *readiness) reset(cause string) {
	r.ready, r.cause, r.since, r.named = false, cause, time.Now(), r.contacts.ids()
	r.waiting, r.partial = map[peer.ID]bool{}, map[peer.ID]bool{}
	if len(r.named) == 0 {
		r.setReady()
	}
}

func (r *readiness) setReady() {
	r.ready, r.everJoined, r.waiting, r.partial = true, true, nil, nil
	r.markFirstSync()
	r.markJoined()
}

// clockDrift is how far the wall clock has moved from the monotonic one.
func (r *readiness) clockDrift() time.Duration {
	return r.now().Round(0).Sub(r.started.Round(0)) - time.Since(r.started)
}

// lock takes mu, and resets the node if the clock has jumped: what is held may all
// have expired in the meantime, long before any connection is found to be dead.
func (r *readiness) lock() {
	r.mu.Lock()
	earlier := r.drift
	r.drift = r.clockDrift()
	if (r.drift - earlier).Abs() > clockJump {
		r.reset("its clock jumped or it slept")
	}
}

func (r *readiness) state() (ready bool, waiting []peer.ID) {
	r.lock()
	defer r.mu.Unlock()
	return r.ready, slices.Collect(maps.Keys(r.waiting))
}

func (r *readiness) isReady() bool {
	ready, _ := r.state()
	return ready
}

func (r *readiness) incomplete() (reasons []problem.Problem) {
	r.lock()
	defer r.mu.Unlock()
	if !r.ready {
		reasons = append(reasons, problem.New(problem.NotJoined, "", "the node has not synced with the network since %s", r.cause))
	}
	if r.skewed {
		reasons = append(reasons, problem.New(problem.ClockSkew, "", "this node's clock and those of most of its neighbours differ by more than %v", replica.MaxClockSkew))
	}
	return reasons
}

// awaitFirstSync holds background lookups back briefly, so that they do not slow the first sync.
func (r *readiness) awaitFirstSync(ctx context.Context) {
	const limit = 2 * time.Second
	select {
	case <-r.firstSync.Done():
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

// noteSynced takes in what a peer said of itself before we pulled all that it had.
func (r *readiness) noteSynced(id peer.ID, theirs compareReply) {
	othersMayAnswer := r.contacts.firstAttemptsPending()
	r.lock()
	defer r.mu.Unlock()
	r.hadPeers = true
	r.markFirstSync()
	if r.ready {
		return
	}
	defer r.peersChanged.Raise()
	switch {
	case theirs.Ready && (theirs.Partial || r.transport.skewed(id)):
		if len(r.partial) == 0 {
			r.partialAt = time.Now()
		}
		r.partial[id] = true
		if len(r.partial) >= partialQuorum || time.Since(r.partialAt) >= partialWait {
			r.setReady()
		}
	case theirs.Ready:
		r.setReady()
	case r.hasSeeds && !slices.Contains(r.named, id):
		// A node with seeds waits only on those that it set out to join.
	case slices.Contains(theirs.Waiting, wireID(r.self)) && !othersMayAnswer:
		r.setReady()
	default:
		for _, other := range append([]wireID{wireID(id)}, theirs.Waiting...) {
			if len(r.waiting) < maxWaiting && other != "" {
				r.waiting[peer.ID(other)] = true
			}
		}
	}
}

// review notices that the last peer has gone, that the node has waited long enough, or that its clock is wrong.
func (r *readiness) review() {
	links := r.neighbours.ids()
	alone := len(links) == 0 && len(r.neighbours.peers()) == 0
	inStep := slices.DeleteFunc(slices.Clone(links), r.transport.skewed)
	r.lock()
	defer r.mu.Unlock()
	switch {
	case r.ready && alone && r.hadPeers:
		r.reset("it lost every peer")
	case r.ready:
	case (!r.hasSeeds || (r.everJoined && !alone)) && time.Since(r.since) >= maxJoinWait:
		r.setReady() // the peers that remain are the whole network now
	case !r.hasSeeds && alone && !r.contacts.firstAttemptsPending():
		r.markJoined() // no remembered peer answers, and none was configured
	}
	r.hadPeers, r.skewed = !alone, 2*len(inStep) < len(links)
}
