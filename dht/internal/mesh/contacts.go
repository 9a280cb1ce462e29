package mesh

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/node/problem"
)

const (
	// A node remembers maxContacts peers besides its seeds, for contactLife after
	// it last saw them. More would make a restart, and each lost peer, cost more dials.
	maxContacts     = 24
	maxContactAddrs = 8
	contactLife     = 30 * 24 * time.Hour

	// A lost peer is called ever less often, at first down to these intervals. With
	// the timeout of a dial they bound how long a node takes to notice that one is back.
	firstRetry   = 100 * time.Millisecond
	maxSeedRetry = 3 * time.Second
	maxRetry     = 12 * time.Second
	// Later the pause is a fraction of the time that it has been gone, unless it is a seed.
	lostFraction = 60
	leftFraction = 8
	longestRetry = time.Hour
	// maxLeft bounds the contacts kept in spite of a goodbye.
	maxLeft = 3
	// minJoinInterval paces a peer whose links break as soon as they are made.
	minJoinInterval = time.Second
)

// Contact is a peer that a node can rejoin the network through.
type Contact struct {
	peer.AddrInfo
	SeenAt time.Time
	LostAt time.Time // when calls to it began to fail; zero if they have not
	Left   bool      // it said goodbye, but might be unable to call this node if it returned
}

type contact struct {
	Contact
	seed        []ma.Multiaddr     // as configured; nil for a remembered peer
	stopCalling context.CancelFunc // set while the node is reconnecting to it
	tried       bool               // this reconnection has made an attempt
	failure     *problem.Problem   // why the last attempt failed
	joinedAt    time.Time
	joins       int
	linksLost   int
	returned    loop.Signal // ends a long pause between calls
}

// pauses returns the range of the pauses between calls to the contact, as things stand.
func (c contact) pauses(now time.Time, hasLinks bool) (first, longest time.Duration) {
	var gone time.Duration
	if !c.LostAt.IsZero() {
		gone = now.Sub(c.LostAt)
	}
	switch {
	case c.seed != nil:
		return firstRetry, maxSeedRetry
	case c.Left:
		first, longest = minJoinInterval, max(gone/leftFraction, maxSeedRetry)
	case hasLinks:
		first, longest = firstRetry, max(gone/lostFraction, maxRetry)
	default:
		first, longest = firstRetry, max(gone/lostFraction, maxSeedRetry)
	}
	longest = min(longest, longestRetry)
	// After a restart it is called a few times sooner, as it may be starting too.
	return max(first, longest/128), longest
}

// contacts is the seeds and the remembered peers. It reconnects to those that are lost.
type contacts struct {
	wire.Env
	transport    *wire.Transport
	neighbours   *neighbours
	onChange     func()
	punchesHoles func() bool // may be nil

	mu         sync.Mutex
	byID       map[peer.ID]*contact
	calledFrom distance // the farthest that a peer has dialled this node from
}

func newContacts(env wire.Env, cfg Config, ns *neighbours) *contacts {
	byID := map[peer.ID]*contact{}
	for _, c := range cfg.Remembered {
		if env.Now().Sub(c.SeenAt) < contactLife {
			byID[c.ID] = &contact{Contact: c}
		}
	}
	for _, seed := range cfg.Seeds {
		if byID[seed.ID] == nil {
			byID[seed.ID] = &contact{Contact: Contact{AddrInfo: peer.AddrInfo{ID: seed.ID}}}
		}
		byID[seed.ID].Left = false
		byID[seed.ID].seed = append(byID[seed.ID].seed, seed.Addrs...)
	}
	delete(byID, env.Self)
	return &contacts{Env: env, transport: cfg.Transport, neighbours: ns, onChange: cfg.OnContacts, punchesHoles: cfg.PunchesHoles, byID: byID}
}

// where returns copies of the contacts that pass test.
func (cs *contacts) where(test func(*contact) bool) (found []contact) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.byID {
		if test(c) {
			found = append(found, *c)
		}
	}
	return found
}

