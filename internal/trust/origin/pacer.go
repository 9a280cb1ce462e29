package origin

import (
	"container/list"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A node gets through 20,000 origins in about as long as it caches them.
	nodeInterval = 200 * time.Millisecond
	nodeBurst    = 20
	// However many of its hosts and ports are claimed, a domain gets ten
	// requests at once from a node, then sixty an hour.
	domainInterval = time.Minute
	domainBurst    = 10
)

// lane orders the sites that wait within one domain, so that made-up
// subdomains and ports cannot crowd out the real ones.
type lane int

const (
	renewalLane lane = iota // has served a key document
	apexLane                // the domain itself, on the default port
	otherLane
	lanes
)

// pacer lets waiting sites through within the rate limits. Domains take turns,
// so a flooded one delays only itself.
type pacer struct {
	node    *rate.Limiter
	domains map[string]*domain
	turns   *agenda[*domain] // when a site may go
	idle    *agenda[*domain] // when the limit has recovered and can be forgotten
}

type domain struct {
	name    string
	limit   *rate.Limiter
	waiting [lanes]list.List // of *site
}

// ticket is a site's place in a queue.
type ticket struct {
	queue *list.List
	place *list.Element
}

func newPacer() *pacer {
	return &pacer{
		node:    rate.NewLimiter(rate.Every(nodeInterval), nodeBurst),
		domains: make(map[string]*domain),
		turns:   newAgenda[*domain](),
		idle:    newAgenda[*domain](),
	}
}

func (p *pacer) add(s *site, now time.Time) {
	d := p.domains[s.domain]
	if d == nil {
		d = &domain{name: s.domain, limit: rate.NewLimiter(rate.Every(domainInterval), domainBurst)}
		p.domains[d.name] = d
	}
	first := d.queue() == nil
	queue := &d.waiting[s.lane()]
	s.ticket = &ticket{queue, queue.PushBack(s)}
	if first {
		p.schedule(d, now)
	}
}

func (p *pacer) remove(s *site, now time.Time) {
	s.ticket.queue.Remove(s.ticket.place)
	s.ticket = nil
	if d := p.domains[s.domain]; d.queue() == nil {
		p.schedule(d, now)
	}
}

// next returns a site that may be fetched now, or nil.
func (p *pacer) next(now time.Time) *site {
	for d, ok := p.idle.pop(now); ok; d, ok = p.idle.pop(now) {
		delete(p.domains, d.name)
	}
	if untilTokens(p.node, 1, now) > 0 {
		return nil
	}
	d, ok := p.turns.pop(now)
	if !ok {
		return nil
	}
	p.node.ReserveN(now, 1)
	d.limit.ReserveN(now, 1)
	queue := d.queue()
	s := queue.Remove(queue.Front()).(*site)
	s.ticket = nil
	p.schedule(d, now)
	return s
}

// wait returns how long it is until next may return a site.
func (p *pacer) wait(now time.Time) time.Duration {
	return max(p.turns.wait(now), untilTokens(p.node, 1, now))
}

func (p *pacer) schedule(d *domain, now time.Time) {
	p.turns.remove(d)
	p.idle.remove(d)
	if d.queue() != nil {
		p.turns.set(d, now.Add(untilTokens(d.limit, 1, now)))
	} else if recovery := untilTokens(d.limit, domainBurst, now); recovery > 0 {
		p.idle.set(d, now.Add(recovery))
	} else {
		delete(p.domains, d.name)
	}
}

// queue returns the first lane in which a site waits, or nil.
func (d *domain) queue() *list.List {
	for i := range d.waiting {
		if d.waiting[i].Len() > 0 {
			return &d.waiting[i]
		}
	}
	return nil
}

func untilTokens(l *rate.Limiter, n float64, now time.Time) time.Duration {
	return time.Duration(max(0, n-l.TokensAt(now)) / float64(l.Limit()) * float64(time.Second))
}
