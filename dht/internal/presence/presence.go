// Package presence knows whether peers are running. A Tracker answers from what the node has
// seen, and a Checker finds out, from the peer itself and from those that should hear from it.
package presence

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/mesh"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/node/listing"
)

const (
	// maxUnreachable bounds the peers remembered as unreachable. The oldest become unknown.
	maxUnreachable = 16 << 10
	// returnTime is how long a lost neighbour has to call back, which is all that one behind a NAT can do.
	returnTime = 3 * time.Second
	// maxLost bounds the lost neighbours that wait for a check, since anyone can link and hang up.
	maxLost = mesh.MaxLinks
)

// Tracker remembers which peers were tried in vain, and reports each change.
type Tracker struct {
	wire.Env
	transport *wire.Transport
	onChange  func(peer.ID) // may be nil
	departed  *lru.Cache[peer.ID, Sighting]

	mu sync.Mutex
	// unreachable says of each peer whether another node agreed. If none did, this one may be the one cut off.
	unreachable *simplelru.LRU[peer.ID, bool]
	lost        map[peer.ID]time.Time // when to check each
	changed     map[peer.ID]bool      // not yet passed to onChange

	hasLost, hasChanged loop.Signal
}

// NewTracker returns a tracker that calls onChange, unless that is nil, whenever Of may answer differently for a peer.
func NewTracker(env wire.Env, t *wire.Transport, onChange func(peer.ID)) *Tracker {
	p := &Tracker{
		Env: env, transport: t, onChange: onChange, lost: map[peer.ID]time.Time{}, changed: map[peer.ID]bool{},
		hasLost: loop.NewSignal(), hasChanged: loop.NewSignal(),
	}
	p.unreachable, _ = simplelru.NewLRU(maxUnreachable, func(id peer.ID, _ bool) { p.noteChange(id) }) // fails only for a size below 1
	p.departed, _ = lru.New[peer.ID, Sighting](maxDeparted)
	return p
}

// Start follows connections until the transport stops.
func (p *Tracker) Start() {
	p.transport.Watch(p.connected, p.disconnected)
	p.Tasks.Go(p.report)
}

// Of says from memory whether a peer is Connected, Unreachable or Unknown.
func (p *Tracker) Of(id peer.ID) listing.Presence {
	switch {
	case p.isUnreachable(id): // even with a connection, which outlasts a frozen process
		return listing.Unreachable
	case id == p.Self || p.transport.Connected(id):
		return listing.Connected
	default:
		return listing.Unknown
	}
}

func (p *Tracker) isUnreachable(id peer.ID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unreachable.Contains(id)
}

// markUnreachable records a failed check, and reports whether that is news.
func (p *Tracker) markUnreachable(id peer.ID, confirmed bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasConfirmed, known := p.unreachable.Peek(id)
	p.unreachable.Add(id, confirmed || wasConfirmed)
	if !known {
		p.noteChange(id)
	}
	return !known
}

// MarkAlive takes any sign of life.
func (p *Tracker) MarkAlive(id peer.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreachable.Remove(id)
}

func (p *Tracker) connected(c network.Conn) {
	id := c.RemotePeer()
	p.mu.Lock()
	defer p.mu.Unlock()
	if confirmed, known := p.unreachable.Peek(id); known && !confirmed {
		p.retractUnconfirmed()
	}
	p.unreachable.Remove(id)
	p.noteChange(id)
}

// retractUnconfirmed takes back the verdicts that no other node agreed with, and checks those peers again.
// It is for a node that finds that it may have been cut off.
func (p *Tracker) retractUnconfirmed() {
	for _, id := range p.unreachable.Keys() {
		if confirmed, _ := p.unreachable.Peek(id); !confirmed {
			p.unreachable.Remove(id)
			p.checkLater(id)
		}
	}
}

func (p *Tracker) disconnected(c network.Conn) {
	p.noteDeparture(c)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteChange(c.RemotePeer())
}

// NoteLost has a neighbour checked once it has had time to return.
func (p *Tracker) NoteLost(id peer.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checkLater(id)
}

func (p *Tracker) checkLater(id peer.ID) {
	if len(p.lost) < maxLost {
		p.lost[id] = time.Now().Add(returnTime)
		p.hasLost.Raise()
	}
}

// takeLost returns the lost neighbours whose time to return is over, and how long to wait for the next.
func (p *Tracker) takeLost() (due []peer.ID, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait = wire.NoTimeout
	for id, at := range p.lost {
		if left := time.Until(at); left > 0 {
			wait = min(wait, left)
		} else {
			due = append(due, id)
			delete(p.lost, id)
		}
	}
	return due, wait
}

// noteChange queues a call of onChange. It needs mu.
func (p *Tracker) noteChange(id peer.ID) {
	if p.onChange != nil {
		p.changed[id] = true
		p.hasChanged.Raise()
	}
}

// report calls onChange from a goroutine of its own, because changes are noticed under the locks of others.
func (p *Tracker) report(ctx context.Context) {
	for p.hasChanged.Wait(ctx, wire.NoTimeout) {
		p.mu.Lock()
		changed := slices.Collect(maps.Keys(p.changed))
		clear(p.changed)
		p.mu.Unlock()
		for _, id := range changed {
			p.onChange(id)
		}
	}
}
