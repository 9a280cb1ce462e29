package mesh

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/tree"
)

const (
	// A node chooses wantChosen neighbours. The room above that is for lost ones
	// that return, which is what joins the halves of a healed partition.
	wantChosen = 6
	maxChosen  = 12
	// maxAccepted is for the one reachable node of many behind NATs. Those that
	// it turns away poll it instead.
	maxAccepted = 96
	// Every link carries every renewal, and the oldest nodes are in every routing table. So past fairShare a node
	// declines links that could go elsewhere. It is above wantChosen, so that there is room somewhere.
	fairShare = 8
	// MaxLinks is the most links that a node has.
	MaxLinks = maxChosen + maxAccepted
	// maxPerPeer has room for a link each way with each of two processes that share a peer id.
	maxPerPeer = 4

	// repickDelay keeps a peer that could not be linked from being tried again at once.
	repickDelay = 30 * time.Second
)

// neighbours is the set of live links.
type neighbours struct {
	transport *wire.Transport

	mu       sync.RWMutex
	links    []*link
	leaving  bool
	picking  int // picked, and not yet linked or given up
	pickedAt map[peer.ID]time.Time
	busy     map[peer.ID]bool // candidates that have declined. They are picked last, and then not for a spare link
}

func newNeighbours(t *wire.Transport) *neighbours {
	return &neighbours{transport: t, pickedAt: map[peer.ID]time.Time{}, busy: map[peer.ID]bool{}}
}

// add takes a link in place of any that it repeats, and reports whether there was room.
func (ns *neighbours) add(l *link, spare bool) bool {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	room := maxAccepted
	if l.chosen {
		room = maxChosen
	} else if spare {
		room = fairShare
	}
	ns.links = slices.DeleteFunc(ns.links, func(old *link) bool {
		stale := old.stream.Conn == l.stream.Conn && old.chosen == l.chosen // the peer has given it up
		if stale {
			old.stream.Cancel()
		}
		return stale
	})
	if ns.leaving || ns.count(l.chosen) >= room || len(ns.with(l.peer)) >= maxPerPeer {
		return false
	}
	ns.links = append(ns.links, l)
	return true
}

func (ns *neighbours) remove(l *link) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.links = slices.DeleteFunc(ns.links, func(other *link) bool { return other == l })
}

func (ns *neighbours) count(chosen bool) (count int) {
	for _, l := range ns.links {
		if l.chosen == chosen {
			count++
		}
	}
	return count
}

func (ns *neighbours) with(id peer.ID) []*link {
	return slices.DeleteFunc(slices.Clone(ns.links), func(l *link) bool { return l.peer != id })
}

// linksWith returns the links with one peer.
func (ns *neighbours) linksWith(id peer.ID) []*link {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	return ns.with(id)
}

// leave says goodbye on every link and refuses new ones. It returns when the neighbours have hung up, or ctx ends.
func (ns *neighbours) leave(ctx context.Context) {
	ns.mu.Lock()
	ns.leaving = true
	links := slices.Clone(ns.links)
	ns.mu.Unlock()
	for _, l := range links {
		l.leave()
	}
	awaitEnds(ctx, links)
}

func awaitEnds(ctx context.Context, links []*link) {
	for _, l := range links {
		select {
		case <-l.stream.Context().Done():
		case <-ctx.Done():
		}
	}
}

func (ns *neighbours) isLeaving() bool {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	return ns.leaving
}

func (ns *neighbours) ids() []peer.ID {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	return xslices.Map(ns.links, func(l *link) peer.ID { return l.peer })
}

func (ns *neighbours) conns() []network.Conn {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	return xslices.Map(ns.links, func(l *link) network.Conn { return l.stream.Conn })
}

func (ns *neighbours) has(id peer.ID) bool { return slices.Contains(ns.ids(), id) }

// peers returns the neighbours, and the other connected full nodes.
func (ns *neighbours) peers() []peer.ID {
	links := ns.ids()
	peers := slices.DeleteFunc(ns.transport.Peers(), func(id peer.ID) bool {
		return !ns.transport.IsFull(id) && !slices.Contains(links, id)
	})
	slices.Sort(peers)
	return peers
}

func (ns *neighbours) announce(v tree.Version, delay time.Duration) {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	for _, l := range ns.links {
		l.announce(v, delay)
	}
}

// pick reserves as many candidates as neighbours are missing. Each needs a call to pickDone.
func (ns *neighbours) pick(candidates func() []peer.ID) (picked []peer.ID) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	missing := wantChosen - ns.count(true) - ns.picking
	if missing <= 0 || ns.leaving {
		return nil
	}
	maps.DeleteFunc(ns.pickedAt, func(_ peer.ID, at time.Time) bool { return time.Since(at) >= repickDelay })
	ids := xslices.Shuffle(candidates())
	maps.DeleteFunc(ns.busy, func(id peer.ID, _ bool) bool { return !slices.Contains(ids, id) })
	for _, id := range xslices.Prefer(ids, func(id peer.ID) bool { return !ns.busy[id] }) {
		_, recent := ns.pickedAt[id]
		if len(picked) < missing && !recent && !slices.ContainsFunc(ns.links, func(l *link) bool { return l.peer == id }) {
			picked = append(picked, id)
			ns.pickedAt[id] = time.Now()
		}
	}
	ns.picking += len(picked)
	return picked
}

func (ns *neighbours) isBusy(id peer.ID) bool {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	return ns.busy[id]
}

func (ns *neighbours) pickDone(id peer.ID, declined bool) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.picking--
	ns.busy[id] = declined
}
