package mesh

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/base/loop"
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
	// Both clocks run on while a process is stopped, so a pause shows only as a gap between ticks.
	// minPause is less than the two thirds of the least TTL that a head has left when it is renewed.
	tickInterval = 1500 * time.Millisecond
	minPause     = 3 * time.Second
)

// readiness tracks whether a node has reason to think that it has the whole network.
//
// A node is ready once it has synced with a ready one, or has nobody to join.
// Nodes that only name each other would wait for ever, so each tells who it is
// waiting on, directly or through others. One that finds itself on that list is
// in a ring with no ready node behind it, and is ready.
type readiness struct {
	wire.Env
	transport  *wire.Transport
	neighbours *neighbours
	contacts   *contacts

	hasSeeds bool
	started  time.Time

	// Each context ends, for good, when its event first happens.
	firstSync, joined         context.Context
	markFirstSync, markJoined context.CancelFunc

	waitBegan loop.Signal // wakes syncer.repair

	mu         sync.Mutex
	runningAt  time.Time // when the process was last seen to run; zero unless it ticks
	ready      bool
	everJoined bool      // in this run or an earlier one
	hadPeers   bool      // when last checked
	lastLinks  []peer.ID // when last checked
	skewed     bool      // most neighbours' clocks are far from ours
	drift      time.Duration

	round int // counts the waits, so that a sync begun before this one does not end it
	wait  wait
}

// A wait is a time for which the node is not ready.
type wait struct {
	cause     string // what began it, as in "since it started"
	since     time.Time
	named     []peer.ID        // whom it set out to join
	waiting   map[peer.ID]bool // those of them that it has synced with, and whom they wait on
	partial   map[peer.ID]bool // ready peers synced with that said they lack something
	partialAt time.Time        // the first of those
}

func newReadiness(env wire.Env, cfg Config, ns *neighbours, cs *contacts) *readiness {
	r := &readiness{
		Env: env, transport: cfg.Transport, neighbours: ns, contacts: cs,
		started: time.Now(), everJoined: len(cfg.Remembered) > 0, waitBegan: loop.NewSignal(),
	}
	r.hasSeeds = cs.where(func(c *contact) bool { return c.seed != nil }) != nil
	r.firstSync, r.markFirstSync = context.WithCancel(context.Background())
	r.joined, r.markJoined = context.WithCancel(context.Background())
	r.drift = r.clockDrift()
	r.reset("it started", cs.ids())
	return r
}

// reset makes the node wait to sync again, unless it has nobody to join.
func (r *readiness) reset(cause string, named []peer.ID) {
	r.round++
	r.ready = false
	r.wait = wait{cause: cause, since: time.Now(), named: named, waiting: map[peer.ID]bool{}, partial: map[peer.ID]bool{}}
	if len(named) == 0 {
		r.setReady()
	}
}

func (r *readiness) setReady() {
	r.ready = true
	r.everJoined = true
	r.wait = wait{}
	r.markFirstSync()
	r.markJoined()
}

// clockDrift is how far the wall clock has moved from the monotonic one.
func (r *readiness) clockDrift() time.Duration {
	return r.Now().Round(0).Sub(r.started.Round(0)) - time.Since(r.started)
}

// resyncIfInterrupted makes the node wait to sync again if the clock has jumped or the process was paused: what is
// held may all have expired in the meantime, long before any connection is found to be dead. It needs mu.
func (r *readiness) resyncIfInterrupted() {
	earlier := r.drift
	r.drift = r.clockDrift()
	var gap time.Duration
	if !r.runningAt.IsZero() {
		now := time.Now()
		gap = now.Sub(r.runningAt)
		r.runningAt = now
	}
	switch {
	case (r.drift - earlier).Abs() > clockJump:
		r.resync("its clock jumped or it slept")
	case gap > minPause && (r.hadPeers || !r.ready):
		r.resync("it was paused")
	}
}

