package replica

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/node/problem"
)

const (
	// stallTime is how long missing pages make answers incomplete. After it they are
	// only a problem, or one broken publisher would keep every node incomplete for ever.
	stallTime = time.Minute

	// A refusal stays in the report for troubleLife, until a later head is accepted, or until maxTroubles others.
	troubleLife = 30 * time.Minute
	maxTroubles = 16
	maxNoSlot   = 1024
)

// refusal is a head that was turned away.
type refusal struct {
	publisher peer.ID
	problem   problem.Problem
	at        time.Time
}

type troubles struct {
	recent []refusal
	noSlot map[peer.ID]time.Time // those refused for lack of a slot, and when; at most maxNoSlot
	counts map[string]int
}

func (t *troubles) note(publisher peer.ID, cause error, now time.Time) {
	reason, found := "invalid", problem.New(problem.BadPublisher, publisher.String(), "its list was refused: %v", cause)
	switch {
	case errors.Is(cause, ErrFromFuture):
		reason, found = "from_future", problem.New(problem.ClockSkew, found.Subject, "its list was %v; one of the two clocks is wrong", cause)
	case errors.Is(cause, ErrNoSlot):
		reason, found = "no_slot", problem.New(problem.CacheFull, found.Subject, "the cache is full: %v; raise the limit on publishers", cause)
	}
	t.counts[reason]++
	t.clear(publisher)
	if errors.Is(cause, ErrNoSlot) && len(t.noSlot) < maxNoSlot {
		t.noSlot[publisher] = now
	}
	t.recent = append(t.recent[max(0, len(t.recent)+1-maxTroubles):], refusal{publisher, found, now})
}

func (t *troubles) clear(publisher peer.ID) {
	delete(t.noSlot, publisher)
	t.recent = slices.DeleteFunc(t.recent, func(r refusal) bool { return r.publisher == publisher })
}

// Incomplete returns the reasons to think that the replica lacks something that it has heard of.
func (r *Replica) Incomplete() (reasons []problem.Problem) {
	r.Expire()
	r.mu.RLock()
	defer r.mu.RUnlock()
	now := r.cfg.Now()
	awaited := anyValue(r.pending, func(p *pending) bool { return now.Sub(p.since) < stallTime })
	if awaited || anyValue(r.dropped, func(d dropped) bool { return d.revived && now.Before(d.expiresAt) }) {
		reasons = append(reasons, problem.Problem{Kind: problem.MissingPages, Message: "a publisher's latest list is still on its way"})
	}
	if len(r.troubles.noSlot) > 0 || anyValue(r.dropped, func(d dropped) bool { return d.leftOut(now) }) {
		reasons = append(reasons, problem.Problem{Kind: problem.CacheFull, Message: "the cache is full, so a publisher is left out"})
	}
	return reasons
}

func anyValue[V any](byPublisher map[peer.ID]V, test func(V) bool) bool {
	for _, value := range byPublisher {
		if test(value) {
			return true
		}
	}
	return false
}

// Complete reports whether there is no such reason.
func (r *Replica) Complete() bool { return len(r.Incomplete()) == 0 }

// Partial reports whether a peer that syncs from this replica alone could miss something.
func (r *Replica) Partial() bool {
	return r.cfg.Picky || len(r.cfg.Allow)+len(r.cfg.Block) > 0 || !r.Complete()
}

// Problems names the publishers that are missing or were refused, and why.
func (r *Replica) Problems() (problems []problem.Problem) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	now := r.cfg.Now()
	for publisher, p := range r.pending {
		if now.Sub(p.since) >= stallTime && now.Before(p.until) {
			problems = append(problems, problem.New(problem.MissingPages, publisher.String(),
				"no peer has supplied the pages of this publisher's latest list").Named(p.head.Name))
		}
	}
	for publisher, d := range r.dropped {
		if d.leftOut(now) {
			problems = append(problems, problem.New(problem.CacheFull, publisher.String(),
				"the cache is full, so this publisher, the largest, is left out; raise the cache limits or block it").Named(d.name))
		}
	}
	for _, refused := range r.troubles.recent {
		if now.Sub(refused.at) < troubleLife {
			problems = append(problems, refused.problem)
		}
	}
	return problems
}

// Refusals counts the heads turned away since the start, by reason.
func (r *Replica) Refusals() map[string]int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return maps.Clone(r.troubles.counts)
}
