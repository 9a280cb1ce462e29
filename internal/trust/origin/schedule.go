package origin

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

const (
	// A result or a failure stands for cacheTime and a random part of cacheJitter.
	cacheTime   = time.Hour
	cacheJitter = 15 * time.Minute
	// A node gets through 20,000 origins in about as long as it caches them.
	nodeInterval = 200 * time.Millisecond
	nodeBurst    = 20
	// However many of its hosts and ports are claimed, a domain gets ten
	// requests at once from a node, then sixty an hour.
	domainInterval = time.Minute
	domainBurst    = 10
	// maxFetches keeps the node's rate up even when most origins hang.
	maxFetches = 32
	// longestSleep bounds how late a site that is due, or a jump of the clock, is noticed.
	longestSleep = time.Minute
)

// fetchInRounds fetches the sites that are due until ctx ends. A round has at
// most one site of each domain, so a flooded domain delays only itself.
func (v *Verifier) fetchInRounds(ctx context.Context) {
	var fetches errgroup.Group
	fetches.SetLimit(maxFetches)
	defer fetches.Wait() //nolint:errcheck // no fetch returns an error
	requests := rate.NewLimiter(rate.Every(nodeInterval), nodeBurst)
	// Planning looks at every site, and a stranger's claim can prompt it.
	plans := rate.NewLimiter(rate.Every(nodeInterval), nodeBurst)
	for plans.Wait(ctx) == nil {
		round := v.planRound()
		for _, s := range round {
			if !v.startFetch(s) {
				continue
			}
			if requests.Wait(ctx) != nil {
				return
			}
			fetches.Go(func() error {
				v.refresh(ctx, s)
				return nil
			})
		}
		if len(round) == 0 {
			v.siteAdded.Wait(ctx, longestSleep)
		}
	}
}

// planRound returns the first site that is due in each domain that is within its
// rate, the longest overdue first. It also forgets the sites and rates that no longer matter.
func (v *Verifier) planRound() []*site {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := v.config.Now()
	first := make(map[string]*site) // by domain
	v.keysHeld = 0
	for _, s := range v.sites {
		if s.obsolete(now) {
			delete(v.sites, s.origin)
			continue
		}
		v.keysHeld += len(s.keys)
		if s.isDue(now) && (first[s.domain] == nil || s.precedes(first[s.domain])) {
			first[s.domain] = s
		}
	}
	for domain, limit := range v.domains {
		if tokens := limit.Tokens(); tokens < 1 {
			delete(first, domain)
		} else if tokens >= domainBurst {
			delete(v.domains, domain)
		}
	}
	return slices.SortedFunc(maps.Values(first), func(a, b *site) int { return a.due.Compare(b.due) })
}

// startFetch counts a fetch against the site's domain and sets the time of the
// next. It reports false if the site has lost its claimants since the round was planned.
func (v *Verifier) startFetch(s *site) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(s.claimants) == 0 {
		return false
	}
	if v.domains[s.domain] == nil {
		v.domains[s.domain] = rate.NewLimiter(rate.Every(domainInterval), domainBurst)
	}
	v.domains[s.domain].Reserve() // planRound saw that it has a token
	s.due = v.config.Now().Add(cacheTime + rand.N(cacheJitter-longestSleep))
	return true
}

func (v *Verifier) refresh(ctx context.Context, s *site) {
	doc, err := fetchKeys(ctx, v.config.Transport, s.origin)
	if err != nil && ctx.Err() == nil {
		v.config.Logger.Debug("no key document", "origin", s.origin, "error", err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	now := v.config.Now()
	v.keysHeld -= len(s.keys)
	s.record(doc, err, now, keyBudget-v.keysHeld)
	v.keysHeld += len(s.keys)
	for c := range s.claimants {
		v.review(c, now)
	}
	v.reviewed.Raise()
}
