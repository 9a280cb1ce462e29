package mesh

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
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

	// firstSyncWait is how long background lookups give way to the first sync.
	firstSyncWait   = 2 * time.Second
	maxRenewalDelay = time.Minute

	// goodbyeTimeout is how long a node that is stopping waits for its neighbours to hang up.
	goodbyeTimeout = 500 * time.Millisecond
	// staleTimeout is how long a peer that links again has to answer on its earlier connection.
	staleTimeout = 5 * time.Second
)

// errLeaving refuses links and comparisons after Leave, or the peer would think that it had rejoined, and stop calling.
var errLeaving = errors.New("this node is stopping")

// maintain reacts to peers coming and going.
func (m *Mesh) maintain(ctx context.Context, review, onReview func()) {
	var tableSize int
	var reviewAt time.Time
	m.changedAt = time.Now()
	pauses := loop.Backoff{First: minCheckInterval, Max: maxCheckInterval}
	for {
		m.reviewing.Lock()
		review()
		if size := m.router.TableSize(); size != tableSize || time.Now().After(reviewAt) {
			tableSize = size
			reviewAt = time.Now().Add(reviewInterval)
			onReview()
			for _, id := range m.neighbours.ids() {
				m.contacts.noteSeen(id, false)
			}
		}
		m.reviewing.Unlock()
		select {
		case <-m.PeersChanged:
			m.changedAt = time.Now()
			reviewAt = time.Time{}
			pauses.Reset()
			loop.Sleep(ctx, minCheckInterval) // so that a burst of events costs one round
		case <-time.After(pauses.Next()):
		case <-ctx.Done():
			return
		}
	}
}

func (m *Mesh) review() {
	m.readiness.review()
	if m.readiness.isReady() || !m.contacts.firstAttemptsPending() || time.Since(m.changedAt) > contactsFirst {
		m.chooseNeighbours()
	}
}

// join connects to a peer and syncs from it, over a link if there is room for one.
func (m *Mesh) join(ctx context.Context, id peer.ID) error {
	if err := m.contacts.dial(ctx, id); err != nil {
		return err
	}
	if m.transport.IsLight(id) {
		return ErrLight
	}
	err := m.linkAndSync(ctx, id)
	if err == nil && ctx.Err() == nil { // a goodbye ends ctx
		m.contacts.noteSeen(id, true)
	}
	return err
}

func (m *Mesh) joinIfNew(ctx context.Context, id peer.ID) error {
	if m.neighbours.has(id) {
		return nil
	}
	return m.join(ctx, id)
}

func (m *Mesh) linkAndSync(ctx context.Context, id peer.ID) error {
	if m.neighbours.has(id) {
		return m.syncer.syncFrom(ctx, id, oneWay)
	}
	l, err := m.linkTo(id, false)
	if err == nil {
		select {
		case <-l.synced:
			return nil
		case <-l.stream.Context().Done():
		case <-ctx.Done():
		}
	} else if !errors.Is(err, wire.ErrDeclined) {
		return err
	}
	return m.syncer.syncFrom(ctx, id, mutual) // with no link, the peer must be asked to sync from us
}

// chooseNeighbours links to random peers of the routing table until there are enough.
func (m *Mesh) chooseNeighbours() {
	candidates := func() []peer.ID {
		return slices.DeleteFunc(m.router.TablePeers(), func(id peer.ID) bool {
			return m.contacts.reconnecting(id) || m.transport.SaidGoodbye(id)
		})
	}
	for _, id := range m.neighbours.pick(candidates) {
		m.Tasks.Go(func(context.Context) {
			_, err := m.linkTo(id, !m.neighbours.isBusy(id))
			if err != nil {
				m.Log.Debug("no link", "peer", id, "error", err)
			}
			m.neighbours.pickDone(id, errors.Is(err, wire.ErrDeclined))
			m.PeersChanged.Raise()
		})
	}
}

