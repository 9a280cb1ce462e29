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
	// lonePatience is how long a node waits for a network that may be gone for good.
	lonePatience = time.Minute
	maxWaiting   = 256

	// A peer that leaves something out is believed only along with others, or once there has been time to meet them.
	partialQuorum   = 3
	partialPatience = 2 * time.Second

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
	founder bool // has no seeds, and so will join anyone
	started time.Time

	mu         sync.Mutex
	ready      bool
	veteran    bool // has been part of a network, in this run or an earlier one
	hadCompany bool // had a peer when last checked
	skewed     bool // most neighbours' clocks are far from ours
	drift      time.Duration

	// These describe the present wait.
	cause     string // what began it, as in "since it started"
	since     time.Time
	named     []peer.ID        // whom it set out to join
	waiting   map[peer.ID]bool // those of them that it has synced with, and whom they wait on
	partial   map[peer.ID]bool // ready peers synced with that said they lack something
	partialAt time.Time        // the first of those

	firstSync, joined latch
}

// A latch is a channel that is closed once. Its owner's lock guards open.
type latch chan struct{}

func (l latch) open() {
	select {
	case <-l:
	default:
		close(l)
	}
}

func (n *Network) initReadiness() {
	r := &n.readiness
	r.founder, r.veteran = !n.contacts.any(func(c *contact) bool { return c.seed != nil }), len(n.cfg.Remembered) > 0
	r.started, r.firstSync, r.joined = time.Now(), make(latch), make(latch)
	r.drift = n.clockDrift()
	r.await(n.contacts.ids(), "it started")
	if n.cfg.Mode == Client {
		r.arrive()
	}
}

// await starts over with the peers to join.
func (r *readiness) await(contacts []peer.ID, cause string) {
	r.ready, r.cause, r.since, r.named = false, cause, time.Now(), contacts
	r.waiting, r.partial = map[peer.ID]bool{}, map[peer.ID]bool{}
	if len(contacts) == 0 {
		r.arrive()
	}
}

func (r *readiness) arrive() {
	r.ready, r.veteran, r.waiting, r.partial = true, true, nil, nil
	r.firstSync.open()
	r.joined.open()
}

// clockDrift is how far the wall clock has moved from the monotonic one.
func (n *Network) clockDrift() time.Duration {
	return n.cfg.Now().Round(0).Sub(n.readiness.started.Round(0)) - time.Since(n.readiness.started)
}

// lockReadiness first notices a jump of the clock: what is held may all have
// expired in the meantime, long before any connection is found to be dead.
func (n *Network) lockReadiness() *readiness {
	r := &n.readiness
	r.mu.Lock()
	earlier := r.drift
	if r.drift = n.clockDrift(); (r.drift - earlier).Abs() > clockJump {
		r.await(n.contacts.ids(), "its clock jumped or it slept")
	}
	return r
}

func (n *Network) standing() (ready bool, waiting []peer.ID) {
	r := n.lockReadiness()
	defer r.mu.Unlock()
	return r.ready, slices.Collect(maps.Keys(r.waiting))
}

func (n *Network) ready() bool {
	r := n.lockReadiness()
	defer r.mu.Unlock()
	return r.ready
}

// Incomplete returns the reasons to think that the node lacks part of the network.
// They name no skill. It allocates nothing if there is none, and a Client has none.
func (n *Network) Incomplete() (reasons []problem.Problem) {
	if n.cfg.Mode == Client {
		return nil
	}
	r := n.lockReadiness()
	defer r.mu.Unlock()
	if !r.ready {
		reasons = append(reasons, problem.New(problem.NotJoined, "", "the node has not synced with the network since %s", r.cause))
	}
	if r.skewed {
		reasons = append(reasons, problem.New(problem.ClockSkew, "", "this node's clock and those of most of its neighbours differ by more than %v", replica.MaxClockSkew))
	}
	return reasons
}

// Joined is closed when the node has first synced, or found that it has nobody to join.
func (n *Network) Joined() <-chan struct{} { return n.readiness.joined }

func (n *Network) awaitFirstSync(ctx context.Context) {
	const limit = 2 * time.Second
	if n.cfg.Mode != Full {
		return
	}
	select {
	case <-n.readiness.firstSync:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

// noteSynced takes in what a peer said of itself before we pulled all that it had.
func (n *Network) noteSynced(id peer.ID, theirs standing) {
	othersMayAnswer := n.contacts.firstAttemptsPending()
	r := n.lockReadiness()
	defer r.mu.Unlock()
	r.hadCompany = true
	if r.firstSync.open(); r.ready {
		return
	}
	defer n.upkeep.Raise()
	switch {
	case theirs.Ready && (theirs.Partial || n.isSkewed(id)):
		if len(r.partial) == 0 {
			r.partialAt = time.Now()
		}
		if r.partial[id] = true; len(r.partial) >= partialQuorum || time.Since(r.partialAt) >= partialPatience {
			r.arrive()
		}
	case theirs.Ready:
		r.arrive()
	case !r.founder && !slices.Contains(r.named, id):
	case slices.Contains(theirs.Waiting, wireID(n.self)) && !othersMayAnswer:
		r.arrive()
	default:
		for _, other := range append([]wireID{wireID(id)}, theirs.Waiting...) {
			if len(r.waiting) < maxWaiting && other != "" {
				r.waiting[peer.ID(other)] = true
			}
		}
	}
}

func (n *Network) isSkewed(id peer.ID) bool {
	_, skew := n.remotes.conduct(id)
	return skew.Abs() > replica.MaxClockSkew
}

// checkCompany notices that the last peer has gone, or that the node has waited long enough.
func (n *Network) checkCompany() {
	links := n.neighbours.ids()
	alone, skewed := len(links) == 0 && len(n.Peers()) == 0, 0
	for _, id := range links {
		if n.isSkewed(id) {
			skewed++
		}
	}
	r := n.lockReadiness()
	defer r.mu.Unlock()
	switch {
	case r.ready && alone && r.hadCompany:
		r.await(n.contacts.ids(), "it lost every peer")
	case r.ready:
	case (r.founder || (r.veteran && !alone)) && time.Since(r.since) >= lonePatience:
		r.arrive() // what is left is the network now
	case r.founder && alone && !n.contacts.firstAttemptsPending():
		r.joined.open() // nobody that it remembers answers, and it was told of no one
	}
	r.hadCompany, r.skewed = !alone, 2*skewed > len(links)
}
