// Package admission keeps a team's network to its members. Both ends of each connection prove who they are and
// compare rosters, and until they have, no other part of the node knows of it. Outside a team it admits everyone.
//
// A connection carries a new stream only once the peer has been told all of this node's roster. So a
// removal needs no gossip of its own: it goes ahead of whatever the node next does with a peer.
package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/team"
)

const (
	// At most maxStrangers connections wait to show a proof, each for strangerTime. The oldest gives
	// way to a new one, so a flood must be fast enough to outrun a member's one round trip.
	maxStrangers = 64
	strangerTime = 10 * time.Second
	// refusalPause is how long a peer is not dialled after a refusal. kad-dht calls back whoever
	// it has just seen connect, so each refused connection could otherwise bring the next.
	refusalPause = 250 * time.Millisecond
)

var (
	errClosed   = errors.New("the connection has closed")
	errTeamOnly = fmt.Errorf("%w: that node is in a team, which takes no --peer; "+
		"run `skillnode invite NAME` on its founder, and join with --join TICKET", wire.ErrNotAdmitted)
)

// Mesh is what the gate needs of the node's peers. Package mesh documents the methods.
type Mesh interface {
	Neighbours() []peer.ID
	ContactIDs() []peer.ID
	Round() int
	Dial(context.Context, peer.ID) error
	Forget(peer.ID)
	AwaitFirstSync(context.Context)
	SyncFrom(context.Context, peer.ID)
}

// Config sets up a Gate.
type Config struct {
	Host       host.Host
	Transport  *wire.Transport
	Membership *team.Membership
	// Publishers returns those whose heads the node holds.
	Publishers func() []peer.ID
	// Connect reaches a peer by whatever means the node has.
	Connect func(context.Context, peer.ID) error
	// OnAdmitted is called when a connection has been admitted.
	OnAdmitted func()
	// OnKnock is told of each host that the node refuses, and of each that joins through it with a reusable ticket.
	OnKnock func(host peer.ID, as team.Member, refusal error)
}

// Gate implements wire.Gate.
type Gate struct {
	wire.Env
	Config
	mesh     Mesh // set by Start
	gated    atomic.Bool
	refusals *lru.Cache[peer.ID, refusal] // of the last dials that ended in one
	pulling  *semaphore.Weighted          // one peer at a time gives the rest of its roster

	mu        sync.Mutex
	passes    map[network.Conn]*pass
	strangers []network.Conn // oldest first
	changed   chan struct{}  // closed and replaced when a pass or the poll changes
	poll      *poll
}

// A pass is where one connection stands.
type pass struct {
	member   team.Member // as of its admission
	admitted bool
	refusal  error       // once set, for good
	deadline *time.Timer // of a stranger

	exchanges int // in progress
	told      int // the size of the node's roster that the peer is known to have all of
	round     int // the mesh's, when rosters were last compared
}

type refusal struct {
	cause error
	at    time.Time
}

// New returns a gate, which must be set on the transport before that serves anything.
func New(env wire.Env, cfg Config) *Gate {
	g := &Gate{Env: env, Config: cfg, pulling: semaphore.NewWeighted(1), passes: map[network.Conn]*pass{}, changed: make(chan struct{})}
	g.refusals, _ = lru.New[peer.ID, refusal](maxStrangers) // fails only for a size below 1
	g.gated.Store(cfg.Membership.Gated())
	return g
}

// Start answers greetings, if the node is in a team. It must follow the transport's Start.
func (g *Gate) Start(mesh Mesh) {
	g.mu.Lock()
	g.mesh = mesh
	g.mu.Unlock()
	if g.gated.Load() {
		g.Host.SetStreamHandler(Protocol, g.serve)
	}
	for _, c := range g.Host.Network().Conns() { // the host has been listening already
		g.Opened(c)
	}
}

// IsGated reports whether peers must prove that they are members.
func (g *Gate) IsGated() bool { return g.gated.Load() }

// Stop takes the gate's handler off the host. It must follow the transport's Stop.
func (g *Gate) Stop() {
	g.Host.RemoveStreamHandler(Protocol)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.passes {
		p.stopDeadline()
	}
}

func (p *pass) stopDeadline() {
	if p.deadline != nil {
		p.deadline.Stop()
	}
}

// Review follows a change of the membership: it shuts out those who are
// no longer members, and tells the others. It does not wait for them.
func (g *Gate) Review() {
	if !g.Membership.Gated() {
		return
	}
	if wasGated := g.gated.Swap(true); !wasGated {
		g.closeNetwork()
	}
	neighbours := g.mesh.Neighbours()
	for c, member := range g.admitted() {
		switch err := g.judge(c.RemotePeer(), member.Key); {
		case err != nil:
			g.shutOut(c, err)
		case slices.Contains(neighbours, c.RemotePeer()) || !g.Transport.IsFull(c.RemotePeer()): // other full nodes have their own
			g.Tasks.Go(func(ctx context.Context) { _ = g.Await(ctx, c) }) // a failure closes the connection
		}
	}
}