func (cs *contacts) ids() []peer.ID {
	return xslices.Map(cs.where(func(*contact) bool { return true }), func(c contact) peer.ID { return c.ID })
}

// expected returns the contacts but those that said goodbye, or were lost some time ago.
func (cs *contacts) expected() []peer.ID {
	now := cs.Now()
	found := cs.where(func(c *contact) bool {
		return c.seed != nil || (!c.Left && (c.LostAt.IsZero() || now.Sub(c.LostAt) < maxJoinWait))
	})
	return xslices.Map(found, func(c contact) peer.ID { return c.ID })
}

// get returns a copy of a contact, or the zero value.
func (cs *contacts) get(id peer.ID) contact {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return *cmp.Or(cs.byID[id], &contact{})
}

func (cs *contacts) reconnecting(id peer.ID) bool { return cs.get(id).stopCalling != nil }

// firstAttemptsPending reports whether some peer to join may yet answer its first call.
func (cs *contacts) firstAttemptsPending() bool {
	return cs.where(func(c *contact) bool { return c.stopCalling != nil && !c.tried }) != nil
}

func (cs *contacts) toRemember() []Contact {
	all := xslices.Map(cs.where(func(c *contact) bool { return len(c.Addrs) > 0 }), func(c contact) Contact { return c.Contact })
	slices.SortFunc(all, func(a, b Contact) int { return b.SeenAt.Compare(a.SeenAt) })
	return xslices.AtMost(maxContacts, all)
}

// noteSeen makes a contact of a peer, if there is room or displace is set.
func (cs *contacts) noteSeen(id peer.ID, displace bool) {
	known := cs.transport.Addrs(id)
	addrs := cheapest(known)
	if cs.punchesHoles != nil && cs.punchesHoles() { // a node learns its NAT's port only from a public peer that it calls over QUIC
		addrs = append(addrs, slices.DeleteFunc(known, func(a ma.Multiaddr) bool { return !manet.IsPublicAddr(a) || ma.Contains(addrs, a) })...)
	}
	changed := cs.record(peer.AddrInfo{ID: id, Addrs: xslices.AtMost(maxContactAddrs, addrs)}, cs.Now(), displace)
	if changed {
		cs.onChange()
	}
}

// cheapest returns the TCP addresses, if there are any. Calling a dead peer costs a packet over TCP, and kilobytes over QUIC.
func cheapest(addrs []ma.Multiaddr) []ma.Multiaddr {
	if overTCP := ma.FilterAddrs(addrs, isTCP); len(overTCP) > 0 {
		return overTCP
	}
	return slices.Clone(addrs)
}

func isTCP(addr ma.Multiaddr) bool {
	_, err := addr.ValueForProtocol(ma.P_TCP)
	return err == nil
}

// record adds or updates a contact, and reports whether the change is worth saving.
func (cs *contacts) record(info peer.AddrInfo, now time.Time, displace bool) (changed bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byID[info.ID]
	if c == nil {
		admitted := len(info.Addrs) > 0 && cs.makeRoom(now, displace)
		if !admitted {
			return false
		}
		c = &contact{Contact: Contact{AddrInfo: info}}
		cs.byID[info.ID] = c
	}
	changed = now.Truncate(time.Hour).After(c.SeenAt)
	if len(info.Addrs) > 0 && !slices.EqualFunc(c.Addrs, info.Addrs, ma.Multiaddr.Equal) {
		c.Addrs = info.Addrs
		changed = true
	}
	if !c.LostAt.IsZero() {
		changed = true
		c.returned.Raise()
	}
	c.SeenAt = now
	c.LostAt = time.Time{}
	c.Left = false
	c.failure = nil
	return changed
}

// makeRoom gives up the stalest contact, but one seen within the hour only if displace is
// set. Anyone can link to a node, and must not push out the peers that it has just lost.
func (cs *contacts) makeRoom(now time.Time, displace bool) bool {
	remembered := slices.DeleteFunc(slices.Collect(maps.Values(cs.byID)), func(c *contact) bool { return c.seed != nil })
	if len(remembered) < maxContacts {
		return true
	}
	stalest := slices.MinFunc(remembered, func(a, b *contact) int { return a.SeenAt.Compare(b.SeenAt) })
	if !displace && now.Sub(stalest.SeenAt) < time.Hour {
		return false
	}
	cs.remove(stalest)
	return true
}

