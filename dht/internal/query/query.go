// Package query puts a light node's questions to the full nodes nearest a key, and answers them there.
// The asker believes only the hits that a publisher's signed head and its pages bear out.
package query

import (
	"fmt"
	"math"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

const (
	// MaxHits is the most skills that one query brings.
	MaxHits = 1000
	// MaxListed is the most publishers that a query may name in each of its lists.
	MaxListed = 10_000

	// A query with a longer list than maxListedInRequest may not fit in its request, and follows in a frame of up to maxQuerySize.
	maxListedInRequest = 512
	maxQuerySize       = 1 << 20

	// maxSearches leaves a node's other cores to its own callers.
	maxSearches = 2
	// queryCost limits a peer to 16 queries a second, after a burst of 512.
	queryCost = 1 << 20
)

// Query is what a light node asks a full one. Its text is valid UTF-8.
type Query struct {
	Type          skill.Type
	ID, Text, Tag string
	Publisher     peer.ID
	Member        string // a name in a team, in place of Publisher
	// Only, if not empty, has the only publishers wanted, and Except has some that are not.
	Only, Except []peer.ID
	Limit        int // from 1 to MaxHits

	// A page starts after so many hits if there is text, and otherwise after this skill.
	Offset         int
	AfterID        string
	AfterPublisher peer.ID
}

// wanted returns the only publishers whose skills may match, or none if any may.
func (q Query) wanted() []peer.ID {
	if q.Publisher != "" {
		return []peer.ID{q.Publisher}
	}
	return q.Only
}

func (q Query) encode() *wire.Query {
	return &wire.Query{
		Type: q.Type, ID: q.ID, Text: q.Text, Tag: q.Tag, Member: q.Member,
		Publisher: wire.ID(q.Publisher), Only: wire.IDs(q.Only), Except: wire.IDs(q.Except),
		Limit: q.Limit, Offset: q.Offset, AfterID: q.AfterID, AfterPublisher: wire.ID(q.AfterPublisher),
	}
}

// frames returns the request that opens the query's stream, and the frame to follow it, or nil.
func (q Query) frames() (req wire.Request, rest []byte) {
	if max(len(q.Only), len(q.Except)) > maxListedInRequest {
		return wire.Request{Op: wire.OpQuery}, codec.Marshal(q.encode())
	}
	return wire.Request{Op: wire.OpQuery, Query: q.encode()}, nil
}

func sendRest(s *wire.Stream, rest []byte) error {
	if rest == nil {
		return nil
	}
	if err := s.WriteFrame(rest); err != nil {
		return err
	}
	return s.Flush()
}

// receiveQuery returns the query of a request, or if that is nil the one that follows it, once the peer has paid for it.
func receiveQuery(s *wire.Stream, w *wire.Query) (Query, error) {
	if w == nil {
		w = new(wire.Query)
		if err := s.ReceiveUpTo(maxQuerySize, w); err != nil {
			return Query{}, err
		}
	}
	if w.Limit < 1 || w.Limit > MaxHits || w.Offset < 0 || max(len(w.Only), len(w.Except)) > MaxListed {
		return Query{}, fmt.Errorf("%w: a query is past its limits", wire.ErrMisbehaved)
	}
	return decode(w), s.Charge(queryCost + min(w.Offset, tree.MaxSkills)*wire.FrameCost)
}

func decode(w *wire.Query) Query {
	ids := func(ids []wire.ID) []peer.ID {
		return xslices.Map(ids, func(id wire.ID) peer.ID { return peer.ID(id) })
	}
	return Query{
		Type: w.Type, ID: w.ID, Text: w.Text, Tag: w.Tag, Member: w.Member,
		Publisher: peer.ID(w.Publisher), Only: ids(w.Only), Except: ids(w.Except),
		Limit: w.Limit, Offset: w.Offset, AfterID: w.AfterID, AfterPublisher: peer.ID(w.AfterPublisher),
	}
}

// queryReply comes before the hits, each of which is a frame.
type queryReply struct {
	Hits       int  `cbor:"1,keyasint,omitempty"`
	Total      int  `cbor:"2,keyasint,omitempty"`
	More       bool `cbor:"3,keyasint,omitempty"`
	Incomplete bool `cbor:"4,keyasint,omitempty"`
	Partial    bool `cbor:"5,keyasint,omitempty"` // its lists keep out a publisher that was asked for
}

// wireHit says where a skill is.
type wireHit struct {
	Head  wire.Version `cbor:"1,keyasint"`
	Page  tree.Hash    `cbor:"2,keyasint"`
	ID    string       `cbor:"3,keyasint"`
	Score float32      `cbor:"4,keyasint,omitempty"`
}

// skillKey names one publisher's skill.
type skillKey struct {
	publisher peer.ID
	id        string
}

func (h wireHit) key() skillKey { return skillKey{publisher: peer.ID(h.Head.Publisher), id: h.ID} }

// Answerer serves the queries of light nodes.
type Answerer struct {
	replica  *replica.Replica
	search   func(Query) (listing.Result, error)
	searches *semaphore.Weighted
	// turns makes a peer's queries take turns, so that one with many waits behind its own.
	turns *wire.Turns[peer.ID]
}

// NewAnswerer returns an answerer that finds skills with search, and their places in the replica.
func NewAnswerer(r *replica.Replica, search func(Query) (listing.Result, error)) *Answerer {
	return &Answerer{replica: r, search: search, searches: semaphore.NewWeighted(maxSearches), turns: wire.NewTurns[peer.ID](1)}
}

// Serve answers one query.
func (a *Answerer) Serve(s *wire.Stream, w *wire.Query) error {
	release, err := a.turns.Take(s.Context(), s.Peer)
	if err != nil {
		return err
	}
	reply, hits, err := a.answer(s, w)
	release()
	if err != nil {
		return err
	}
	return sendAll(s, reply, hits)
}

// answer searches, and says where each hit is.
// It leaves out a skill that is in no tree, so it cannot name a private one.
func (a *Answerer) answer(s *wire.Stream, w *wire.Query) (reply queryReply, hits []wireHit, err error) {
	q, err := receiveQuery(s, w)
	if err != nil {
		return reply, nil, err
	}
	if err := a.searches.Acquire(s.Context(), 1); err != nil {
		return reply, nil, err
	}
	defer a.searches.Release(1)
	found, err := a.search(q)
	if err != nil {
		return reply, nil, err
	}
	hits = a.place(found)
	complete := found.Complete && len(hits) == found.Len()
	reply = queryReply{
		Hits: len(hits), Total: found.Total, More: found.NextCursor != "",
		Incomplete: !complete, Partial: a.replica.KeepsOut(q.wanted(), q.Except),
	}
	return reply, hits, nil
}

// place says where each skill is, and leaves out those that are in no tree.
func (a *Answerer) place(found listing.Result) []wireHit {
	hits := make([]wireHit, found.Len())
	byPublisher := map[string]map[string]*wireHit{}
	for i := range hits {
		s := found.At(i)
		hits[i] = wireHit{ID: s.ID, Score: s.Score}
		if byPublisher[s.Publisher.PeerID] == nil {
			byPublisher[s.Publisher.PeerID] = map[string]*wireHit{}
		}
		byPublisher[s.Publisher.PeerID][s.ID] = &hits[i]
	}
	for text, byID := range byPublisher {
		publisher, _ := peer.Decode(text) // it was encoded from one
		locate(a.replica.Tree(publisher), byID)
	}
	return slices.DeleteFunc(hits, func(hit wireHit) bool { return hit.Head.Publisher == "" })
}

// locate fills in the head and page of those hits that are in a tree, which may be nil.
func locate(t *tree.Tree, byID map[string]*wireHit) {
	if t == nil {
		return
	}
	left := len(byID)
	for hash, page := range t.Pages {
		for _, r := range page.Records {
			if hit := byID[r.ID]; hit != nil {
				hit.Head = wire.VersionOf(t.Head.Version)
				hit.Page = hash
				left--
			}
		}
		if left == 0 {
			return
		}
	}
}

func sendAll(s *wire.Stream, reply queryReply, hits []wireHit) error {
	if err := s.WriteFrame(codec.Marshal(reply)); err != nil {
		return err
	}
	for _, hit := range hits {
		if err := s.WriteFrame(codec.Marshal(hit)); err != nil {
			return err
		}
	}
	return s.Flush()
}

// receiveHits reads the hits that a reply announces.
func receiveHits(s *wire.Stream, reply queryReply, limit int) ([]wireHit, error) {
	if reply.Hits < 0 || reply.Hits > limit || reply.Total < reply.Hits || reply.Total > math.MaxInt32 {
		return nil, fmt.Errorf("%w: %d hits of %d, for a limit of %d", wire.ErrMisbehaved, reply.Hits, reply.Total, limit)
	}
	hits, seen := make([]wireHit, reply.Hits), map[skillKey]bool{}
	for i := range hits {
		hit := &hits[i]
		if err := s.Receive(hit); err != nil {
			return nil, err
		}
		inRange := hit.Score >= 0 && hit.Score <= 1
		if !inRange || hit.Head.Publisher == "" || skill.ValidateID(hit.ID) != nil || seen[hit.key()] {
			return nil, fmt.Errorf("%w: a hit is malformed or repeated", wire.ErrMisbehaved)
		}
		seen[hit.key()] = true
	}
	return hits, nil
}
