package dht

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
)

const (
	// The routing table has no event to subscribe to, and takes a peer in a moment after it
	// connects. So it is checked often after any event, and then ever less often.
	minCheckInterval = 20 * time.Millisecond
	maxCheckInterval = 5 * time.Second
	// reviewInterval is how often placements and contacts are looked over when nothing has happened.
	reviewInterval = 30 * time.Second
	// contactsFirst is how long a node that is not ready waits for its contacts before it links to others.
	contactsFirst = 3 * time.Second

	// goodbyeTimeout is how long a node that is stopping waits for its neighbours to hang up.
	goodbyeTimeout = 500 * time.Millisecond
	// staleTimeout is how long a peer that links again has to answer on its earlier connection.
	staleTimeout = 5 * time.Second
)

// membership keeps the node in the network: it joins contacts,
// makes and accepts links, and reconnects when one breaks.
type membership struct {
	env
	transport  *transport
	router     *router
	neighbours *neighbours
	contacts   *contacts
	readiness  *readiness
	syncer     *syncer
	presence   *presence
	onReview   func() // called when the peers may have changed, and every reviewInterval

	changedAt time.Time // when the peers last changed; for maintain's goroutine only

	// reviewing keeps a review from seeing a link's end half recorded.
	reviewing sync.Mutex
}

func (m *membership) start(join joinFunc, review func()) {
	for _, id := range m.contacts.ids() {
		m.contacts.reconnect(id, join)
	}
	m.tasks.Go(func(ctx context.Context) { m.maintain(ctx, review) })
}

func (m *membership) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
	defer cancel()
	m.neighbours.leave(ctx)
}

// maintain reacts to peers coming and going.
func (m *membership) maintain(ctx context.Context, review func()) {
	var tableSize int
	var reviewAt time.Time
	m.changedAt = time.Now()
	pauses := loop.Backoff{First: minCheckInterval, Max: maxCheckInterval}
	for {
		m.reviewing.Lock()
		review()
		if size := m.router.tableSize(); size != tableSize || time.Now().After(reviewAt) {
			tableSize, reviewAt = size, time.Now().Add(reviewInterval)
			m.onReview()
			for _, id := range m.neighbours.ids() {
				m.contacts.noteSeen(id, false)
			}
		}
		m.reviewing.Unlock()
		select {
		case <-m.peersChanged:
			m.changedAt, reviewAt = time.Now(), time.Time{}
			pauses.Reset()
			loop.Sleep(ctx, minCheckInterval) // so that a burst of events costs one round
		case <-time.After(pauses.Next()):
		case <-ctx.Done():
			return
		}
	}
}

func (m *membership) review() {
	m.readiness.review()
	if m.readiness.isReady() || !m.contacts.firstAttemptsPending() || time.Since(m.changedAt) > contactsFirst {
		m.chooseNeighbours()
	}
}

// join connects to a peer and syncs from it, over a link if there is room for one.
func (m *membership) join(ctx context.Context, id peer.ID) error {
	if err := m.contacts.call(ctx, id); err != nil {
		return err
	}
	if m.transport.isLight(id) {
		return errLight
	}
	err := m.linkAndSync(ctx, id)
	if err == nil && ctx.Err() == nil { // a goodbye ends ctx
		m.contacts.noteSeen(id, true)
	}
	return err
}

func (m *membership) joinIfNew(ctx context.Context, id peer.ID) error {
	if m.neighbours.has(id) {
		return nil
	}
	return m.join(ctx, id)
}

func (m *membership) linkAndSync(ctx context.Context, id peer.ID) error {
	if m.neighbours.has(id) {
		return m.syncer.syncFrom(ctx, id, oneWay)
	}
	l, err := m.linkTo(id, false)
	if err == nil {
		select {
		case <-l.synced:
			return nil
		case <-l.stream.ctx.Done():
		case <-ctx.Done():
		}
	} else if !errors.Is(err, errDeclined) {
		return err
	}
	return m.syncer.syncFrom(ctx, id, mutual) // with no link, the peer must be asked to sync from us
}

// chooseNeighbours links to random peers of the routing table until there are enough.
func (m *membership) chooseNeighbours() {
	candidates := func() []peer.ID {
		return slices.DeleteFunc(m.router.tablePeers(), func(id peer.ID) bool { return m.contacts.reconnecting(id) || m.transport.saidGoodbye(id) })
	}
	for _, id := range m.neighbours.pick(candidates) {
		m.tasks.Go(func(context.Context) {
			_, err := m.linkTo(id, !m.neighbours.isBusy(id))
			if err != nil {
				m.log.Debug("no link", "peer", id, "error", err)
			}
			m.neighbours.pickDone(id, errors.Is(err, errDeclined))
			m.peersChanged.Raise()
		})
	}
}

