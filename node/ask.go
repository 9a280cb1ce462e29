package node

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

const (
	// MaxLightPage is the most skills that a light node answers one query with.
	MaxLightPage = dht.MaxHits
	// maxListPages ends a list that holders say is longer than a full node would keep.
	maxListPages = DefaultCacheSkills / MaxLightPage
	// maxFilterBytes keeps a query within a frame.
	maxFilterBytes = 4 << 10

	// askTime ends a query that full nodes answer too slowly.
	askTime = time.Minute
	// shortfallLife is how long Status gives the reason why an answer was incomplete.
	shortfallLife = time.Minute
)

// askPages follows the cursors of a query, until it has the skills that were asked for or that many pages.
func (f *askingFinder) askPages(ctx context.Context, q Query, maxPages int) (Result, error) {
	ctx, cancel := f.node.whileOpen(ctx)
	defer cancel()
	wanted := cmp.Or(q.Limit, math.MaxInt)
	var skills []Skill
	found := Result{Complete: true}
	next := q
	for range maxPages {
		next.Limit = min(wanted-len(skills), MaxLightPage)
		page, err := f.askPage(ctx, next)
		if err != nil {
			return Result{}, err
		}
		skills = slices.AppendSeq(skills, page.All())
		found = Result{Total: page.Total, NextCursor: page.NextCursor, Complete: found.Complete && page.Complete}
		next.Cursor = page.NextCursor
		if next.Cursor == "" || len(skills) == wanted {
			break
		}
	}
	switch {
	case found.NextCursor == "" && q.Cursor == "":
		found.Total = len(skills)
	case found.NextCursor != "" && wanted > maxPages*MaxLightPage: // a caller who wanted more may not look for a cursor
		found.Complete = false
	}
	return found.WithSkills(len(skills), func(i int) Skill { return skills[i] }), nil
}

// askPage puts one query to the holders. Its limit is at most MaxLightPage.
func (f *askingFinder) askPage(ctx context.Context, q Query) (Result, error) {
	from, err := catalog.PositionOf(q)
	if err != nil {
		return Result{}, err
	}
	question, err := f.question(q, from)
	if err != nil {
		return Result{}, err
	}
	answers, err := f.askHolders(ctx, question)
	if err != nil {
		return Result{}, err
	}
	theirs := countVotes(q, from, answers, f.skillOf)

	// No holder has the node's private skills, or need have its latest. Those of its peers' that they hide go.
	known := f.node.read()
	mine := q
	mine.Cursor = from.OwnCursor(q)
	own, err := known.FindWhere(mine, func(publisher string, r *tree.Record) bool {
		return publisher == f.node.idText || r.Access == skill.Private
	}, nil)
	unwanted := unwantedAmong(answers)
	hidden := func(s Skill) bool {
		r := known.Record(s.Publisher.PeerID, s.ID, q.Private)
		return r != nil && r.Access == skill.Private || unwanted[s.Publisher.PeerID]
	}
	return merge(q, from, theirs, own, hidden), err
}

// unwantedAmong returns the publishers that holders named, but that are no members, or that a list keeps out by name.
func unwantedAmong(answers []dht.Answer) map[string]bool {
	unwanted := map[string]bool{}
	for _, a := range answers {
		for _, hit := range a.Hits {
			if !hit.Wanted {
				unwanted[hit.Publisher] = true
			}
		}
	}
	return unwanted
}

func (f *askingFinder) question(q Query, from catalog.Position) (dht.Question, error) {
	n := f.node
	cached, err := n.read().Find(q)
	if err != nil {
		return dht.Question{}, err
	}
	for _, text := range []string{q.ID, q.Tag, from.Public.ID} {
		if len(text) > maxFilterBytes || !utf8.ValidString(text) {
			return dht.Question{}, fmt.Errorf("%w: an id or a tag is UTF-8 text of at most %d KiB", ErrBadQuery, maxFilterBytes>>10)
		}
	}
	question := dht.Question{
		Query: dht.Query{
			Type: q.Type, ID: q.ID, Tag: q.Tag, Publisher: idOf(q.Publisher),
			Text: strings.ToValidUTF8(q.Text, "?"), // one byte, so that the text stays within its limit
			Only: n.cfg.allow.onlyIDs(), Except: append([]peer.ID{n.id}, n.cfg.block.ids...),
			Limit: q.Limit, Offset: from.Shown - from.Own, AfterID: from.Public.ID, AfterPublisher: idOf(from.Public.Publisher),
		},
		Matches: func(hits []dht.Hit) bool {
			return !slices.ContainsFunc(hits, func(hit dht.Hit) bool { return !passesFilters(q, from, hit) })
		},
		AlsoContacts: f.askAllPeers,
	}
	if question.Publisher == "" {
		question.Member = q.Publisher
	}
	for s := range cached.All() {
		if !isPrivate(s) {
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

// askHolders notes for Status how the network did, unless the caller gave up first.
func (f *askingFinder) askHolders(ctx context.Context, question dht.Question) ([]dht.Answer, error) {
	if err := door.BeforeWait(ctx); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	answers, err := f.node.network.Ask(limited, question)
	alone := len(f.node.network.Incomplete()) > 0 // which Status says for as long as it lasts
	if ctx.Err() == nil && !alone {
		f.shortfall.Store(shortfallOf(answers))
	}
	return answers, err
}

// shortfall is why a light node's last answer was incomplete.
type shortfall struct {
	reason Problem
	until  time.Time
}

// shortfallOf returns nil for answers that are complete.
func shortfallOf(answers []dht.Answer) *shortfall {
	var reason Problem
	switch {
	case len(answers) == 0:
		reason = problem.New(problem.NoFullNode, "", "no full node answered this light node's last query")
	case !coverNetwork(answers):
		reason = problem.New(problem.NotJoined, "", "the full nodes that answered the last query may lack skills: "+
			"they have lists of publishers, were still indexing, or their status says why")
	default:
		return nil
	}
	return &shortfall{reason: reason, until: time.Now().Add(shortfallLife)}
}

// skillOf shows a hit as the catalog would.
func (f *askingFinder) skillOf(hit dht.Hit) Skill {
	p := publisherOf(hit.Publisher, hit.Member, hit.Head)
	p.VerifiedOrigin = f.node.writer.verifiedOrigin(p)
	p.Presence = f.node.network.Presence(hit.Head.Version.Publisher)
	if hit.Head.Stopped {
		p.Presence = Stopped
	}
	s := f.node.writer.catalog.SkillOf(hit.Record, p)
	s.Score = hit.Score
	return s
}
