package dht

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	ma "github.com/multiformats/go-multiaddr"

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
	// dialTimeout they bound how long a node takes to notice that one is back.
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
	env
	transport  *transport
	neighbours *neighbours
	onChange   func()

	mu         sync.Mutex
	byID       map[peer.ID]*contact
	calledFrom distance // the farthest that a peer has dialled this node from
}

func newContacts(e env, cfg Config, t *transport, ns *neighbours) *contacts {
	byID := map[peer.ID]*contact{}
	for _, c := range cfg.Remembered {
		if e.now().Sub(c.SeenAt) < contactLife {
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
	delete(byID, e.self)
	return &contacts{env: e, transport: t, neighbours: ns, onChange: cfg.OnContacts, byID: byID}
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
	return mapped(cs.where(func(*contact) bool { return true }), func(c contact) peer.ID { return c.ID })
}

// expected returns the contacts but those that said goodbye, or were lost some time ago.
func (cs *contacts) expected() []peer.ID {
	now := cs.now()
	found := cs.where(func(c *contact) bool {
		return c.seed != nil || (!c.Left && (c.LostAt.IsZero() || now.Sub(c.LostAt) < maxJoinWait))
	})
	return mapped(found, func(c contact) peer.ID { return c.ID })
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
	all := mapped(cs.where(func(c *contact) bool { return len(c.Addrs) > 0 }), func(c contact) Contact { return c.Contact })
	slices.SortFunc(all, func(a, b Contact) int { return b.SeenAt.Compare(a.SeenAt) })
	return atMost(maxContacts, all)
}

// noteSeen makes a contact of a peer, if there is room or displace is set.
func (cs *contacts) noteSeen(id peer.ID, displace bool) {
	addrs := cs.transport.host.Peerstore().Addrs(id)
	// Calling a dead peer costs a packet over TCP, and kilobytes over QUIC.
	if overTCP := ma.FilterAddrs(addrs, isTCP); len(overTCP) > 0 {
		addrs = overTCP
	}
	slices.SortFunc(addrs, ma.Multiaddr.Compare)
	changed := cs.record(peer.AddrInfo{ID: id, Addrs: atMost(maxContactAddrs, addrs)}, cs.now(), displace)
	if changed {
		cs.onChange()
	}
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
		c.Addrs, changed = info.Addrs, true
	}
	if !c.LostAt.IsZero() {
		changed = true
		c.returned.Raise()
	}
	c.SeenAt, c.LostAt, c.Left, c.failure = now, time.Time{}, false, nil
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
	c.Left, c.LostAt = true, cs.now()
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
	return farthest(cs.transport.host.Addrs(), addrs)
}

// call connects to a contact at every address known for it.
func (cs *contacts) call(ctx context.Context, id peer.ID) error {
	c := cs.get(id)
	return cs.transport.dial(ctx, peer.AddrInfo{ID: id, Addrs: slices.Concat(c.seed, c.Addrs)})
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
	ctx, stop := context.WithCancel(cs.tasks.Context())
	c.stopCalling, c.tried, c.returned = stop, false, loop.NewSignal()
	pause := time.Until(c.joinedAt.Add(minJoinInterval))
	cs.tasks.Go(func(context.Context) { cs.retry(ctx, c, pause, join) })
}

// relink is reconnect after a link broke. That link may be the work of a reconnection which is about to end.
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
		cs.peersChanged.Raise()
		if changed {
			cs.onChange()
		}
		if over {
			// If the link broke before noteAttempt, reconnect ignored it.
			if err == nil && (cs.get(c.ID).linksLost != before.linksLost || !cs.transport.connected(c.ID)) {
				cs.reconnect(c.ID, join)
			}
			return
		}
		pauses.First, pauses.Max = cs.get(c.ID).pauses(cs.now(), hasLinks)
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
		c.failure, c.joinedAt = nil, time.Now()
		c.joins++
	case !errors.Is(err, errNeedless):
		failure := diagnose(c.ID, err, c.failure)
		if c.seed != nil && (c.failure == nil || c.failure.Kind != failure.Kind) {
			cs.log.Warn("cannot join a peer; still trying", "peer", c.ID, "cause", failure.Message)
		}
		c.failure = &failure
		if c.LostAt.IsZero() {
			c.LostAt, changed = cs.now(), true
		}
		replaced := failure.Kind == problem.WrongPeerID && hasLinks // as when a container's address is reused
		if c.seed != nil || (!replaced && cs.now().Sub(c.SeenAt) < contactLife) {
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
		return mapped(found, func(c contact) problem.Problem { return *c.failure })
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
	return append(ofSeeds, problem.New(typical.Kind, "", "%d remembered peers cannot be joined; for example, %s", len(ofOthers), typical.Message))
}

// diagnose names the likely cause of a failed call, given that of the one before.
func diagnose(id peer.ID, err error, earlier *problem.Problem) problem.Problem {
	found := func(kind problem.Kind, format string, args ...any) problem.Problem {
		return problem.New(kind, id.String(), format, args...)
	}
	var mismatch sec.ErrPeerIDMismatch
	// libp2p and the platforms give the rest no type to test for.
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case errors.As(err, &mismatch):
		return found(problem.WrongPeerID, "wrong peer id: the node at that address is %s; correct the /p2p/ part of the address", mismatch.Actual)
	case says("peer id mismatch"):
		return found(problem.WrongPeerID, "wrong peer id: another node is at that address; correct the /p2p/ part of the address")
	case says("failed to negotiate security protocol") && !says("dial to self"):
		return found(problem.WrongNetworkKey, "the handshake failed, most likely because of a wrong network key: give both nodes the same --network-key, or neither")
	case says("refused"):
		return found(problem.Refused, "connection refused: no node listens at that address; check that it runs, and the port")
	case errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err) || says("timeout"):
		if earlier != nil && earlier.Kind == problem.WrongNetworkKey {
			return *earlier // garbled handshakes sometimes hang instead of failing
		}
		return found(problem.TimedOut, "timed out: check the address and any firewall, and that both nodes have the same network key or none")
	default:
		return found(problem.Unreachable, "%s", strings.Join(strings.Fields(err.Error()), " "))
	}
}