func (cs *contacts) remove(c *contact) {
	if c.stopCalling != nil {
		c.stopCalling()
	}
	delete(cs.byID, c.ID)
}

// forget removes a contact that is no seed.
func (cs *contacts) forget(id peer.ID) {
	cs.mu.Lock()
	c := cs.byID[id]
	known := c != nil && c.seed == nil
	if known {
		cs.remove(c)
	}
	cs.mu.Unlock()
	if known {
		cs.onChange()
	}
}

func (cs *contacts) noteConnection(conn network.Conn) {
	if conn.Stat().Direction != network.DirInbound {
		return
	}
	from := cs.distanceTo(conn.RemoteMultiaddr())
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.calledFrom = max(cs.calledFrom, from)
}

// noteGoodbye forgets the peer at the other end of conn, unless only this node could reconnect the two.
func (cs *contacts) noteGoodbye(conn network.Conn) {
	id, needed := conn.RemotePeer(), cs.needsCalling(conn)
	if needed {
		cs.noteSeen(id, true)
	}
	defer cs.onChange()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byID[id]
	if c == nil {
		return
	}
	if !needed {
		cs.remove(c)
		return
	}
	c.Left = true
	c.LostAt = cs.Now()
	left := slices.DeleteFunc(slices.Collect(maps.Values(cs.byID)), func(other *contact) bool { return !other.Left || other == c })
	if len(left) >= maxLeft {
		cs.remove(slices.MinFunc(left, func(a, b *contact) int { return a.LostAt.Compare(b.LostAt) }))
	}
}

// needsCalling reports whether this node dialled conn, and either has no other
// neighbour, or has had no sign that it can be dialled from so far away.
func (cs *contacts) needsCalling(conn network.Conn) bool {
	away, alone := cs.distanceTo(conn.RemoteMultiaddr()), len(cs.neighbours.ids()) == 0
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return conn.Stat().Direction == network.DirOutbound && (alone || cs.calledFrom < away)
}

// worthCalling is false for a peer that said goodbye, while the node has dialled a neighbour that is as far away.
// If the peer returns, it can reach that neighbour's network.
func (cs *contacts) worthCalling(c contact) bool {
	if !c.Left {
		return true
	}
	away := cs.distanceTo(c.Addrs...)
	return !slices.ContainsFunc(cs.neighbours.conns(), func(conn network.Conn) bool {
		return conn.Stat().Direction == network.DirOutbound && cs.distanceTo(conn.RemoteMultiaddr()) >= away
	})
}

func (cs *contacts) distanceTo(addrs ...ma.Multiaddr) distance {
	return farthest(cs.transport.OwnAddrs(), addrs)
}

// dial connects to a contact at every address known for it, or once it is lost at the cheapest.
func (cs *contacts) dial(ctx context.Context, id peer.ID) error {
	c := cs.get(id)
	if !c.LostAt.IsZero() {
		c.Addrs = cheapest(c.Addrs)
	}
	return cs.transport.Dial(ctx, peer.AddrInfo{ID: id, Addrs: slices.Concat(c.seed, c.Addrs)})
}

type joinFunc func(context.Context, peer.ID) error

// errNeedless, from a joinFunc, ends the calls to a contact that was not reached.
var errNeedless = errors.New("the node has peers enough")

// reconnect retries join in the background until it succeeds or the contact is forgotten.
// It does nothing if id is not a contact, or is being retried already.
func (cs *contacts) reconnect(id peer.ID, join joinFunc) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byID[id]
	if c == nil || c.stopCalling != nil {
		return
	}
	ctx, stop := context.WithCancel(cs.Tasks.Context())
	c.stopCalling = stop
	c.tried = false
	c.returned = loop.NewSignal()
	pause := time.Until(c.joinedAt.Add(minJoinInterval))
	cs.Tasks.Go(func(context.Context) { cs.retry(ctx, c, pause, join) })
}