// closeNetwork drops the peers from before the team.
func (g *Gate) closeNetwork() {
	g.Transport.SetName("")
	g.Host.SetStreamHandler(Protocol, g.serve)
	for _, id := range g.mesh.ContactIDs() {
		g.mesh.Forget(id)
	}
	for _, c := range g.Host.Network().Conns() {
		g.shutOut(c, wire.ErrNoMember)
	}
}

// judge says why the node may not talk to a host as that member.
func (g *Gate) judge(host peer.ID, key team.Key) error {
	if err := g.Membership.Out(); err != nil && !errors.Is(err, team.ErrLeft) { // to one that has left, nobody is a member
		return refusedAs(err)
	}
	if _, err := g.Membership.Judge(host, key); err != nil {
		return fmt.Errorf("%w: %w", wire.ErrNoMember, err)
	}
	return nil
}

// refusedAs is the error of a refusal after which the peer is still worth calling.
func refusedAs(cause error) error { return fmt.Errorf("%w: %w", wire.ErrNotAdmitted, cause) }

func (g *Gate) admitted() map[network.Conn]team.Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	members := map[network.Conn]team.Member{}
	for c, p := range g.passes {
		if p.admitted {
			members[c] = p.member
		}
	}
	return members
}

// update changes a connection's pass, if it still has one, and wakes those who wait.
func (g *Gate) update(c network.Conn, change func(*pass)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.passes[c]; p != nil {
		change(p)
		g.wake()
	}
}

// wake needs mu.
func (g *Gate) wake() {
	close(g.changed)
	g.changed = make(chan struct{})
}

// shutOut closes a connection, which counts no longer from this moment.
func (g *Gate) shutOut(c network.Conn, cause error) {
	isNoMember := errors.Is(cause, wire.ErrNoMember)
	g.update(c, func(p *pass) {
		p.refusal = cmp.Or(p.refusal, cause)
		p.admitted = p.admitted && !errors.Is(cause, wire.ErrNotAdmitted) // the end of a member's is reported as any other
	})
	if isNoMember {
		g.Transport.NoteExpelled(c.RemotePeer())
		g.mesh.Forget(c.RemotePeer())
	}
	g.Tasks.Go(func(context.Context) { _ = c.Close() }) // closing may wait for the peer
}

// Opened greets a peer that the node has dialled, and gives one that has dialled it time to do so.
func (g *Gate) Opened(c network.Conn) {
	if !g.gated.Load() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passOf(c)
}

// passOf needs mu. It returns nil for a connection that has closed, and before Start.
func (g *Gate) passOf(c network.Conn) *pass {
	if p := g.passes[c]; p != nil || g.mesh == nil || c.IsClosed() {
		return p
	}
	p := &pass{}
	g.passes[c] = p
	if c.Stat().Direction == network.DirOutbound {
		g.startExchange(c, p)
		return p
	}
	p.deadline = time.AfterFunc(strangerTime, func() { g.turnAway(c) })
	g.strangers = append(g.strangers, c)
	if len(g.strangers) > maxStrangers {
		oldest := g.strangers[0]
		g.noLongerStranger(oldest)
		g.Tasks.Go(func(context.Context) { g.turnAway(oldest) })
	}
	return p
}

// turnAway ends a stranger's time.
func (g *Gate) turnAway(c network.Conn) {
	g.shutOut(c, refusedAs(team.ErrNoProof))
	g.noteSilence(c.RemotePeer())
}

// noteSilence reports a host that showed no proof, unless it is a member that had no use for the connection.
func (g *Gate) noteSilence(id peer.ID) {
	if _, err := g.MemberOf(id); err != nil {
		g.OnKnock(id, team.Member{}, team.ErrNoProof)
	}
}

// noLongerStranger needs mu.
func (g *Gate) noLongerStranger(c network.Conn) {
	g.strangers = slices.DeleteFunc(g.strangers, func(other network.Conn) bool { return other == c })
	g.passes[c].stopDeadline()
}

// IsStranger reports whether a peer has dialled the node, and has yet to show a proof.
func (g *Gate) IsStranger(id peer.ID) bool {
	if !g.gated.Load() {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.strangers, func(c network.Conn) bool { return c.RemotePeer() == id })
}

