package dht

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

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/node/listing"
)

const (
	// maxUnreachable bounds the peers remembered as unreachable. The oldest become unknown.
	maxUnreachable = 16 << 10
	// returnTime is how long a lost neighbour has to call back, which is all that one behind a NAT can do.
	returnTime = 3 * time.Second
	// maxLost bounds the lost neighbours that wait for a check, since anyone can link and hang up.
	maxLost = maxChosen + maxAccepted
)

// presence remembers which peers were tried in vain, and reports each change.
type presence struct {
	env
	transport *transport
	onChange  func(peer.ID) // may be nil
	notifiee  network.Notifiee
	departed  *lru.Cache[peer.ID, Sighting]

	mu sync.Mutex
	// unreachable says of each peer whether another node agreed. If none did, this one may be the one cut off.
	unreachable *simplelru.LRU[peer.ID, bool]
	lost        map[peer.ID]time.Time // when to check each
	changed     map[peer.ID]bool      // not yet passed to onChange

	hasLost, hasChanged loop.Signal
}

func newPresence(e env, t *transport, onChange func(peer.ID)) *presence {
	p := &presence{
		env: e, transport: t, onChange: onChange, lost: map[peer.ID]time.Time{}, changed: map[peer.ID]bool{},
		hasLost: loop.NewSignal(), hasChanged: loop.NewSignal(),
	}
	p.unreachable, _ = simplelru.NewLRU(maxUnreachable, func(id peer.ID, _ bool) { p.noteChange(id) }) // fails only for a size below 1
	p.departed, _ = lru.New[peer.ID, Sighting](maxDeparted)
	p.notifiee = &network.NotifyBundle{ConnectedF: p.connected, DisconnectedF: p.disconnected}
	return p
}

func (p *presence) start() {
	p.transport.host.Network().Notify(p.notifiee)
	p.tasks.Go(p.report)
}

func (p *presence) stop() { p.transport.host.Network().StopNotify(p.notifiee) }

func (p *presence) of(id peer.ID) listing.Presence {
	switch {
	case p.isUnreachable(id): // even with a connection, which outlasts a frozen process
		return listing.Unreachable
	case id == p.self || p.transport.connected(id):
		return listing.Connected
	default:
		return listing.Unknown
	}
}

func (p *presence) isUnreachable(id peer.ID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unreachable.Contains(id)
}

// markUnreachable reports whether that is news.
func (p *presence) markUnreachable(id peer.ID, confirmed bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasConfirmed, known := p.unreachable.Peek(id)
	p.unreachable.Add(id, confirmed || wasConfirmed)
	if !known {
		p.noteChange(id)
	}
	return !known
}

// markAlive takes any sign of life.
func (p *presence) markAlive(id peer.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreachable.Remove(id)
}

func (p *presence) connected(_ network.Network, c network.Conn) {
	id := c.RemotePeer()
	if c.Stat().Direction == network.DirOutbound {
		p.transport.remote(id).inReach.Store(true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if confirmed, known := p.unreachable.Peek(id); known && !confirmed {
		p.retractUnconfirmed()
	}
	p.unreachable.Remove(id)
	p.noteChange(id)
}

// retractUnconfirmed is for a node that finds that it may have been cut off. It checks those peers again.
func (p *presence) retractUnconfirmed() {
	for _, id := range p.unreachable.Keys() {
		if confirmed, _ := p.unreachable.Peek(id); !confirmed {
			p.unreachable.Remove(id)
			p.checkLater(id)
		}
	}
}

func (p *presence) disconnected(_ network.Network, c network.Conn) {
	p.noteDeparture(c.RemotePeer())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteChange(c.RemotePeer())
}

// noteLost has a neighbour checked once it has had time to return.
func (p *presence) noteLost(id peer.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checkLater(id)
}

func (p *presence) checkLater(id peer.ID) {
	if len(p.lost) < maxLost {
		p.lost[id] = time.Now().Add(returnTime)
		p.hasLost.Raise()
	}
}

// takeLost returns the lost neighbours whose time to return is over, and how long to wait for the next.
func (p *presence) takeLost() (due []peer.ID, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait = noTimeout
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

// noteChange needs mu.
func (p *presence) noteChange(id peer.ID) {
	if p.onChange != nil {
		p.changed[id] = true
		p.hasChanged.Raise()
	}
}

// report calls onChange from a goroutine of its own, because changes are noticed under the locks of others.
func (p *presence) report(ctx context.Context) {
	for p.hasChanged.Wait(ctx, noTimeout) {
		p.mu.Lock()
		changed := slices.Collect(maps.Keys(p.changed))
		clear(p.changed)
		p.mu.Unlock()
		for _, id := range changed {
			p.onChange(id)
		}
	}
}
