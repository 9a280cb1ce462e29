package wire

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/time/rate"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/node/problem"
)

// All the work that one peer causes is metered in bytes, and slowed rather than refused.
const (
	peerBytesPerSecond = 16 << 20
	peerBurstBytes     = 512 << 20 // lets a newcomer take a full cache at once

	// FrameCost and StreamCost make small messages count for the work they are.
	FrameCost  = 1 << 10
	StreamCost = 4 << 10
	// ScanCost is charged for work that walks every head held, or a whole tree.
	ScanCost = 256 << 10
)

// maxRemotes is above the connection limits.
const maxRemotes = 1024

// PerPeer holds a value for each of the last maxRemotes peers that needed one. It is safe for concurrent use.
type PerPeer[T any] struct {
	values *lru.Cache[peer.ID, *T]
	create func() *T
}

// NewPerPeer returns a table whose values come from create.
func NewPerPeer[T any](create func() *T) PerPeer[T] {
	values, _ := lru.New[peer.ID, *T](maxRemotes) // fails only for a size below 1
	return PerPeer[T]{values: values, create: create}
}

// Get returns a peer's value, which it creates if need be.
func (p PerPeer[T]) Get(id peer.ID) *T {
	if value, ok := p.values.Get(id); ok {
		return value
	}
	value := p.create()
	earlier, _, _ := p.values.PeekOrAdd(id, value)
	return cmp.Or(earlier, value)
}

// Peek returns a peer's value if it has one, and does not count as a use.
func (p PerPeer[T]) Peek(id peer.ID) (*T, bool) { return p.values.Peek(id) }

// remote is what the transport remembers of a peer.
type remote struct {
	budget   *rate.Limiter
	dialled  atomic.Bool
	linked   atomic.Bool
	left     atomic.Bool
	expelled atomic.Bool
	usedAt   atomic.Int64 // when a stream to it was last opened, in Unix milliseconds

	mu        sync.Mutex
	offence   error
	offenceAt time.Time
	skew      time.Duration // its clock minus ours, at the last comparison
}

func newRemote() *remote { return &remote{budget: rate.NewLimiter(peerBytesPerSecond, peerBurstBytes)} }

// Charge waits until a peer's budget covers cost, in bytes.
func (t *Transport) Charge(ctx context.Context, id peer.ID, cost int) error {
	return t.remotes.Get(id).budget.WaitN(ctx, cost)
}

// WasDialled reports whether a dial has ever reached the peer.
func (t *Transport) WasDialled(id peer.ID) bool {
	r, met := t.remotes.Peek(id)
	return met && r.dialled.Load()
}

// NoteLink records that a link with the peer has begun, which undoes NoteGoodbye.
func (t *Transport) NoteLink(id peer.ID) {
	t.remotes.Get(id).linked.Store(true)
	t.NoteReturn(id)
}

// WasLinked reports whether the peer has ever been a neighbour.
func (t *Transport) WasLinked(id peer.ID) bool {
	r, met := t.remotes.Peek(id)
	return met && r.linked.Load()
}

// SaidGoodbye reports whether the peer has said goodbye, and not connected or linked since.
func (t *Transport) SaidGoodbye(id peer.ID) bool {
	r, met := t.remotes.Peek(id)
	return met && r.left.Load()
}

// NoteGoodbye records that the peer is stopping.
func (t *Transport) NoteGoodbye(id peer.ID) { t.remotes.Get(id).left.Store(true) }

// NoteReturn undoes NoteGoodbye. A new connection does that too.
func (t *Transport) NoteReturn(id peer.ID) { t.remotes.Get(id).left.Store(false) }

// NoteExpelled records that the gate has shut a peer out. Admitting it again undoes that.
func (t *Transport) NoteExpelled(id peer.ID) { t.remotes.Get(id).expelled.Store(true) }

// IsExpelled reports what NoteExpelled recorded.
func (t *Transport) IsExpelled(id peer.ID) bool {
	r, met := t.remotes.Peek(id)
	return met && r.expelled.Load()
}

func (t *Transport) noteConnection(c network.Conn) {
	t.remotes.Get(c.RemotePeer()).expelled.Store(false)
	t.NoteReturn(c.RemotePeer())
	if c.Stat().Direction == network.DirOutbound {
		t.remotes.Get(c.RemotePeer()).dialled.Store(true)
	}
}

// Offences counts the times that a peer was shunned.
func (t *Transport) Offences() int { return int(t.offences.Load()) }

// ShunIfMisbehaved refuses streams to and from a peer for shunTime, if err says that it broke the protocol.
func (t *Transport) ShunIfMisbehaved(id peer.ID, err error) {
	if !errors.Is(err, ErrMisbehaved) || t.Shunned(id) {
		return
	}
	t.offences.Add(1)
	r := t.remotes.Get(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offence = err
	r.offenceAt = time.Now()
}

// conduct returns how far the peer's clock is from ours, and why it is shunned, if it is.
func (t *Transport) conduct(id peer.ID) (skew time.Duration, offence error) {
	r, ok := t.remotes.Peek(id)
	if !ok {
		return 0, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.offenceAt) < shunTime {
		offence = r.offence
	}
	return r.skew, offence
}

// Shunned reports whether the peer broke the protocol a moment ago.
func (t *Transport) Shunned(id peer.ID) bool {
	_, offence := t.conduct(id)
	return offence != nil
}

// Skewed reports whether the peer's clock is too far from ours to agree on what is live.
func (t *Transport) Skewed(id peer.ID) bool {
	skew, _ := t.conduct(id)
	return skew.Abs() > replica.MaxClockSkew
}

// NoteClock records the time that a peer reported, in Unix milliseconds.
func (t *Transport) NoteClock(id peer.ID, clock int64) {
	wasSkewed := t.Skewed(id)
	r := t.remotes.Get(id)
	r.mu.Lock()
	r.skew = time.UnixMilli(clock).Sub(t.Now())
	r.mu.Unlock()
	if t.Skewed(id) != wasSkewed {
		t.PeersChanged.Raise()
	}
}

// Problems reports those of peers that are shunned, and clocks that are far from ours.
func (t *Transport) Problems(peers []peer.ID) (problems []problem.Problem) {
	var skews []time.Duration
	for _, id := range peers {
		skew, offence := t.conduct(id)
		if offence != nil {
			problems = append(problems, problem.New(problem.BadPeer, id.String(), "ignored for a minute: %v", offence))
		}
		if skew.Abs() > replica.MaxClockSkew/2 {
			skews = append(skews, skew)
		}
	}
	if len(skews) == 0 {
		return problems
	}
	slices.Sort(skews)
	median, way := skews[len(skews)/2], "behind"
	if median > 0 {
		way = "ahead of"
	}
	return append(problems, problem.New(problem.ClockSkew, "",
		"the clocks of %d of %d peers are about %v %s this one; skills look expired or are refused until the wrong clock is set",
		len(skews), len(peers), median.Abs().Round(time.Minute), way))
}
