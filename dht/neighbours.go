package dht

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

const (
	// A node chooses wantChosen neighbours. The room above that is for lost ones
	// that return, which is what joins the halves of a healed partition.
	wantChosen = 8
	maxChosen  = 12
	// maxAccepted is for the one reachable node of many behind NATs. Those that
	// it turns away poll it instead.
	maxAccepted = 96

	// passOverTime keeps a peer that could not be linked from being tried again at once.
	passOverTime = 30 * time.Second
)

// neighbours is the set of live links.
type neighbours struct {
	mu         sync.RWMutex
	links      []*link
	trying     int
	passedOver map[peer.ID]time.Time
}

// add refuses a link that there is no room for.
func (ns *neighbours) add(l *link) bool {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	room := maxAccepted
	if l.chosen {
		room = maxChosen
	}
	ns.links = slices.DeleteFunc(ns.links, func(old *link) bool {
		stale := old.peer == l.peer && old.chosen == l.chosen // from before the peer restarted
		if stale {
			old.stop()
		}
		return stale
	})
	if ns.count(l.chosen) >= room {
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

func (ns *neighbours) end(id peer.ID) {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	for _, l := range ns.links {
		if l.peer == id {
			l.stop()
		}
	}
}

func (ns *neighbours) count(chosen bool) (count int) {
	for _, l := range ns.links {
		if l.chosen == chosen {
			count++
		}
	}
	return count
}

func (ns *neighbours) ids() []peer.ID {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	return mapped(ns.links, func(l *link) peer.ID { return l.peer })
}

func (ns *neighbours) has(id peer.ID) bool { return slices.Contains(ns.ids(), id) }

func (ns *neighbours) announce(v tree.Version, delay time.Duration) {
	ns.mu.RLock()
	defer ns.mu.RUnlock()
	for _, l := range ns.links {
		l.announce(v, delay)
	}
}

// pick reserves as many candidates as neighbours are missing. Each needs a call to tried.
func (ns *neighbours) pick(candidates func() []peer.ID) (picked []peer.ID) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	missing := wantChosen - ns.count(true) - ns.trying
	if missing <= 0 {
		return nil
	}
	passedOver := map[peer.ID]time.Time{}
	for id, at := range ns.passedOver {
		if time.Since(at) < passOverTime {
			passedOver[id] = at
		}
	}
	for _, id := range shuffled(candidates()) {
		_, recent := passedOver[id]
		if len(picked) < missing && !recent && !slices.ContainsFunc(ns.links, func(l *link) bool { return l.peer == id }) {
			picked, passedOver[id] = append(picked, id), time.Now()
		}
	}
	ns.passedOver = passedOver
	ns.trying += len(picked)
	return picked
}

func (ns *neighbours) tried() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.trying--
}

func shuffled[T any](items []T) []T {
	rand.Shuffle(len(items), func(a, b int) { items[a], items[b] = items[b], items[a] })
	return items
}

// chooseNeighbours links to random peers of the routing table until there are enough.
func (n *Network) chooseNeighbours() {
	candidates := func() []peer.ID { return slices.DeleteFunc(n.kad.RoutingTable().ListPeers(), n.contacts.pursued) }
	for _, id := range n.neighbours.pick(candidates) {
		n.tasks.Go(func(ctx context.Context) {
			linked, err := n.linkTo(id)
			n.neighbours.tried()
			if !linked {
				n.log.Debug("no link", "peer", id, "error", err)
			} else if n.syncFrom(ctx, id, oneWay) != nil {
				n.neighbours.end(id) // notices alone would leave a gap; a lost link is pursued
			}
			n.upkeep.Raise()
		})
	}
}

// linkTo reports false with no error if either side has no room.
// Once linked, the caller must sync from the peer, which does the same on its side.
func (n *Network) linkTo(id peer.ID) (linked bool, err error) {
	ctx, stop := context.WithCancel(n.tasks.Context())
	defer func() {
		if !linked {
			stop()
		}
	}()
	s, err := n.open(ctx, id, request{Op: opLink})
	if err != nil {
		return false, err
	}
	// The link is added before the peer hears that it stands, so that no head
	// falls between the peer's comparison and our first notice.
	l := newLink(id, true, stop)
	var accepted bool
	if err := s.receive(&accepted); err != nil || !accepted || !n.neighbours.add(l) {
		return false, err
	}
	if err = s.send(true); err == nil && n.tasks.Go(func(context.Context) { s.close(n.holdLink(ctx, l, s)) }) {
		return true, nil
	}
	n.neighbours.remove(l)
	return false, err
}

func (n *Network) serveLink(ctx context.Context, s *stream) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	l := newLink(s.peer, false, stop)
	accepted := n.cfg.Mode == Full && n.neighbours.add(l)
	defer n.neighbours.remove(l)
	if err := s.send(accepted); err != nil || !accepted {
		return err
	}
	if err := s.receive(&accepted); err != nil || !accepted {
		return err
	}
	l.behind = true
	l.fetch.Raise()
	return n.holdLink(ctx, l, s)
}

// holdLink keeps the connection while the link lasts, and goes after the peer when it breaks.
func (n *Network) holdLink(ctx context.Context, l *link, s *stream) error {
	defer l.stop()
	defer n.protect(s)()
	n.log.Debug("linked", "peer", l.peer, "chosen", l.chosen)
	n.upkeep.Raise()

	err := n.runLink(ctx, l, s)

	n.remotes.judge(l.peer, err)
	n.neighbours.remove(l)
	if n.tasks.Context().Err() == nil {
		n.log.Debug("link lost", "peer", l.peer, "error", err)
		n.noteSeen(l.peer, l.chosen)
		n.pursue(l.peer)
		n.upkeep.Raise()
	}
	return err
}
