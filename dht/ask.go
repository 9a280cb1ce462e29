package dht

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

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
	// An exchange may take this many margins, and the time for its pages, however steadily the peer trickles.
	exchangeMargins = 4
)

// ErrNoQueries means that no node answered a query, and that some refused it as the first release does.
var ErrNoQueries = errors.New("the nodes that were reached take no queries")

// Question is a Query, and what the asker does with the answers.
type Question struct {
	Query
	// Matches reports whether every hit passes the query's filters and has words of its text.
	Matches func([]Hit) bool
	// Cached has the publishers whose cached skills match. If the holders name
	// all that they have and those are not among it, their heads are fetched again.
	Cached []peer.ID
	// AlsoContacts asks the configured peers too, wherever they are, since they may not know each other.
	AlsoContacts bool
}

// Hit is a record on a page of the newest live head that the node has seen of its publisher.
type Hit struct {
	Head   *tree.Head
	Record *tree.Record
	Score  float32 // the holder's word
}

// Answer is one holder's. Its order and its figures are that holder's word.
type Answer struct {
	Hits     []Hit
	Total    int
	More     bool
	Sound    bool // Hits has all that the holder named, and they match
	Complete bool // the holder knows of no reason why it would lack a skill
	Whole    bool // nor has it lists of publishers
}

// asker puts a light node's queries to the nodes nearest a key.
type asker struct {
	env
	replica    *replica.Replica
	transport  *transport
	router     *router
	contacts   *contacts
	neighbours *neighbours

	holders sync.Map // a key to its knownHolders
}

// knownHolders are those that last gave sound answers.
type knownHolders struct {
	ids   []peer.ID
	whole int
	until time.Time
}

// A poll is one try at a question.
type poll struct {
	*asker
	question  Question
	proof     *proof
	caller    *caller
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

// ask returns answers of which at least one is sound, those of the nearest holders first.
func (a *asker) ask(ctx context.Context, q Question) ([]Answer, error) {
	reaching, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cutOff := time.AfterFunc(firstAnswerTime, func() { cancel(errSilent) })
	defer cutOff.Stop()
	proof := newProof(a.env, a.replica)
	defer proof.keep()
	try := func(m margins) *poll {
		p := &poll{asker: a, question: q, proof: proof, caller: newCaller(a.transport, m, a.contacts.call), onAnswer: func() { cutOff.Stop() }}
		defer p.caller.close()
		p.run(reaching)
		return p
	}
	p := try(brief)
	// A peer that was given up may only be far away, and an answer that is not sound may have been overtaken by a change.
	unsound := p.count(func(r *response) bool { return r.err == nil && !r.answer.Sound })
	if p.walked && p.count((*response).whole) == 0 && (p.caller.gaveUp.Load() || unsound > 0) && reaching.Err() == nil {
		p = try(patient)
	}
	return p.result(ctx)
}

func (p *poll) result(ctx context.Context) (answers []Answer, err error) {
	var causes []string
	old := false
	for _, r := range p.responses {
		switch {
		case r.answered:
			answers, causes = append(answers, r.answer), append(causes, fmt.Sprintf("%s: it could not prove its answer", r.from))
		case errors.Is(r.err, network.ErrReset) && p.transport.connected(r.from):
			old = true
		default:
			causes = append(causes, fmt.Sprintf("%s: %s", r.from, diagnose(r.from, r.err, nil).Message))
		}
	}
	switch {
	case slices.ContainsFunc(answers, func(a Answer) bool { return a.Sound }):
		return answers, nil
	case old && ctx.Err() == nil:
		return nil, ErrNoQueries
	}
	why := cmp.Or(strings.Join(atMost(holdersAsked, causes), "; "), "no full node is known")
	return nil, errors.Join(fmt.Errorf("%w: %s", ErrUnreachable, why), ctx.Err())
}

// run asks the holders that answered before, and looks for others if those will not do.
func (p *poll) run(ctx context.Context) {
	key := string(p.self) // every full node has every type, so this spreads the load
	if p.question.Type != "" {
		key = routingKey(p.question.Type)
	}
	stored, _ := p.holders.Load(key)
	known, _ := stored.(knownHolders)
	if time.Now().Before(known.until) {
		p.askUntilEnough(ctx, slices.Concat(known.ids, p.byDistance(key, p.neighbours.peers())))
	}
	if p.count((*response).sound) == 0 || p.count((*response).whole) < known.whole {
		p.walk(ctx, key)
		known.until = time.Now().Add(holdersLife)
	}
	known.ids, known.whole = nil, p.count((*response).whole)
	for _, r := range preferring(p.responses, (*response).whole) {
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
		p.askAll(ctx, p.unasked(p.contacts.ids()))
	}
}

func (p *poll) byDistance(key string, ids []peer.ID) []peer.ID {
	return kbucket.SortClosestPeers(ids, kbucket.ConvertKey(key))
}

func (p *poll) walk(ctx context.Context, key string) {
	p.walked = true
	defer p.router.addConnected()
	others := slices.Concat(p.contacts.ids(), p.neighbours.peers())
	for nearest := range p.router.walkTo(ctx, p.caller, key, holderCount, others) {
		p.askUntilEnough(ctx, nearest)
		if p.enough() {
			return
		}
	}
	// A full node that does not listen is in no routing table.
	p.askUntilEnough(ctx, p.router.nearest(key, slices.Concat(others, p.neighbours.peers())...))
}

func (p *poll) enough() bool {
	return p.count((*response).whole) >= holdersAsked || p.count((*response).sound) >= holderCount || len(p.responses) >= maxAsked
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
		p.askAll(ctx, atMost(holdersAsked-p.count((*response).whole), ids))
	}
}

