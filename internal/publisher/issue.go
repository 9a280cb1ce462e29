package publisher

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
)

const (
	// Changes go out at once, until they come faster than this; then they share heads.
	headsPerSecond = 10
	headBurst      = 10

	// outbidInterval keeps two hosts with one identity from racing each other.
	outbidInterval = time.Minute
)

// issuer is the state of the node's head.
type issuer struct {
	head      *tree.Head   // the last one issued; nil until there is something public
	floor     uint64       // the highest sequence known to have been used
	outranked tree.Version // the last head seen that somebody else issued as us
	stale     bool         // the skills may differ from head
	active    bool         // between Begin and Finish
	renewedAt time.Time
	renewAt   time.Time
	outbidAt  time.Time
	limiter   *rate.Limiter
}

func newIssuer(now time.Time) issuer {
	return issuer{renewedAt: asSigned(now), limiter: rate.NewLimiter(headsPerSecond, headBurst)}
}

// asSigned rounds a time as a head does, so that the node shows the same dates as its peers.
func asSigned(t time.Time) time.Time { return time.UnixMilli(t.UnixMilli()).UTC() }

// Begin issues the first head. previous is what is known of the last tree of an earlier run, or nil.
func (p *Publisher) Begin(previous *tree.Tree) {
	p.changing.Lock()
	defer p.changing.Unlock()
	if previous != nil {
		p.carryOver(previous)
		p.issuer.head, p.issuer.floor = previous.Head, previous.Head.Sequence
		if len(previous.Head.Pages) == 0 {
			p.cfg.OnTree(previous)
		}
	}
	p.issuer.active = true
	p.issueIfDue(p.cfg.Now())
}

// Finish issues what has not gone out yet, or with withdraw an empty head. Nothing is issued after it.
func (p *Publisher) Finish(withdraw bool) {
	p.changing.Lock()
	defer p.changing.Unlock()
	if withdraw {
		p.builder, p.issuer.stale = tree.Builder{}, true
	}
	p.issuer.limiter = rate.NewLimiter(0, 1) // the last head waits for nothing
	p.issueIfDue(p.cfg.Now())
	p.issuer.active = false
}

// SawNewerHead takes a head in the node's name that it did not issue in this run.
// It never blocks, so the replica may call it.
func (p *Publisher) SawNewerHead(head *tree.Head) {
	p.rival.Store(head)
	p.wake.Raise()
}

func (p *Publisher) issueIfDue(now time.Time) {
	i := &p.issuer
	if !i.active {
		return
	}
	outbid := p.considerRival(now)
	// A clock that was set back must not leave a head from the future in force.
	renew := !now.Before(i.renewAt) || now.Before(i.renewedAt.Add(-time.Minute))
	if !renew && !outbid && (!i.stale || i.limiter.Tokens() < 1) {
		return
	}
	i.stale = false
	claims := tree.Claims{Name: p.name, URL: p.cfg.PublicURL, IssuedAt: now, ExpiresAt: now.Add(p.cfg.TTL)}
	hashes, pages := p.builder.Pages()
	claims.Pages = hashes

	changed := i.differsFrom(&claims)
	if !changed && !renew && !outbid {
		return
	}
	i.renewedAt, i.renewAt = asSigned(now), asSigned(now).Add(loop.Jitter(p.cfg.TTL/3))
	p.cfg.Catalog.Update(p.asListed(), nil, nil)
	if changed || outbid || len(pages) > 0 {
		p.issue(claims, pages)
	}
}

// differsFrom reports whether peers need a new head. With nothing public there
// is none, but for the one that takes back the last.
func (i *issuer) differsFrom(claims *tree.Claims) bool {
	if i.head == nil || len(i.head.Pages) == 0 {
		return len(claims.Pages) > 0
	}
	return !claims.SameContent(&i.head.Claims)
}

func (p *Publisher) issue(claims tree.Claims, pages map[tree.Hash]*tree.Page) {
	// Following the clock lets a node restored from a backup outrank what it has forgotten.
	claims.Sequence = max(p.issuer.floor+1, uint64(max(0, claims.IssuedAt.UnixMilli())))
	head, err := tree.Sign(p.cfg.Key, claims)
	p.noteIssue(err)
	if err != nil {
		p.cfg.Logger.Error("cannot sign the list of skills", "error", err)
		return
	}
	p.issuer.head, p.issuer.floor = head, head.Sequence
	p.issuer.limiter.Allow()
	p.cfg.OnTree(&tree.Tree{Head: head, Pages: pages, Size: p.publicSize})
}

// considerRival reports whether it is time to move past a head that somebody else issued as us.
func (p *Publisher) considerRival(now time.Time) bool {
	i := &p.issuer
	if rival := p.rival.Swap(nil); rival != nil && (i.head == nil || rival.Version.After(i.head.Version)) {
		i.floor, i.outranked = max(i.floor, rival.Sequence), rival.Version
		// One such head may be left from an earlier run. A second, or one issued just now, is not.
		if now.Sub(i.outbidAt) < 10*outbidInterval || (rival.IssuedAt.After(p.started) && now.Sub(rival.IssuedAt) > -time.Second) {
			p.noteDuplicate(now)
		}
	}
	if i.outranked.Sequence == 0 || (i.head != nil && i.head.Version.After(i.outranked)) || now.Sub(i.outbidAt) < outbidInterval {
		return false
	}
	i.outbidAt = now
	return true
}