// relink is reconnect after a link ended. That link may be the work of a reconnection which is about to end.
func (cs *contacts) relink(id peer.ID, join joinFunc) {
	cs.mu.Lock()
	if c := cs.byID[id]; c != nil {
		c.linksLost++
	}
	cs.mu.Unlock()
	cs.reconnect(id, join)
}

func (cs *contacts) retry(ctx context.Context, c *contact, pause time.Duration, join joinFunc) {
	var pauses loop.Backoff
	for ; cs.sleep(ctx, c.ID, pause); pause = pauses.Next() {
		before, err := cs.get(c.ID), errGoodbye
		if cs.worthCalling(before) {
			err = join(ctx, c.ID)
		}
		if ctx.Err() != nil {
			return
		}
		hasLinks := len(cs.neighbours.ids()) > 0
		over, changed := cs.noteAttempt(c, err, hasLinks)
		cs.PeersChanged.Raise()
		if changed {
			cs.onChange()
		}
		if over {
			// If the link ended before noteAttempt, relink found this reconnection still running.
			if err == nil && cs.get(c.ID).linksLost != before.linksLost {
				cs.reconnect(c.ID, join)
			}
			return
		}
		pauses.First, pauses.Max = cs.get(c.ID).pauses(cs.Now(), hasLinks)
	}
}

// sleep takes a pause between calls, and cuts a long one short if the contact is seen.
func (cs *contacts) sleep(ctx context.Context, id peer.ID, pause time.Duration) bool {
	live := loop.Sleep(ctx, min(pause, maxRetry))
	return live && (pause <= maxRetry || cs.get(id).returned.Wait(ctx, pause-maxRetry))
}

// noteAttempt records how a call went, and reports whether to stop calling, and whether the change is worth saving.
func (cs *contacts) noteAttempt(c *contact, err error, hasLinks bool) (over, changed bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.tried = true
	switch {
	case err == nil:
		c.failure = nil
		c.joinedAt = time.Now()
		c.joins++
	case !errors.Is(err, errNeedless):
		failure := wire.Diagnose(c.ID, err, c.failure)
		if c.seed != nil && (c.failure == nil || c.failure.Kind != failure.Kind) {
			cs.Log.Warn("cannot join a peer; still trying", "peer", c.ID, "cause", failure.Message)
		}
		c.failure = &failure
		if c.LostAt.IsZero() {
			c.LostAt = cs.Now()
			changed = true
		}
		replaced := failure.Kind == problem.WrongPeerID && hasLinks // as when a container's address is reused
		if c.seed != nil || (!replaced && cs.Now().Sub(c.SeenAt) < contactLife) {
			return false, changed
		}
		delete(cs.byID, c.ID)
		changed = true
	}
	c.stopCalling()
	c.stopCalling = nil
	return true, changed
}

// failures says why contacts cannot be joined. That remembered peers leave is
// normal, so they are reported only if the node is alone, and as one problem.
func (cs *contacts) failures(alone bool) []problem.Problem {
	failing := func(test func(*contact) bool) []problem.Problem {
		found := cs.where(func(c *contact) bool { return c.failure != nil && test(c) })
		return xslices.Map(found, func(c contact) problem.Problem { return *c.failure })
	}
	ofSeeds := failing(func(c *contact) bool { return c.seed != nil })
	ofOthers := failing(func(c *contact) bool { return c.seed == nil && alone && !c.Left })
	if len(ofOthers) < 2 {
		return append(ofSeeds, ofOthers...)
	}
	counts := map[problem.Kind]int{}
	for _, p := range ofOthers {
		counts[p.Kind]++
	}
	typical := slices.MaxFunc(ofOthers, func(a, b problem.Problem) int {
		return cmp.Or(cmp.Compare(counts[a.Kind], counts[b.Kind]), cmp.Compare(a.Message, b.Message))
	})
	summary := problem.New(typical.Kind, "", "%d remembered peers cannot be joined; for example, %s", len(ofOthers), typical.Message)
	return append(ofSeeds, summary)
}