// linkTo makes a link and runs it in the background. It returns wire.ErrDeclined if either side has no room.
// A spare link is one that another peer would do for as well.
func (m *Mesh) linkTo(id peer.ID, spare bool) (*link, error) {
	s, err := m.transport.OpenLasting(m.Tasks.Context(), id, wire.Request{Op: wire.OpLink, Spare: spare})
	if err != nil {
		return nil, err
	}
	// The link is added before it is confirmed, so that no head falls between
	// the peer's comparison and our first notice.
	l := newLink(s, true)
	added := m.neighbours.add(l, false)
	if !added {
		s.Close(wire.ErrDeclined)
		return nil, wire.ErrDeclined
	}
	_ = s.Send(true) // if this fails, so does the link's first read
	m.Tasks.Go(func(context.Context) { s.Close(m.runLink(l)) })
	return l, nil
}

// ServeLink accepts a link if there is room for it, and runs it until it ends.
func (m *Mesh) ServeLink(s *wire.Stream, spare bool) error {
	if m.neighbours.isLeaving() {
		return errLeaving
	}
	m.closeStale(s.Conn)
	l := newLink(s, false)
	accepted := m.neighbours.add(l, spare)
	defer m.neighbours.remove(l)
	if err := s.Send(accepted); err != nil || !accepted {
		return err
	}
	if err := s.ReceiveConsent(); err != nil {
		return err
	}
	return m.runLink(l)
}

// closeStale closes, in the background, the peer's other linked connections if they do not
// answer. Such a one is from before a restart; one that answers may lead to a second process.
func (m *Mesh) closeStale(fresh network.Conn) {
	for _, l := range m.neighbours.linksWith(fresh.RemotePeer()) {
		if l.stream.Conn == fresh {
			continue
		}
		already := l.pinging.Swap(true)
		if already {
			continue
		}
		m.Tasks.Go(func(context.Context) {
			defer l.pinging.Store(false)
			ctx, cancel := context.WithTimeout(l.stream.Context(), staleTimeout)
			defer cancel()
			alive := m.transport.PingOver(ctx, l.stream.Conn)
			if !alive && l.stream.Context().Err() == nil {
				_ = l.stream.Conn.Close()
			}
		})
	}
}

// runLink runs a link until it ends, and protects its connection meanwhile.
func (m *Mesh) runLink(l *link) error {
	defer m.transport.ProtectStream(l.stream)()
	m.transport.NoteLink(l.peer)
	m.Log.Debug("linked", "peer", l.peer, "chosen", l.chosen)
	m.PeersChanged.Raise()

	err := l.run(m.syncer)

	m.transport.ShunIfMisbehaved(l.peer, err) // now, or reconnecting would link to it again
	m.endLink(l, err)
	return err
}

// endLink reconnects to a neighbour that was lost, and forgets one that said goodbye.
func (m *Mesh) endLink(l *link, cause error) {
	defer m.PeersChanged.Raise()
	m.reviewing.Lock()
	defer m.reviewing.Unlock()
	m.neighbours.remove(l)
	m.Log.Debug("link ended", "peer", l.peer, "error", cause)
	switch {
	case m.neighbours.isLeaving(): // of two that stop together, each must remember the other
	case m.transport.IsExpelled(l.peer):
	case !errors.Is(cause, errGoodbye):
		m.contacts.noteSeen(l.peer, l.chosen)
		m.contacts.relink(l.peer, m.join)
		m.onLost(l.peer)
	case !m.neighbours.has(l.peer): // another link may be with the process that replaces it
		m.takeGoodbye(l.stream.Conn)
	}
}

// takeGoodbye forgets the peer that said goodbye over conn, unless it is a seed or may be unable to call back.
func (m *Mesh) takeGoodbye(conn network.Conn) {
	id := conn.RemotePeer()
	if m.contacts.get(id).seed == nil {
		m.contacts.noteGoodbye(conn)
		m.readiness.noteGoodbye(id)
	}
	m.contacts.relink(id, m.join) // if it is still a contact
	m.transport.NoteGoodbye(id)
	m.Tasks.Go(func(ctx context.Context) {
		// Until the connection has closed, Kademlia may take the peer back.
		loop.Sleep(ctx, goodbyeTimeout)
		replaced := slices.ContainsFunc(m.transport.Conns(id), func(c network.Conn) bool { return c != conn })
		if replaced {
			m.transport.NoteReturn(id)
		} else if m.transport.SaidGoodbye(id) {
			m.router.Drop(id)
		}
	})
}