// linkTo makes a link and runs it in the background. It returns errDeclined if either side has no room.
// A spare link is one that another peer would do for as well.
func (m *membership) linkTo(id peer.ID, spare bool) (*link, error) {
	s, err := m.transport.openLasting(m.tasks.Context(), id, request{Op: opLink, Spare: spare})
	if err != nil {
		return nil, err
	}
	// The link is added before it is confirmed, so that no head falls between
	// the peer's comparison and our first notice.
	l := newLink(s, true)
	added := m.neighbours.add(l, false)
	if !added {
		s.close(errDeclined)
		return nil, errDeclined
	}
	_ = s.send(true) // if this fails, so does the link's first read
	m.tasks.Go(func(context.Context) { s.close(m.runLink(l)) })
	return l, nil
}

func (m *membership) serveLink(s *stream, spare bool) error {
	m.closeStale(s.conn)
	l := newLink(s, false)
	accepted := m.neighbours.add(l, spare)
	defer m.neighbours.remove(l)
	if err := s.send(accepted); err != nil || !accepted {
		return err
	}
	if err := s.receiveConsent(); err != nil {
		return err
	}
	return m.runLink(l)
}

// closeStale closes, in the background, the peer's other linked connections if they do not
// answer. Such a one is from before a restart; one that answers may lead to a second process.
func (m *membership) closeStale(fresh network.Conn) {
	for _, l := range m.neighbours.linksWith(fresh.RemotePeer()) {
		if l.stream.conn == fresh {
			continue
		}
		already := l.doubted.Swap(true)
		if already {
			continue
		}
		m.tasks.Go(func(context.Context) {
			defer l.doubted.Store(false)
			ctx, cancel := context.WithTimeout(l.stream.ctx, staleTimeout)
			defer cancel()
			alive := m.transport.pingOver(ctx, l.stream.conn)
			if !alive && l.stream.ctx.Err() == nil {
				_ = l.stream.conn.Close()
			}
		})
	}
}

// runLink keeps the connection while the link lasts.
func (m *membership) runLink(l *link) error {
	defer m.transport.protect(l.stream)()
	m.transport.remote(l.peer).left.Store(false)
	m.log.Debug("linked", "peer", l.peer, "chosen", l.chosen)
	m.peersChanged.Raise()

	err := l.run(m.syncer)

	m.transport.shunIfMisbehaved(l.peer, err) // now, or reconnecting would link to it again
	m.endLink(l, err)
	return err
}

// endLink reconnects to a neighbour that was lost, and forgets one that said goodbye.
func (m *membership) endLink(l *link, cause error) {
	defer m.peersChanged.Raise()
	m.reviewing.Lock()
	defer m.reviewing.Unlock()
	m.neighbours.remove(l)
	m.log.Debug("link ended", "peer", l.peer, "error", cause)
	switch {
	case m.neighbours.isLeaving(): // of two that stop together, each must remember the other
	case !errors.Is(cause, errGoodbye):
		m.contacts.noteSeen(l.peer, l.chosen)
		m.contacts.relink(l.peer, m.join)
		m.presence.noteLost(l.peer)
	case !m.neighbours.has(l.peer): // another link may be with the process that replaces it
		m.forget(l.stream.conn)
	}
}

// forget takes a goodbye that came over conn.
func (m *membership) forget(conn network.Conn) {
	id := conn.RemotePeer()
	if m.contacts.get(id).seed == nil {
		m.contacts.noteGoodbye(conn)
		m.readiness.noteGoodbye(id)
	}
	m.contacts.reconnect(id, m.join) // if it is still a contact
	r := m.transport.remote(id)
	r.left.Store(true)
	m.tasks.Go(func(ctx context.Context) {
		// Until the connection has closed, Kademlia may take the peer back.
		loop.Sleep(ctx, goodbyeTimeout)
		replaced := slices.ContainsFunc(m.transport.host.Network().ConnsToPeer(id), func(c network.Conn) bool { return c != conn })
		if replaced {
			r.left.Store(false)
		} else if r.left.Load() {
			m.router.drop(id)
		}
	})
}
