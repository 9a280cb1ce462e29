package admission

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/team"
)

const (
	exchangeTime = 2 * time.Minute
	// Past maxAtOnce statements, a peer gets only the urgent ones before it is admitted, and asks for the rest later.
	// Checking a signature takes 50 µs, so a roster of thousands would otherwise be most of a join.
	maxAtOnce = 128
	// restDelay lets a new node's first queries go before that rest, and a command that only asks end without it.
	restDelay = 250 * time.Millisecond
	// lingerTime lets a refusal arrive before its connection is closed.
	lingerTime = time.Second
)

// An exchange is one comparison of rosters, in which both sides also prove who they are.
type exchange struct {
	*Gate
	s     *wire.Stream
	round int
	told  int // the size of the node's roster, less what the peer may lack
	key   team.Key
}

func (g *Gate) newExchange(ctx context.Context, raw network.Stream) *exchange {
	return &exchange{Gate: g, s: g.Transport.Wrap(ctx, raw), round: g.mesh.Round()}
}

func (g *Gate) credentials() credentials {
	proof := g.Membership.Proof()
	return credentials{Proof: proof, Statements: g.Membership.About(proof.Key())}
}

// greet runs an exchange as the side that starts it.
func (g *Gate) greet(ctx context.Context, c network.Conn, wanted scope) (err error) {
	if err := g.Membership.Out(); err != nil {
		return refusedAs(err)
	}
	ctx, cancel := context.WithTimeout(ctx, exchangeTime)
	defer cancel()
	opening, opened := context.WithTimeout(ctx, strangerTime)
	defer opened()
	raw, err := wire.Negotiate(opening, c, Protocol)
	if errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) && isRunning(opening, c) {
		return fmt.Errorf("%w: it is in no team", wire.ErrNoMember)
	} else if err != nil {
		return err
	}
	x := g.newExchange(ctx, raw)
	defer func() { x.s.Close(err) }()

	ours, size := g.Membership.Digest()
	x.told = size
	h := hello{From: g.credentials(), Root: ours.Root(), Scope: wanted, Joining: g.Membership.Joining()}
	if err := x.s.Send(h.seal(g.Membership.Team(), g.Self, x.s.Peer)); err != nil {
		return err
	}
	var w welcome
	if err := x.s.Receive(&w); err != nil {
		return err
	}
	if err := x.takeWelcome(w); err != nil {
		return err
	}
	if w.Digest == nil {
		return x.admit(false)
	}
	if err := x.s.Send(&ours); err != nil {
		return err
	}
	if err := x.send(w.Digest, urgentOnly); err != nil {
		return err
	}
	cut, err := x.receive()
	if err != nil {
		return err
	}
	return x.admit(cut && wanted == urgentOnly)
}

// isRunning tells a node that is in no team from a member that is starting or stopping, which speaks neither protocol.
func isRunning(ctx context.Context, c network.Conn) bool {
	raw, err := wire.Negotiate(ctx, c, wire.Protocol)
	if err == nil {
		_ = raw.Reset()
	}
	return err == nil
}

func (x *exchange) takeWelcome(w welcome) error {
	if err := x.take(w.AboutYou); err != nil {
		return err
	}
	switch refusal := refusalOf(w.Refusal); {
	case w.Refusal == 0 && w.From != nil:
	case errors.Is(refusal, team.ErrStranger):
		return fmt.Errorf("%w: %w", wire.ErrNoMember, refusal)
	default:
		return refusedAs(refusal)
	}
	if err := x.identify(*w.From); err != nil {
		return fmt.Errorf("%w: %w", wire.ErrNoMember, err)
	}
	return x.judge(x.s.Peer, x.key)
}

// identify checks the peer's proof, and takes what it says the roster has of it.
func (x *exchange) identify(from credentials) error {
	key, err := from.Proof.Check(x.s.Peer)
	if err != nil {
		return err
	}
	x.key = key
	return x.take(from.Statements)
}

// serve runs an exchange that a peer has started.
func (g *Gate) serve(raw network.Stream) {
	c := raw.Conn()
	g.mu.Lock()
	p := g.passOf(c)
	started := p != nil && p.refusal == nil && g.Tasks.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, exchangeTime)
		defer cancel()
		x := g.newExchange(ctx, raw)
		err := x.answer()
		x.s.Close(err)
		g.endExchange(c, err)
	})
	if started {
		p.exchanges++
	}
	g.mu.Unlock()
	if !started {
		_ = raw.Reset()
	}
}

func (x *exchange) answer() error {
	var sealed []byte
	if err := x.s.ReceiveUpTo(maxHelloSize, &sealed); err != nil {
		return err
	}
	h, err := openHello(sealed, x.Membership.Team(), x.s.Peer, x.Self)
	if err == nil {
		err = x.identify(h.From)
	}
	var member team.Member
	if err == nil {
		member, err = x.judgeOrBind(h.From)
	}
	if err != nil {
		return x.refuse(member, err)
	}
	if h.Joining && member.Reusable {
		x.OnKnock(x.s.Peer, member, nil)
	}
	x.update(x.s.Conn, func(*pass) { x.noLongerStranger(x.s.Conn) })

	ours, size := x.Membership.Digest()
	x.told = size
	w := welcome{AboutYou: x.Membership.About(x.key), From: new(x.credentials())}
	if bytes.Equal(h.Root, ours.Root()) {
		if err := x.s.Send(w); err != nil {
			return err
		}
		return x.admit(false)
	}
	w.Digest = &ours
	if err := x.s.Send(w); err != nil {
		return err
	}
	return x.reconcile(h.Scope)
}

