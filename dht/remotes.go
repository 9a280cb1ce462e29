package dht

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	// All the work that one peer causes is metered in bytes, and slowed rather than
	// refused. The burst lets a newcomer take a full cache at once.
	peerBytesPerSecond = 16 << 20
	peerBurstBytes     = 512 << 20
	// frameCost and streamCost make small messages count for the work they are.
	frameCost  = 1 << 10
	streamCost = 4 << 10
	// scanCost is charged for a comparison, which walks every head held.
	scanCost = 256 << 10

	// A newcomer provides its four keys again each time that its table doubles.
	peerProvideBurst = 32

	shunTime   = time.Minute
	maxRemotes = 1024 // above the connection limits
)

// remote is what a node remembers of a peer's conduct.
type remote struct {
	budget *rate.Limiter
	// provides keeps one peer from using up everyone's allowance of provider records.
	provides *rate.Limiter
	// syncing lets a peer make us compare with it once at a time.
	syncing atomic.Bool
	// keeping makes its offers of descriptors take turns.
	keeping *semaphore.Weighted

	mu        sync.Mutex
	offence   error
	offenceAt time.Time
	skew      time.Duration // its clock minus ours, at the last comparison
}

type remotes struct {
	known    *lru.Cache[peer.ID, *remote]
	offences atomic.Int64
}

func newRemotes() *remotes {
	known, _ := lru.New[peer.ID, *remote](maxRemotes) // fails only for a size below 1
	return &remotes{known: known}
}

func (rs *remotes) get(id peer.ID) *remote {
	if r, ok := rs.known.Get(id); ok {
		return r
	}
	r := &remote{
		budget:   rate.NewLimiter(peerBytesPerSecond, peerBurstBytes),
		provides: rate.NewLimiter(rate.Every(time.Minute), peerProvideBurst),
		keeping:  semaphore.NewWeighted(1),
	}
	if earlier, ok, _ := rs.known.PeekOrAdd(id, r); ok {
		return earlier
	}
	return r
}

// judge shuns the peer if err says that it cheated.
func (rs *remotes) judge(id peer.ID, err error) {
	if !errors.Is(err, errMisbehaved) || rs.shunned(id) {
		return
	}
	rs.offences.Add(1)
	r := rs.get(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offence, r.offenceAt = err, time.Now()
}

func (rs *remotes) shunned(id peer.ID) bool {
	offence, _ := rs.conduct(id)
	return offence != ""
}

// conduct returns why the peer is shunned, if it is, and how far its clock is from ours.
func (rs *remotes) conduct(id peer.ID) (offence string, skew time.Duration) {
	r, ok := rs.known.Peek(id)
	if !ok {
		return "", 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.offence != nil && time.Since(r.offenceAt) < shunTime {
		offence = r.offence.Error()
	}
	return offence, r.skew
}

func (rs *remotes) noteSkew(id peer.ID, skew time.Duration) {
	r := rs.get(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.skew = skew
}
