package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
)

const (
	// holdersAsked is the fewest among whom one liar is outvoted.
	holdersAsked = 3
	maxAsked     = 24

	// The holders of a key are looked for again after holdersLife, or after fewHoldersLife if there were too few.
	holdersLife    = 5 * time.Minute
	fewHoldersLife = 10 * time.Second

	// firstAnswerTime is how long a node that is cut off takes to find that out.
	firstAnswerTime = 8 * time.Second
)

// exchangeTime ends an exchange however steadily the peer trickles: after 4 margins, and one more for each 3 pages.
func exchangeTime(m wire.Margins, pages int) time.Duration {
	return 4*m.Reply + time.Duration(pages)*m.Reply/3
}

// Question is a Query, and what the asker does with the answers.
type Question struct {
	Query
	// Matches reports whether every hit passes the query's filters. Whether it matches the text is the holder's word.
	Matches func([]Hit) bool
	// Cached has the publishers whose cached skills match. If the holders name
	// all that they have and those are not among it, their heads are fetched again.
	Cached []peer.ID
	// AlsoContacts asks the configured peers too, wherever they are, since they may not know each other.
	AlsoContacts bool
}

// Hit is a record on a page of the newest live head that the node has seen of its publisher.
type Hit struct {
	Head      *tree.Head
	Publisher string // the head's, as text, which is too slow to make for each hit
	Member    string // the head's, in a team
	Wanted    bool   // the node takes that member's skills
	Record    *tree.Record
	Score     float32 // the holder's word
}

// Answer is one holder's. Its order and its figures are that holder's word.
type Answer struct {
	Hits     []Hit
	Total    int
	More     bool
	Sound    bool // Hits has all that the holder named, and they pass the filters
	Complete bool // the holder knows of no reason why it would lack a skill
	Whole    bool // nor do its lists keep out a publisher that was asked for
	// Current has those publishers, of any answer's hits, whose newest head the holder has.
	Current map[peer.ID]bool
}

// Mesh is the peers that an Asker starts from. Package mesh documents the methods.
type Mesh interface {
	Peers() []peer.ID
	ContactIDs() []peer.ID
	Dial(context.Context, peer.ID) error
}

// Asker puts a light node's queries to the nodes nearest a key.
type Asker struct {
	wire.Env
	replica   *replica.Replica
	transport *wire.Transport
	router    *kad.Router
	mesh      Mesh

	holders sync.Map // a key to its knownHolders
}

// NewAsker returns an asker that keeps in the replica the heads and pages that prove its hits.
func NewAsker(env wire.Env, r *replica.Replica, t *wire.Transport, router *kad.Router, mesh Mesh) *Asker {
	return &Asker{Env: env, replica: r, transport: t, router: router, mesh: mesh}
}

// knownHolders are those that last gave sound answers.
type knownHolders struct {
	ids   []peer.ID
	whole int
	until time.Time
}

// A poll is one try at a question.
type poll struct {
	*Asker
	question  Question
	proof     *proof
	margins   wire.Margins
	caller    *wire.Caller
	timedOut  atomic.Bool // some exchange took too long
	onAnswer  func()
	walked    bool
	responses []*response
}

// response is what one holder has sent.
type response struct {
	from     peer.ID
	reply    queryReply
	hits     []wireHit
	answered bool
	err      error // of the query, or of a fetch after it
	answer   Answer
}

func (r *response) sound() bool { return r.err == nil && r.answer.Sound }
func (r *response) whole() bool { return r.sound() && r.answer.Whole }

