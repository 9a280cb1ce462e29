package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

const (
	// MaxLightPage is the most skills that a light node answers one query with, its own aside.
	MaxLightPage = dht.MaxHits

	// askTime ends a query that full nodes answer too slowly.
	askTime = time.Minute
	// maxFilterBytes keeps a query within a frame.
	maxFilterBytes = 4 << 10
)

// Asks reports whether FindContext puts a query to other nodes, as a light node does for all but its own skills.
func (n *Node) Asks(q Query) bool {
	return n.Light() && idOf(q.Publisher) != n.id
}

// ask is FindContext on a light node.
func (n *Node) ask(ctx context.Context, q Query) (Result, error) {
	if q.Verified {
		return Result{}, fmt.Errorf("%w, so it cannot tell which publishers are verified; leave that filter out, or ask a full node", ErrLight)
	}
	cached, err := n.Find(q)
	if err != nil {
		return cached, err
	}
	cached.Complete, cached.Fleeting = false, true
	q, _ = checkQuery(q)   // Find has passed it
	if n.namesPrivate(q) { // asking would give it away
		return n.unasked(q, cached), nil
	}
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, askTime)
	defer cancel()

	found, err := n.askHolders(ctx, q, cached)
	switch {
	case errors.Is(err, errTooMany) || errors.Is(err, dht.ErrNoQueries):
		found, err = n.findByLookup(ctx, q)
	case err == nil && !n.cfg.Client:
		n.lookups.forget(n.replica)
	}
	if errors.Is(err, ErrUnreachable) && !errors.Is(err, context.Canceled) && !n.cfg.Client {
		found, err = n.Find(q) // it may have learned something meanwhile
		found.Complete = false
	}
	found.Fleeting = true
	return found, err
}

func isPrivate(s Skill) bool { return s.Access == skill.Private }

// namesPrivate reports whether a query has the id of a private skill that it may find. A plain word is
// not taken for an id, or a peer could stop every search for it by sharing a skill.
func (n *Node) namesPrivate(q Query) bool {
	isPrivateID := func(id, publisher string) bool {
		found, _ := n.read().Find(Query{ID: id, Publisher: publisher, Private: true}) // a valid query
		return slices.ContainsFunc(slices.Collect(found.All()), isPrivate)
	}
	text := strings.TrimSpace(q.Text)
	return q.Private && (q.ID != "" && isPrivateID(q.ID, q.Publisher) || strings.ContainsAny(text, "./-_") && isPrivateID(text, ""))
}

// unasked finishes an answer from the cache alone. Any peer may share a skill under
// any id, so one that has no rival there must not pass for the only one.
func (n *Node) unasked(q Query, cached Result) Result {
	found := cached.WithSkills(cached.Len(), func(i int) Skill {
		s := cached.At(i)
		s.Publisher.MayHaveRivals = q.Publisher == "" && s.Publisher.PeerID != n.idText
		return s
	})
	found.Complete = q.ID != "" && q.Publisher != "" && found.Len() == 1
	return found
}

// shortfall is why a light node's last answer was incomplete. Status gives it for a minute.
type shortfall struct {
	reason Problem
	until  time.Time
}

func (n *Node) noteOutcome(answers []dht.Answer, err error) {
	note := func(kind problem.Kind, message string) {
		n.shortfall.Store(&shortfall{Problem{Kind: kind, Message: message}, time.Now().Add(time.Minute)})
	}
	switch {
	case errors.Is(err, context.Canceled) || errors.Is(err, dht.ErrNoQueries) || len(n.network.Incomplete()) > 0:
	case err != nil:
		note(problem.NoFullNode, "no full node answered this light node's last query")
	case !slices.ContainsFunc(answers, func(a dht.Answer) bool { return a.Sound && a.Complete }):
		note(problem.NotJoined, "the full nodes that answered the last query were incomplete: they were still indexing, or their status says why")
	default:
		n.shortfall.Store(nil)
	}
}

// errTooMany means that a Config.Client needs more skills than a query brings.
var errTooMany = errors.New("too many skills for one query")

