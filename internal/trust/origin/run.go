package origin

import (
	"context"
	"sync"
	"time"
)

const (
	// maxFetches keeps the node's rate up even when most origins hang.
	maxFetches = 32
	// longestSleep bounds how late a jump of the clock is noticed.
	longestSleep = time.Minute
)

// Run fetches key documents and reports changes until ctx ends. Call it once.
func (v *Verifier) Run(ctx context.Context) {
	var fetches sync.WaitGroup
	defer fetches.Wait()
	for ctx.Err() == nil {
		start, changes, wait := v.step()
		timer := time.NewTimer(wait)
		for _, s := range start {
			fetches.Go(func() { v.refresh(ctx, s) })
		}
		for publisher, origin := range changes {
			v.config.OnChange(publisher, origin)
		}
		select {
		case <-ctx.Done():
		case <-v.wake:
		case <-timer.C:
		}
		timer.Stop()
	}
}

// step returns the sites to fetch, the changes to report and the time to sleep.
func (v *Verifier) step() (start []*site, changes map[string]string, wait time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := v.config.Now()
	for s, ok := v.events.pop(now); ok; s, ok = v.events.pop(now) {
		v.review(s, now)
	}
	for v.fetches < maxFetches {
		s := v.pacer.next(now)
		if s == nil {
			break
		}
		s.fetching = true
		v.fetches++
		start = append(start, s)
	}
	wait = v.events.wait(now)
	if v.fetches < maxFetches {
		wait = min(wait, v.pacer.wait(now))
	}
	return start, v.settle(now), wait
}

func (v *Verifier) refresh(ctx context.Context, s *site) {
	doc, err := fetchKeys(ctx, v.config.Transport, s.origin)
	if err != nil && ctx.Err() == nil {
		v.config.Logger.Debug("no key document", "origin", s.origin, "error", err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	now := v.config.Now()
	v.fetches--
	v.keysHeld -= len(s.keys)
	s.record(doc, err, now, keyBudget-v.keysHeld)
	v.keysHeld += len(s.keys)
	v.review(s, now)
	v.nudge()
}

// review follows up a change in what a site vouches for.
func (v *Verifier) review(s *site, now time.Time) {
	for c := range s.claimants {
		if _, ok := v.unsure[c.publisher]; !ok {
			v.unsure[c.publisher] = false
		}
	}
	v.plan(s, now)
}

// plan queues a site that is due, or forgets it if nobody claims it, and
// arranges to review it at its next event.
func (v *Verifier) plan(s *site, now time.Time) {
	v.events.remove(s)
	if !s.fetching && !now.Before(s.due) {
		if len(s.claimants) == 0 {
			v.forget(s, now)
			return
		}
		if s.ticket == nil {
			v.pacer.add(s, now)
		}
	}
	if at := s.nextEvent(now); !at.IsZero() {
		v.events.set(s, at)
	}
}

func (v *Verifier) forget(s *site, now time.Time) {
	if s.ticket != nil {
		v.pacer.remove(s, now)
	}
	v.keysHeld -= len(s.keys)
	delete(v.sites, s.origin)
}

// settle decides the marks of the publishers in doubt, and returns those to report.
func (v *Verifier) settle(now time.Time) map[string]string {
	changes := make(map[string]string)
	for publisher, always := range v.unsure {
		mark := ""
		if c := v.claims[publisher]; c != nil && c.site != nil && c.site.vouchesFor(c.key, now) {
			mark = c.site.origin
		}
		if always || mark != v.marks[publisher] {
			changes[publisher] = mark
		}
		if v.marks[publisher] = mark; mark == "" {
			delete(v.marks, publisher)
		}
	}
	v.unsure = make(map[string]bool)
	return changes
}