// Ask returns answers of which at least one is sound, those of the nearest holders first.
func (a *Asker) Ask(ctx context.Context, q Question) ([]Answer, error) {
	reaching, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cutOff := time.AfterFunc(firstAnswerTime, func() { cancel(wire.ErrSilent) })
	defer cutOff.Stop()
	proof := newProof(a.Env, a.replica)
	defer proof.keep()
	try := func(m wire.Margins) *poll {
		p := &poll{
			Asker: a, question: q, proof: proof, margins: m,
			caller: a.transport.NewCaller(m, a.mesh.Dial), onAnswer: func() { cutOff.Stop() },
		}
		defer p.caller.Close()
		p.run(reaching)
		return p
	}
	p := try(wire.Brief)
	// A peer that was given up may only be far away, and an answer that is not sound may have been overtaken by a change.
	unsound := p.count(func(r *response) bool { return r.err == nil && !r.answer.Sound })
	gaveUp := p.caller.GaveUp() || p.timedOut.Load()
	if p.walked && p.count((*response).whole) == 0 && (gaveUp || unsound > 0) && reaching.Err() == nil {
		a.holders.Delete(a.keyOf(q)) // or it would ask only those that have just fallen short
		p = try(wire.Patient)
	}
	return p.result(ctx)
}

func (p *poll) result(ctx context.Context) (answers []Answer, err error) {
	var causes []string
	for _, r := range p.responses {
		switch {
		case r.answered:
			answers = append(answers, r.answer)
			causes = append(causes, fmt.Sprintf("%s: it could not prove its answer", r.from))
		case errors.Is(r.err, network.ErrReset) && p.transport.Connected(r.from):
			causes = append(causes, fmt.Sprintf("%s: it refused the query, and may need an upgrade", r.from))
		default:
			causes = append(causes, fmt.Sprintf("%s: %s", r.from, wire.Diagnose(r.from, r.err, nil).Message))
		}
	}
	if slices.ContainsFunc(answers, func(a Answer) bool { return a.Sound }) {
		return answers, nil
	}
	why := cmp.Or(strings.Join(xslices.AtMost(holdersAsked, causes), "; "), "no full node is known")
	return nil, errors.Join(fmt.Errorf("%w: %s", wire.ErrUnreachable, why), ctx.Err())
}

// keyOf returns the key whose holders are asked.
func (a *Asker) keyOf(q Question) string {
	if q.Type == "" {
		return string(a.Self) // every full node has every type, so this spreads the load
	}
	return kad.RoutingKey(q.Type)
}

// run asks the holders that answered before, and looks for others if those will not do.
func (p *poll) run(ctx context.Context) {
	key := p.keyOf(p.question)
	stored, _ := p.holders.Load(key)
	known, _ := stored.(knownHolders)
	if time.Now().Before(known.until) {
		p.askUntilEnough(ctx, slices.Concat(known.ids, p.byDistance(key, p.mesh.Peers())))
	}
	if p.count((*response).sound) == 0 || p.count((*response).whole) < known.whole {
		p.walk(ctx, key)
		known.until = time.Now().Add(holdersLife)
	}
	known.ids = nil
	known.whole = p.count((*response).whole)
	for _, r := range xslices.Prefer(p.responses, (*response).whole) {
		if r.sound() {
			known.ids = append(known.ids, r.from)
		}
	}
	if soon := time.Now().Add(fewHoldersLife); len(known.ids) < holdersAsked && soon.Before(known.until) {
		known.until = soon
	}
	if ctx.Err() == nil {
		p.holders.Store(key, known)
	}
	if p.question.AlsoContacts {
		p.askAll(ctx, p.unasked(p.mesh.ContactIDs()))
	}
}

func (p *poll) byDistance(key string, ids []peer.ID) []peer.ID {
	return kbucket.SortClosestPeers(ids, kbucket.ConvertKey(key))
}

func (p *poll) walk(ctx context.Context, key string) {
	p.walked = true
	defer p.router.AddConnected()
	others := slices.Concat(p.mesh.ContactIDs(), p.mesh.Peers())
	for nearest := range p.router.Walk(ctx, p.caller, key, kad.HolderCount, others...) {
		p.askUntilEnough(ctx, nearest)
		if p.enough() {
			return
		}
	}
	// A full node that does not listen is in no routing table.
	p.askUntilEnough(ctx, p.router.Nearest(key, slices.Concat(others, p.mesh.Peers())...))
}