func (n *Node) askHolders(ctx context.Context, q Query, cached Result) (Result, error) {
	from, _ := catalog.PositionOf(q) // Find has passed it
	question, err := n.question(q, from, cached)
	if err != nil {
		return Result{}, err
	}
	// A client has no bound on its memory, and gets a long list faster by type. One hit shows how long it is.
	if n.cfg.Client && q.ID == "" && (q.Limit == 0 || q.Limit > MaxLightPage) {
		first := question
		first.Limit = 1
		answers, err := n.network.Ask(ctx, first)
		if err != nil || totalOf(voters(answers)) > MaxLightPage {
			return Result{}, cmp.Or(err, errTooMany)
		}
	}
	answers, err := n.network.Ask(ctx, question)
	n.noteOutcome(answers, err)
	if err != nil {
		return Result{}, err
	}
	var hits []dht.Hit
	for _, a := range answers {
		hits = append(hits, a.Hits...)
	}
	theirs := combine(q, from, answers, n.matching(q, from, hits))

	// No holder has the node's private skills, or need have its latest. Those of its peers' that they hide go.
	known := n.read()
	mine := q
	mine.Limit, mine.Cursor = question.Limit, from.OwnCursor(q)
	own, err := known.FindWhere(mine, func(publisher string, r *tree.Record) bool {
		return publisher == n.idText || r.Access == skill.Private
	}, nil)
	hidden := func(s Skill) bool {
		r := known.Record(s.Publisher.PeerID, s.ID, q.Private)
		return r != nil && r.Access == skill.Private
	}
	return merge(q, from, theirs, own, hidden), err
}

func (n *Node) question(q Query, from catalog.Position, cached Result) (dht.Question, error) {
	for _, text := range []string{q.ID, q.Tag, from.Public.ID} {
		if len(text) > maxFilterBytes || !utf8.ValidString(text) {
			return dht.Question{}, fmt.Errorf("%w: an id or a tag is UTF-8 text of at most %d KiB", ErrBadQuery, maxFilterBytes>>10)
		}
	}
	question := dht.Question{
		Query: dht.Query{
			Type: q.Type, ID: q.ID, Text: strings.ToValidUTF8(q.Text, string(utf8.RuneError)), Tag: q.Tag, Publisher: idOf(q.Publisher),
			Limit: min(cmp.Or(q.Limit, MaxLightPage), MaxLightPage), Offset: from.Shown - from.Own, AfterID: from.Public.ID, AfterPublisher: idOf(from.Public.Publisher),
			Except: append([]peer.ID{n.id}, n.cfg.block[:min(len(n.cfg.block), dht.MaxListed-1)]...),
		},
		Matches:      func(hits []dht.Hit) bool { return len(n.matching(q, from, hits)) == len(hits) },
		AlsoContacts: n.cfg.Client,
	}
	if len(n.cfg.allow) <= dht.MaxListed {
		question.Only = n.cfg.allow
	}
	for i := range min(cached.Len(), question.Limit) {
		if s := cached.At(i); !isPrivate(s) {
			question.Cached = append(question.Cached, idOf(s.Publisher.PeerID))
		}
	}
	return question, nil
}

// idOf returns "" for what is not a peer id.
func idOf(publisher string) peer.ID {
	id, _ := peer.Decode(publisher)
	return id
}

// matching returns those of some hits that a query selects, by the same code as on a full node. Their scores compare only among themselves.
func (n *Node) matching(q Query, from catalog.Position, hits []dht.Hit) map[catalog.Key]Skill {
	byHead := map[*tree.Head][]*tree.Record{}
	for _, hit := range hits {
		byHead[hit.Head] = append(byHead[hit.Head], hit.Record)
	}
	scratch := catalog.New()
	defer scratch.Close()
	scratch.Self = n.idText
	for head, records := range byHead {
		p := publisherOf(head)
		p.Presence, p.VerifiedOrigin = n.network.Presence(head.Version.Publisher), n.writer.verifiedOrigin(p)
		if head.Stopped {
			p.Presence = Stopped
		}
		scratch.Apply(catalog.Change{Publisher: p, Added: records})
	}
	q.Limit, q.Cursor = 0, catalog.Position{Last: from.Public}.Cursor(q)
	found, _ := scratch.Find(q) // a valid query
	matches := make(map[catalog.Key]Skill, found.Len())
	for s := range found.All() {
		matches[catalog.KeyOf(s)] = s
	}
	return matches
}

// answer is a full node's reply to a light one: from the public view, and by words alone.
func (n *Node) answer(asked dht.Query) (Result, error) {
	q := Query{Type: asked.Type, ID: asked.ID, Text: asked.Text, Tag: asked.Tag, Publisher: asked.Publisher.String(), Limit: asked.Limit}
	q.Cursor = catalog.Position{Shown: asked.Offset, Last: catalog.Key{ID: asked.AfterID, Publisher: asked.AfterPublisher.String()}}.Cursor(q)
	listed := map[string]bool{}
	for _, id := range asked.Only {
		listed[id.String()] = true
	}
	for _, id := range asked.Except {
		if t := n.replica.Tree(id); t != nil && len(t.Pages) > 0 { // a filter makes the catalog count one by one
			listed[id.String()] = false
		}
	}
	if len(listed) == 0 {
		return n.Find(q)
	}
	return n.findWhere(q, func(publisher string, _ *tree.Record) bool {
		wanted, named := listed[publisher]
		return wanted || !named && len(asked.Only) == 0
	}, nil)
}
