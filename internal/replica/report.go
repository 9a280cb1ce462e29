package replica

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	// stallTime is how long missing pages make answers incomplete. After it they are
	// only a problem, or one broken publisher would keep every node incomplete for ever.
	stallTime = time.Minute

	// A refusal stays in the report for troubleLife, until a later head is accepted, or until maxTroubles others.
	troubleLife = 30 * time.Minute
	maxTroubles = 16
)

// Refusal is a head that was turned away.
type Refusal struct {
	Publisher peer.ID
	Cause     error
	at        time.Time
}

type troubles struct {
	recent   []Refusal
	noSlotAt time.Time
	counts   map[string]int
}

func (t *troubles) note(publisher peer.ID, cause error, now time.Time) {
	reason := "invalid"
	switch {
	case errors.Is(cause, ErrFromFuture):
		reason = "from_future"
	case errors.Is(cause, ErrNoSlot):
		reason, t.noSlotAt = "no_slot", now
	}
	t.counts[reason]++
	t.clear(publisher)
	t.recent = append(t.recent[max(0, len(t.recent)+1-maxTroubles):], Refusal{publisher, cause, now})
}

func (t *troubles) clear(publisher peer.ID) {
	t.recent = slices.DeleteFunc(t.recent, func(r Refusal) bool { return r.Publisher == publisher })
}

// Complete reports whether the replica has all that it has heard of.
func (r *Replica) Complete() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if len(r.pending)+len(r.dropped) == 0 && r.troubles.noSlotAt.IsZero() {
		return true
	}
	now := r.cfg.Now()
	for _, p := range r.pending {
		if now.Sub(p.since) < stallTime {
			return false
		}
	}
	for _, d := range r.dropped {
		if now.Before(d.expiresAt) {
			return false
		}
	}
	return now.Sub(r.troubles.noSlotAt) >= troubleLife
}

// Partial reports whether a peer that syncs from this replica alone could miss something.
func (r *Replica) Partial() bool { return len(r.cfg.Allow)+len(r.cfg.Block) > 0 || !r.Complete() }

// Report says what the replica lacks, and why.
type Report struct {
	Stalled  []peer.ID // their pages have been missing for over a minute
	Dropped  []peer.ID // live, but over the budget
	Refused  []Refusal // the latest few
	Refusals map[string]int
}

// Report describes the present.
func (r *Replica) Report() Report {
	r.Expire()
	r.mu.RLock()
	defer r.mu.RUnlock()
	now := r.cfg.Now()
	report := Report{Refusals: maps.Clone(r.troubles.counts)}
	for publisher, p := range r.pending {
		if now.Sub(p.since) >= stallTime {
			report.Stalled = append(report.Stalled, publisher)
		}
	}
	for publisher, d := range r.dropped {
		if now.Before(d.expiresAt) && !d.revived {
			report.Dropped = append(report.Dropped, publisher)
		}
	}
	for _, refusal := range r.troubles.recent {
		if now.Sub(refusal.at) < troubleLife {
			report.Refused = append(report.Refused, refusal)
		}
	}
	slices.Sort(report.Stalled)
	slices.Sort(report.Dropped)
	return report
}