// resync begins a wait for the contacts and the neighbours. Some of those have no address, and
// so are not contacts, and their links may have just ended.
func (r *readiness) resync(cause string) {
	r.reset(cause, slices.Concat(r.contacts.expected(), r.lastLinks, r.neighbours.ids()))
	r.waitBegan.Raise()
}

// watchForPauses ticks until ctx ends.
func (r *readiness) watchForPauses(ctx context.Context) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	defer r.tick(time.Time{})
	for {
		r.tick(time.Now())
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (r *readiness) tick(at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resyncIfInterrupted()
	r.runningAt = at
}

func (r *readiness) currentRound() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resyncIfInterrupted()
	return r.round
}

func (r *readiness) state() (ready bool, waiting []peer.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resyncIfInterrupted()
	return r.ready, slices.Collect(maps.Keys(r.wait.waiting))
}

func (r *readiness) isReady() bool {
	ready, _ := r.state()
	return ready
}

func (r *readiness) incomplete() (reasons []problem.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resyncIfInterrupted()
	if !r.ready {
		reasons = append(reasons, problem.New(problem.NotJoined, "", "the node has not synced with the network since %s", r.wait.cause))
	}
	if r.skewed {
		reasons = append(reasons, problem.New(problem.ClockSkew, "",
			"this node's clock and those of most of its neighbours differ by more than %v", replica.MaxClockSkew))
	}
	return reasons
}

// noteSynced takes in what a peer said of itself before we pulled all that it had.
func (r *readiness) noteSynced(id peer.ID, theirs compareReply, round int) {
	othersMayAnswer := r.contacts.firstAttemptsPending()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resyncIfInterrupted()
	r.hadPeers = true
	r.markFirstSync()
	if r.ready || round != r.round {
		return
	}
	defer r.PeersChanged.Raise()
	switch {
	case theirs.Ready && (theirs.Partial || r.transport.Skewed(id)):
		if len(r.wait.partial) == 0 {
			r.wait.partialAt = time.Now()
		}
		r.wait.partial[id] = true
		if len(r.wait.partial) >= partialQuorum || time.Since(r.wait.partialAt) >= partialWait {
			r.setReady()
		}
	case theirs.Ready:
		r.setReady()
	case r.hasSeeds && !r.everJoined && !slices.Contains(r.wait.named, id):
		// A new node waits only on those that it set out to join. Any other may have forgotten this peer at its goodbye.
	case slices.Contains(theirs.Waiting, wire.ID(r.Self)) && !othersMayAnswer:
		r.setReady()
	default:
		for _, other := range append([]wire.ID{wire.ID(id)}, theirs.Waiting...) {
			if len(r.wait.waiting) < maxWaiting && other != "" {
				r.wait.waiting[peer.ID(other)] = true
			}
		}
	}
}

// noteGoodbye stops waiting for a peer.
func (r *readiness) noteGoodbye(id peer.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resyncIfInterrupted()
	r.wait.named = slices.DeleteFunc(r.wait.named, func(other peer.ID) bool { return other == id })
}

// review notices that the last peer has gone, that the node has waited long enough, or that its clock is wrong.
func (r *readiness) review() {
	links := r.neighbours.ids()
	alone := len(links) == 0 && len(r.neighbours.peers()) == 0
	inStep := slices.DeleteFunc(slices.Clone(links), r.transport.Skewed)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resyncIfInterrupted()
	switch {
	case r.ready && alone && r.hadPeers:
		r.reset("it lost every peer", r.contacts.expected())
	case r.ready:
	case (!r.hasSeeds || (r.everJoined && !alone)) && time.Since(r.wait.since) >= maxJoinWait:
		r.setReady() // the peers that remain are the whole network now
	case !r.hasSeeds && alone && !r.contacts.firstAttemptsPending():
		r.markJoined() // no remembered peer answers, and none was configured
		if !slices.ContainsFunc(r.wait.named, func(id peer.ID) bool { return !r.contacts.get(id).Left }) {
			r.setReady() // they all said goodbye
		}
	}
	r.hadPeers = !alone
	r.lastLinks = links
	r.skewed = 2*len(inStep) < len(links)
}