// Closed forgets a connection.
func (g *Gate) Closed(c network.Conn) {
	if !g.gated.Load() {
		return
	}
	wasFull := g.Transport.IsFull(c.RemotePeer())
	g.mu.Lock()
	p := g.passes[c]
	if p == nil {
		g.mu.Unlock()
		return
	}
	gaveUp := slices.Contains(g.strangers, c) && p.refusal == nil && p.exchanges == 0
	if p.admitted && wasFull {
		g.poll = nil // the node may now be cut off
	}
	g.noLongerStranger(c)
	delete(g.passes, c)
	g.wake()
	g.mu.Unlock()
	if gaveUp && len(g.Host.Network().ConnsToPeer(c.RemotePeer())) == 0 { // of several dials, a member keeps only the first
		g.noteSilence(c.RemotePeer())
	}
}

// Admits implements wire.Gate.
func (g *Gate) Admits(c network.Conn) bool {
	_, admitted := g.memberAt(c)
	return admitted
}

// Name implements wire.Gate.
func (g *Gate) Name(c network.Conn) string {
	member, _ := g.memberAt(c)
	return member.Name
}

func (g *Gate) memberAt(c network.Conn) (member team.Member, admitted bool) {
	if !g.gated.Load() {
		return team.Member{}, true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.passes[c]; p != nil && p.admitted {
		return p.member, true
	}
	return team.Member{}, false
}

// MemberOf says which member a peer is now: the one that it has proved on a connection, or else that it is bound to.
func (g *Gate) MemberOf(id peer.ID) (team.Member, error) {
	var proved team.Key
	for _, c := range g.Host.Network().ConnsToPeer(id) {
		if member, admitted := g.memberAt(c); admitted {
			proved = member.Key
		}
	}
	return g.Membership.Judge(id, proved)
}

// Dial implements wire.Gate.
func (g *Gate) Dial(ctx context.Context, to peer.ID, connect func() error) error {
	if err := g.Membership.Out(); err != nil {
		return refusedAs(err)
	}
	began := time.Now()
	if cause := g.refusalSince(to, began.Add(-refusalPause)); cause != nil {
		return cause
	}
	err := g.connectAndAwait(ctx, to, connect)
	if err == nil || errors.Is(err, wire.ErrNotAdmitted) || ctx.Err() != nil {
		return err
	}
	return cmp.Or(g.refusalSince(to, began), err) // a refusal closes the connection, perhaps before connect has returned
}

func (g *Gate) connectAndAwait(ctx context.Context, to peer.ID, connect func() error) error {
	if !g.gated.Load() {
		if err := connect(); err != nil || !g.Transport.Speaks(to, Protocol) {
			return err
		}
		g.refusals.Add(to, refusal{cause: errTeamOnly, at: time.Now()})
		_ = g.Host.Network().ClosePeer(to)
		return errTeamOnly
	}
	err := cmp.Or(connect(), network.ErrNoConn)
	for _, c := range g.Host.Network().ConnsToPeer(to) {
		if err = g.Await(ctx, c); err == nil {
			return nil
		}
	}
	return err
}

// refusalSince returns the cause of the last refusal between the node and a peer, or nil if there was none since then.
func (g *Gate) refusalSince(id peer.ID, since time.Time) error {
	if last, known := g.refusals.Get(id); known && !last.at.Before(since) {
		return last.cause
	}
	return nil
}

// Await compares rosters again if the node's has changed since it last did.
func (g *Gate) Await(ctx context.Context, c network.Conn) error {
	if !g.gated.Load() {
		return nil
	}
	for size := g.Membership.Size(); ; {
		g.mu.Lock()
		p, changed := g.passOf(c), g.changed
		if p == nil {
			g.mu.Unlock()
			return errClosed
		}
		if p.admitted && p.refusal == nil && p.told < size && p.exchanges == 0 {
			g.startExchange(c, p)
		}
		now := *p
		g.mu.Unlock()
		switch {
		case now.refusal != nil:
			return now.refusal
		case now.admitted && now.told >= size:
			return g.judge(c.RemotePeer(), now.member.Key) // its ticket may have expired this moment
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// startExchange needs mu.
func (g *Gate) startExchange(c network.Conn, p *pass) {
	p.exchanges++
	g.Tasks.Go(func(ctx context.Context) {
		err := g.greet(ctx, c, urgentOnly)
		if errors.Is(err, wire.ErrNotAdmitted) {
			g.refusals.Add(c.RemotePeer(), refusal{cause: err, at: time.Now()})
		}
		g.endExchange(c, err)
	})
}

// endExchange closes the connection if rosters could not be compared, so that connecting again does it.
func (g *Gate) endExchange(c network.Conn, err error) {
	if err != nil {
		g.Log.Debug("not admitted", "peer", c.RemotePeer(), "error", err)
		g.shutOut(c, err)
	}
	g.update(c, func(p *pass) { p.exchanges-- })
}
