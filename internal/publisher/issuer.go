package publisher

import (
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"golang.org/x/time/rate"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
)

const (
	// Changes go out at once, until they come faster than this; then they share heads.
	headsPerSecond = 10
	headBurst      = 10
	// outbidInterval keeps two hosts with one identity from racing each other.
	outbidInterval = time.Minute
	// duplicateMemory is how long after the last sign of such a host the node still reports it.
	duplicateMemory = 10 * time.Minute
)

// issuer decides when the node needs a new head, and signs it.
type issuer struct {
	key     crypto.PrivKey
	ttl     time.Duration
	started time.Time
	limiter *rate.Limiter

	head      *tree.Head // the last one issued; nil until there is something public
	floor     uint64     // the highest sequence known to have been used
	stale     bool       // the skills may differ from head
	renewedAt time.Time
	renewAt   time.Time
	err       error // why the last head could not be signed

	rival       tree.Version // the last head that somebody else issued in the node's name
	outbidAt    time.Time
	duplicateAt time.Time // the last sign that this somebody is still running
}

func newIssuer(key crypto.PrivKey, ttl time.Duration, now time.Time) *issuer {
	return &issuer{key: key, ttl: ttl, started: now, renewedAt: asSigned(now), limiter: rate.NewLimiter(headsPerSecond, headBurst)}
}

// asSigned rounds a time as a head does, so that the node shows the same dates as its peers.
func asSigned(t time.Time) time.Time { return time.UnixMilli(t.UnixMilli()).UTC() }

// noteRival takes a head in the node's name that it did not issue in this run.
func (i *issuer) noteRival(rival *tree.Head, now time.Time) {
	if i.head != nil && !rival.Version.After(i.head.Version) {
		return
	}
	i.floor, i.rival = max(i.floor, rival.Sequence), rival.Version
	// One such head may be left from an earlier run. A second, or one issued just now, is not.
	if now.Sub(i.outbidAt) < duplicateMemory || (rival.IssuedAt.After(i.started) && now.Sub(rival.IssuedAt) > -time.Second) {
		i.duplicateAt = now
	}
}

func (i *issuer) mustOutbid(now time.Time) bool {
	outranked := i.rival.Sequence > 0 && (i.head == nil || !i.head.Version.After(i.rival))
	return outranked && now.Sub(i.outbidAt) >= outbidInterval
}

// mustRenew also holds after the clock was set back, which must not leave a head from the future in force.
func (i *issuer) mustRenew(now time.Time) bool {
	return !now.Before(i.renewAt) || now.Before(i.renewedAt.Add(-time.Minute))
}

// due reports whether it is time to call issue.
func (i *issuer) due(now time.Time) bool {
	return i.mustRenew(now) || i.mustOutbid(now) || (i.stale && i.limiter.Tokens() >= 1)
}

// nextDue returns when due will next hold, unless something changes first.
func (i *issuer) nextDue(now time.Time) time.Time {
	if i.stale {
		return now.Add(time.Second / headsPerSecond)
	}
	return i.renewAt
}

// issue returns the next head, or nil if peers need none, and whether the node's dates have moved.
// With nothing public there is no head, but for the one that takes back the last.
func (i *issuer) issue(claims tree.Claims, now time.Time) (head *tree.Head, renewed bool) {
	changed := len(claims.Pages) > 0
	if i.head != nil && len(i.head.Pages) > 0 {
		changed = !claims.SameContent(&i.head.Claims)
	}
	outbid := i.mustOutbid(now)
	i.stale = false
	if !changed && !outbid && !i.mustRenew(now) {
		return nil, false
	}
	i.renewedAt, i.renewAt = asSigned(now), asSigned(now).Add(loop.Jitter(i.ttl/3))
	if outbid {
		i.outbidAt = now
	} else if !changed && len(claims.Pages) == 0 {
		return nil, true
	}

	// Following the clock lets a node restored from a backup outrank what it has forgotten.
	claims.Sequence = max(i.floor+1, uint64(max(0, now.UnixMilli())))
	claims.IssuedAt, claims.ExpiresAt = now, now.Add(i.ttl)
	head, i.err = tree.Sign(i.key, claims)
	if head != nil {
		i.head, i.floor = head, head.Sequence
		i.limiter.Allow()
	}
	return head, true
}

func (i *issuer) problems(self string, now time.Time) (problems []problem.Problem) {
	if i.err != nil {
		problems = append(problems, problem.New(problem.Skill, "", "peers are not getting this node's changes: %v", i.err))
	}
	if now.Sub(i.duplicateAt) < duplicateMemory {
		problems = append(problems, problem.New(problem.DuplicateIdentity, self,
			"two hosts share one identity, and their skills replace each other's; give one of them an identity.key of its own"))
	}
	return problems
}