func (x *exchange) reconcile(wanted scope) error {
	var theirs team.Digest
	if err := x.s.Receive(&theirs); err != nil {
		return err
	}
	if err := x.s.Charge(wire.ScanCost); err != nil {
		return err
	}
	cut, err := x.receive()
	if err != nil {
		return err
	}
	if err := x.send(&theirs, wanted); err != nil {
		return err
	}
	return x.admit(cut)
}

// judgeOrBind has the founder asked, if the peer is the first to use a ticket for one host.
func (x *exchange) judgeOrBind(from credentials) (team.Member, error) {
	if x.Membership.Out() != nil {
		return team.Member{}, team.ErrStranger
	}
	if _, err := x.Membership.Judge(x.s.Peer, x.key); errors.Is(err, team.ErrUnbound) {
		x.pursue(x.s.Context(), petition{Host: wire.ID(x.s.Peer), From: from, Hops: maxHops})
	}
	return x.Membership.Judge(x.s.Peer, x.key)
}

func (x *exchange) refuse(member team.Member, cause error) error {
	x.OnKnock(x.s.Peer, member, cause)
	if err := x.s.Send(welcome{Refusal: codeOf(cause), AboutYou: x.Membership.About(member.Key)}); err == nil {
		linger(x.s)
	}
	return refusedAs(cause)
}

// linger waits until the peer has read all that was sent, which it shows by ending the stream.
func linger(s *wire.Stream) {
	s.IdleTimeout = lingerTime
	_, _ = s.ReadFrame(0)
}

// send gives the peer the statements that it may lack.
func (x *exchange) send(theirs *team.Digest, wanted scope) error {
	limit := maxAtOnce
	if wanted == whole {
		limit = math.MaxInt
	}
	statements, cut := x.Membership.Differing(theirs, limit, x.Publishers())
	for {
		b := batch{Statements: xslices.AtMost(statementsPerBatch, statements), More: len(statements) > statementsPerBatch, Cut: cut}
		if err := x.s.Send(b); err != nil || !b.More {
			return err
		}
		statements = statements[statementsPerBatch:]
	}
}

// receive merges what the peer sends, and reports whether it left some out.
func (x *exchange) receive() (cut bool, err error) {
	delivery := x.Membership.NewDelivery()
	defer func() { x.told += x.commit(delivery) }() // even if the rest is lost, since it may have a removal
	for {
		var b batch
		if err := x.s.Receive(&b); err != nil {
			return false, err
		}
		if err := delivery.Add(b.Statements); err != nil || !b.More {
			return b.Cut, err
		}
	}
}

// take merges a few statements of the peer's.
func (x *exchange) take(statements [][]byte) error {
	added, err := x.merge(statements)
	x.told += added
	return err
}

func (g *Gate) merge(statements [][]byte) (added int, err error) {
	delivery := g.Membership.NewDelivery()
	err = delivery.Add(statements)
	return g.commit(delivery), err
}

func (g *Gate) commit(delivery *team.Delivery) int {
	added, err := delivery.Merge()
	if err != nil {
		g.Log.Warn("cannot store the team's roster; peers will send it again after a restart", "error", err)
	}
	return added
}

// admit opens the gate to the connection, unless what was just merged shuts either side out.
func (x *exchange) admit(pullRest bool) error {
	c := x.s.Conn
	if err := x.judge(x.s.Peer, x.key); err != nil {
		return err
	}
	member, _ := x.Membership.Judge(x.s.Peer, x.key)
	var isNew bool
	x.update(c, func(p *pass) {
		isNew = !p.admitted && p.refusal == nil
		p.admitted = p.admitted || isNew
		p.member = member
		p.told = max(p.told, x.told)
		p.round = x.round
	})
	if isNew {
		x.Transport.NoteAdmitted(c)
		x.OnAdmitted()
	}
	if pullRest {
		x.Tasks.Go(func(ctx context.Context) { x.pullRest(ctx, c) })
	}
	if x.Membership.Size() > x.told { // Review may have passed this connection over
		x.Tasks.Go(func(ctx context.Context) { _ = x.Await(ctx, c) })
	}
	return x.judge(x.s.Peer, x.key) // the same, for a removal
}

// pullRest asks a peer for all that the node's roster lacks, and then for the heads that it could not judge before.
func (g *Gate) pullRest(ctx context.Context, c network.Conn) {
	g.mesh.AwaitFirstSync(ctx)
	if !loop.Sleep(ctx, restDelay) {
		return
	}
	if err := g.pulling.Acquire(ctx, 1); err != nil {
		return
	}
	before := g.Membership.Size()
	err := g.greet(ctx, c, whole)
	g.pulling.Release(1)
	if err != nil {
		g.shutOut(c, err)
	} else if g.Membership.Size() > before {
		g.mesh.SyncFrom(ctx, c.RemotePeer())
	}
}