// askAll adds the responses of some holders, and checks all responses against what any of them can show.
func (p *poll) askAll(ctx context.Context, ids []peer.ID) {
	if len(ids) == 0 {
		return
	}
	p.responses = append(p.responses, inParallel(ids, func(id peer.ID) *response { return p.put(ctx, id) })...)
	for _, r := range p.responses {
		p.proof.want(r.hits)
	}
	if p.count(func(r *response) bool { return r.reply.More }) == 0 {
		p.proof.wantHeads(p.question.Cached)
	}
	for _, r := range p.responses {
		if r.err == nil {
			r.err = p.proof.fetch(r.from, r.hits, func(req request, pages int, talk func(*stream) error) error {
				return p.exchange(ctx, r.from, req, pages, talk)
			})
		}
	}
	for _, r := range p.responses {
		hits := p.proof.proven(r.hits)
		r.answer = Answer{
			Hits: hits, Total: r.reply.Total, More: r.reply.More, Complete: !r.reply.Incomplete, Whole: !r.reply.Incomplete && !r.reply.Partial,
			Sound: r.answered && len(hits) == len(r.hits) && p.question.Matches(hits),
		}
	}
}

func (p *poll) put(ctx context.Context, id peer.ID) *response {
	r := &response{from: id}
	r.err = p.exchange(ctx, id, request{Op: opQuery, Query: p.question.toWire()}, 0, func(s *stream) error {
		reply, hits, err := receiveAll(s, p.question.Limit)
		if err == nil {
			reply.More = reply.More && len(hits) == p.question.Limit // or a word would make any answer look cut short
			r.reply, r.hits, r.answered = reply, hits, true
			p.onAnswer()
		}
		return err
	})
	return r
}

// exchange gives up on a holder that falls silent, or that takes too long over so many pages.
func (p *poll) exchange(ctx context.Context, id peer.ID, req request, pages int, talk func(*stream) error) error {
	err := p.caller.call(ctx, id, func(ctx context.Context) error {
		if p.transport.isLight(id) {
			return errors.New("it is a light node, and holds only its own skills")
		}
		ctx, cancel := context.WithTimeoutCause(ctx, exchangeMargins*p.caller.margins[forReply]+transferTime(pages*tree.MaxPageSize), errSilent)
		defer cancel()
		if err := p.transport.exchange(ctx, id, req, talk); err != nil {
			return cmp.Or(context.Cause(ctx), err) // or our own reset would pass for the peer's
		}
		return nil
	})
	if errors.Is(err, errSilent) {
		p.caller.gaveUp.Store(true)
	}
	return err
}
