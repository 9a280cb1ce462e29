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
	// handoverTime is how long an older process with the same identity may take to hear of this one.
	handoverTime = 10 * time.Second
	// duplicateMemory is how long after the last head of an older process the node still reports it.
	duplicateMemory = 10 * time.Minute
)

// rival is a head in the node's name that another process issued.
type rival struct {
	*tree.Head
	beforeJoining bool // it was in the network before this process was
}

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

	// Where two processes have one identity, the newer speaks for it. The other
	// issues nothing until the newer one says that it has stopped, or falls silent.
	run         uint64
	runRaised   bool
	newestRun   uint64    // of the others
	retakeAt    time.Time // when to issue a head above another process's; zero if there is none
	duplicateAt time.Time // the last sign of an older process that does not give way
}

func newIssuer(key crypto.PrivKey, ttl time.Duration, now time.Time) *issuer {
	return &issuer{
		key: key, ttl: ttl, started: now, run: millis(now), renewedAt: asSigned(now),
		limiter: rate.NewLimiter(headsPerSecond, headBurst),
	}
}

// asSigned rounds a time as a head does, so that the node shows the same dates as its peers.
func asSigned(t time.Time) time.Time { return time.UnixMilli(t.UnixMilli()).UTC() }

func millis(t time.Time) uint64 { return uint64(max(0, t.UnixMilli())) }

// follow continues from the last head of an earlier run.
func (i *issuer) follow(previous *tree.Head) {
	i.head, i.floor, i.run = previous, previous.Sequence, max(i.run, previous.Run+1)
}

// noteRival takes a head in the node's name that another process issued.
func (i *issuer) noteRival(r rival, now time.Time) {
	if r.Sequence < i.floor || i.head != nil && !r.Version.After(i.head.Version) {
		return
	}
	i.floor = r.Sequence
	if r.beforeJoining && r.Run >= i.run && !i.runRaised { // it is older, whatever the clocks say
		i.run, i.runRaised = r.Run+1, true
	}
	switch {
	case r.Run < i.newestRun && i.yielding(now): // the newest will answer it
	case r.Run >= i.run && !r.Stopped:
		i.newestRun, i.retakeAt = r.Run, earlier(now.Add(r.ExpiresAt.Sub(r.IssuedAt)*2/3), r.ExpiresAt)
	default:
		i.retakeAt = now
		if !r.beforeJoining && !r.Stopped && r.IssuedAt.Sub(i.started) > handoverTime {
			i.duplicateAt = now
		}
	}
}

func (i *issuer) yielding(now time.Time) bool { return now.Before(i.retakeAt) }

func (i *issuer) mustRetake(now time.Time) bool { return !i.retakeAt.IsZero() && !i.yielding(now) }

// mustRenew also holds after the clock was set back, which must not leave a head from the future in force.
func (i *issuer) mustRenew(now time.Time) bool {
	return !now.Before(i.renewAt) || now.Before(i.renewedAt.Add(-time.Minute))
}

// due reports whether it is time to call issue.
func (i *issuer) due(now time.Time) bool {
	return i.mustRenew(now) || (i.stale || i.mustRetake(now)) && i.limiter.Tokens() >= 1
}

// nextDue returns when due will next hold, unless something changes first.
func (i *issuer) nextDue(now time.Time) time.Time {
	if i.stale || i.mustRetake(now) {
		return now.Add(time.Second / headsPerSecond)
	}
	return earlier(i.renewAt, i.retakeAt)
}

// issue returns the next head, or nil if peers need none, and whether the node's dates have moved.
// With nothing public there is no head, but for the one that takes back the last.
func (i *issuer) issue(claims tree.Claims, now time.Time) (head *tree.Head, renewed bool) {
	claims.Run = i.run
	changed := len(claims.Pages) > 0
	if i.head != nil && len(i.head.Pages) > 0 {
		changed = !claims.SameContent(&i.head.Claims)
	}
	retake := i.mustRetake(now)
	i.stale = false
	if !changed && !retake && !i.mustRenew(now) {
		return nil, false
	}
	i.renewedAt, i.renewAt = asSigned(now), asSigned(now).Add(loop.Jitter(i.ttl/3))
	if i.yielding(now) || !changed && !retake && len(claims.Pages) == 0 {
		return nil, true
	}
	i.retakeAt = time.Time{}

	// Following the clock lets a node restored from a backup outrank what it has forgotten.
	claims.Sequence = max(i.floor+1, millis(now))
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
	const fix = "unless one is replacing the other, give it an identity.key of its own"
	if i.yielding(now) {
		problems = append(problems, problem.New(problem.DuplicateIdentity, self,
			"two hosts share one identity, and the network lists the skills of the newer one, not these; %s", fix))
	} else if now.Sub(i.duplicateAt) < duplicateMemory {
		problems = append(problems, problem.New(problem.DuplicateIdentity, self,
			"two hosts share one identity, and their skills replace each other's; %s", fix))
	}
	return problems
}