func (p *poll) enough() bool {
	return p.count((*response).whole) >= holdersAsked || p.count((*response).sound) >= kad.HolderCount || len(p.responses) >= maxAsked
}

func (p *poll) count(test func(*response) bool) (count int) {
	for _, r := range p.responses {
		if test(r) {
			count++
		}
	}
	return count
}

func (p *poll) unasked(ids []peer.ID) []peer.ID {
	asked := map[peer.ID]bool{}
	for _, r := range p.responses {
		asked[r.from] = true
	}
	return takeNew(asked, ids)
}

func (p *poll) askUntilEnough(ctx context.Context, ids []peer.ID) {
	for ids = p.unasked(ids); len(ids) > 0 && !p.enough(); ids = p.unasked(ids) {
		p.askAll(ctx, xslices.AtMost(holdersAsked-p.count((*response).whole), ids))
	}
}

// askAll adds the responses of some holders, and checks all responses against what any of them can show.
func (p *poll) askAll(ctx context.Context, ids []peer.ID) {
	if len(ids) == 0 {
		return
	}
	p.responses = append(p.responses, xslices.MapParallel(ids, func(id peer.ID) *response { return p.put(ctx, id) })...)
	for _, r := range p.responses {
		p.proof.want(r.hits)
	}
	if p.count(func(r *response) bool { return r.reply.More }) == 0 {
		p.proof.wantHeads(p.question.Cached)
	}
	for _, r := range p.responses {
		if r.err == nil {
			r.err = p.proof.fetch(r.from, r.hits, func(req wire.Request, pages int, talk func(*wire.Stream) error) error {
				return p.exchange(ctx, r.from, req, pages, talk)
			})
		}
	}
	proven := p.proof.proven()
	for _, r := range p.responses {
		hits := proven.among(r.hits)
		r.answer = Answer{
			Hits: hits, Total: r.reply.Total, More: r.reply.More, Current: p.proof.currentAt(r.from),
			Complete: !r.reply.Incomplete, Whole: !r.reply.Incomplete && !r.reply.Partial,
			Sound: r.answered && len(hits) == len(r.hits) && p.question.Matches(hits),
		}
	}
}

func (p *poll) put(ctx context.Context, id peer.ID) *response {
	r := &response{from: id}
	req, rest := p.question.frames()
	r.err = p.exchange(ctx, id, req, len(rest)/tree.MaxPageSize, func(s *wire.Stream) error {
		if err := sendRest(s, rest); err != nil {
			return err
		}
		var reply queryReply
		if err := s.Receive(&reply); err != nil {
			return err
		}
		p.onAnswer()
		hits, err := receiveHits(s, reply, p.question.Limit)
		if err == nil {
			reply.More = reply.More && len(hits) == p.question.Limit // or a word would make any answer look cut short
			r.reply = reply
			r.hits = hits
			r.answered = true
		}
		return err
	})
	return r
}

// exchange gives up on a holder that falls silent, or that takes too long over so many pages.
func (p *poll) exchange(ctx context.Context, id peer.ID, req wire.Request, pages int, talk func(*wire.Stream) error) error {
	err := p.caller.Call(ctx, id, func(ctx context.Context) error {
		if p.transport.IsLight(id) {
			return errors.New("it is a light node, and holds only its own skills")
		}
		ctx, cancel := context.WithTimeoutCause(ctx, exchangeTime(p.margins, pages), wire.ErrSilent)
		defer cancel()
		if err := p.transport.Exchange(ctx, id, req, talk); err != nil {
			return cmp.Or(context.Cause(ctx), err) // or our own reset would pass for the peer's
		}
		return nil
	})
	if errors.Is(err, wire.ErrSilent) {
		p.timedOut.Store(true)
	}
	return err
}

// takeNew returns the ids that are not in seen, and adds them to it.
func takeNew(seen map[peer.ID]bool, ids []peer.ID) (fresh []peer.ID) {
	for _, id := range ids {
		if !seen[id] {
			seen[id] = true
			fresh = append(fresh, id)
		}
	}
	return fresh
}
