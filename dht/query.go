package dht

import (
	"context"
	"fmt"
	"math"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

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
	MaxListed = 512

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
	// Only, if not empty, has the only publishers wanted, and Except has some that are not.
	Only, Except []peer.ID
	Limit        int // from 1 to MaxHits

	// A page starts after so many hits if there is text, and otherwise after this skill.
	Offset         int
	AfterID        string
	AfterPublisher peer.ID
}

type wireQuery struct {
	Type           skill.Type `cbor:"1,keyasint,omitempty"`
	ID             string     `cbor:"2,keyasint,omitempty"`
	Text           string     `cbor:"3,keyasint,omitempty"`
	Tag            string     `cbor:"4,keyasint,omitempty"`
	Publisher      wireID     `cbor:"5,keyasint,omitzero"`
	Only           []wireID   `cbor:"6,keyasint,omitempty"`
	Except         []wireID   `cbor:"7,keyasint,omitempty"`
	Limit          int        `cbor:"8,keyasint"`
	Offset         int        `cbor:"9,keyasint,omitempty"`
	AfterID        string     `cbor:"10,keyasint,omitempty"`
	AfterPublisher wireID     `cbor:"11,keyasint,omitzero"`
}

func (q Query) toWire() *wireQuery {
	return &wireQuery{q.Type, q.ID, q.Text, q.Tag, wireID(q.Publisher), wireIDs(q.Only), wireIDs(q.Except), q.Limit, q.Offset, q.AfterID, wireID(q.AfterPublisher)}
}

func (w *wireQuery) local() Query {
	ids := func(ids []wireID) []peer.ID { return mapped(ids, func(id wireID) peer.ID { return peer.ID(id) }) }
	return Query{w.Type, w.ID, w.Text, w.Tag, peer.ID(w.Publisher), ids(w.Only), ids(w.Except), w.Limit, w.Offset, w.AfterID, peer.ID(w.AfterPublisher)}
}

// queryReply comes before the hits, each of which is a frame.
type queryReply struct {
	Hits       int  `cbor:"1,keyasint,omitempty"`
	Total      int  `cbor:"2,keyasint,omitempty"`
	More       bool `cbor:"3,keyasint,omitempty"`
	Incomplete bool `cbor:"4,keyasint,omitempty"`
	Partial    bool `cbor:"5,keyasint,omitempty"` // as in a comparison
}

// wireHit says where a skill is.
type wireHit struct {
	Head  version   `cbor:"1,keyasint"`
	Page  tree.Hash `cbor:"2,keyasint"`
	ID    string    `cbor:"3,keyasint"`
	Score float32   `cbor:"4,keyasint,omitempty"`
}

// skillKey names one publisher's skill.
type skillKey struct {
	publisher peer.ID
	id        string
}

func (h wireHit) key() skillKey { return skillKey{peer.ID(h.Head.Publisher), h.ID} }

// answerer serves the queries of light nodes.
type answerer struct {
	replica  *replica.Replica
	search   func(Query) (listing.Result, error)
	searches *semaphore.Weighted
}

func (a *answerer) serve(s *stream, w *wireQuery, turn *semaphore.Weighted) error {
	if w == nil || w.Limit < 1 || w.Limit > MaxHits || w.Offset < 0 || max(len(w.Only), len(w.Except)) > MaxListed {
		return fmt.Errorf("%w: a query is past its limits", errMisbehaved)
	}
	if err := s.charge(queryCost + min(w.Offset, tree.MaxSkills)*frameCost); err != nil {
		return err
	}
	if err := turn.Acquire(s.ctx, 1); err != nil {
		return err
	}
	reply, hits, err := a.answer(s.ctx, w.local())
	turn.Release(1)
	if err != nil {
		return err
	}
	return sendAll(s, reply, hits)
}

// answer leaves out a skill that is in no tree, whatever the search says, so it cannot name a private one.
func (a *answerer) answer(ctx context.Context, q Query) (reply queryReply, hits []wireHit, err error) {
	if err := a.searches.Acquire(ctx, 1); err != nil {
		return reply, nil, err
	}
	defer a.searches.Release(1)
	found, err := a.search(q)
	if err != nil {
		return reply, nil, err
	}
	keys, wanted := make([]skillKey, found.Len()), map[peer.ID]map[string]*wireHit{}
	for i := range keys {
		s := found.At(i)
		publisher, _ := peer.Decode(s.Publisher.PeerID) // it was encoded from one
		if wanted[publisher] == nil {
			wanted[publisher] = map[string]*wireHit{}
		}
		keys[i], wanted[publisher][s.ID] = skillKey{publisher, s.ID}, &wireHit{ID: s.ID, Score: s.Score}
	}
	for publisher, byID := range wanted {
		locate(a.replica.Tree(publisher), byID)
	}
	for _, key := range keys {
		if hit := wanted[key.publisher][key.id]; hit.Head.Publisher != "" {
			hits = append(hits, *hit)
		}
	}
	complete := found.Complete && len(hits) == len(keys)
	return queryReply{Hits: len(hits), Total: found.Total, More: found.NextCursor != "", Incomplete: !complete, Partial: a.replica.Partial()}, hits, nil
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
				hit.Head, hit.Page, left = toWire(t.Head.Version), hash, left-1
			}
		}
		if left == 0 {
			return
		}
	}
}

func sendAll(s *stream, reply queryReply, hits []wireHit) error {
	if err := s.writeFrame(codec.Marshal(reply)); err != nil {
		return err
	}
	for _, hit := range hits {
		if err := s.writeFrame(codec.Marshal(hit)); err != nil {
			return err
		}
	}
	return s.flush()
}

// receiveAll reads what sendAll wrote.
func receiveAll(s *stream, limit int) (reply queryReply, hits []wireHit, err error) {
	if err := s.receive(&reply); err != nil {
		return reply, nil, err
	}
	if reply.Hits < 0 || reply.Hits > limit || reply.Total < reply.Hits || reply.Total > math.MaxInt32 {
		return reply, nil, fmt.Errorf("%w: %d hits of %d, for a limit of %d", errMisbehaved, reply.Hits, reply.Total, limit)
	}
	hits, seen := make([]wireHit, reply.Hits), map[skillKey]bool{}
	for i := range hits {
		hit := &hits[i]
		if err := s.receive(hit); err != nil {
			return reply, nil, err
		}
		if inRange := hit.Score >= 0 && hit.Score <= 1; !inRange || hit.Head.Publisher == "" || skill.ValidateID(hit.ID) != nil || seen[hit.key()] {
			return reply, nil, fmt.Errorf("%w: a hit is malformed or repeated", errMisbehaved)
		}
		seen[hit.key()] = true
	}
	return reply, hits, nil
}
