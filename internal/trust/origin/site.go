package origin

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skillnode/skillnode/internal/trust/proof"
)

const (
	// A result or a failure stands for cacheTime and a random part of cacheJitter.
	cacheTime   = time.Hour
	cacheJitter = 15 * time.Minute
	// grace is how long a key document counts while fetches fail. It outlasts two failures.
	grace = 4 * time.Hour
	// keyBudget bounds the keys kept for publishers that have yet to appear.
	// Past it a site keeps only its claimants' keys, and a newcomer waits for the next fetch.
	keyBudget = 100_000
)

// site is one origin and what is known of it. It outlives its claimants until
// it is due, so that coming and going earns no extra fetch.
type site struct {
	origin    string
	domain    string
	claimants map[*claim]struct{}
	keys      map[proof.RawKey]time.Time // until when each counts
	served    bool                       // it has served a key document
	due       time.Time                  // no fetch before this
	ticket    *ticket                    // set while it waits for the pacer
	fetching  bool
}

func (s *site) lane() lane {
	switch {
	case s.served:
		return renewalLane
	case s.origin == "https://"+s.domain:
		return apexLane
	}
	return otherLane
}

func (s *site) vouchesFor(key proof.RawKey, now time.Time) bool {
	return now.Before(s.keys[key])
}

// record takes in the outcome of a fetch. room is how many keys the site may hold.
func (s *site) record(doc *proof.KeyDocument, err error, now time.Time, room int) {
	s.fetching = false
	s.due = now.Add(cacheTime + rand.N(cacheJitter))
	if errors.Is(err, errDisowned) {
		s.keys, s.served = nil, false
	}
	if err != nil {
		return
	}
	s.served = true
	s.keys = doc.InForce(now)
	if listed := s.keys; len(listed) > room {
		s.keys = make(map[proof.RawKey]time.Time)
		for c := range s.claimants {
			if expiry, ok := listed[c.key]; ok {
				s.keys[c.key] = expiry
			}
		}
	}
	stale := now.Add(grace)
	for key, expiry := range s.keys {
		if expiry.IsZero() || expiry.After(stale) {
			s.keys[key] = stale
		}
	}
}

// nextEvent returns the first time after now at which the site falls due or a
// key lapses, or the zero time.
func (s *site) nextEvent(now time.Time) (next time.Time) {
	consider := func(t time.Time) {
		if t.After(now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	consider(s.due)
	for _, until := range s.keys {
		consider(until)
	}
	return next
}
