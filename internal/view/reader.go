package view

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// fetchTime ends a search for a descriptor before most clients give up on it.
const fetchTime = 15 * time.Second

// NodeReader reads a node for one caller. It alone decides which skills and descriptors the caller gets.
type NodeReader struct {
	node    *node.Node
	door    door.Door
	grant   node.Grant
	mayCall bool
	self    string // the node's peer id
	token   string // its name
	base    string
	fetches Limit
}

// Limit bounds how much of some work is in progress.
type Limit interface {
	Take(ctx context.Context, n int) (release func(), err error)
}

// NewNodeReader returns the reader of a caller who reaches the node's bridge at the URL base.
// Fetches from peers, and checks of them, count against fetches, unless that is nil.
func NewNodeReader(n *node.Node, grant node.Grant, base string, fetches Limit) *NodeReader {
	return &NodeReader{node: n, door: door.Of(n), grant: grant, mayCall: grant.MayCall(), self: n.PeerID(), base: base, fetches: fetches}
}

// LoggedAs gives the name of the caller's token for the audit log, and returns r.
func (r *NodeReader) LoggedAs(token string) *NodeReader {
	r.token = token
	return r
}

// SeesPrivate reports whether counts of skills, for this caller, include private ones.
func (r *NodeReader) SeesPrivate() bool { return r.grant.Private }

// IsOwner reports whether the caller has the owner token.
func (r *NodeReader) IsOwner() bool { return r.grant.Owner }

// Find implements Reader.
func (r *NodeReader) Find(ctx context.Context, q listing.Query) (listing.Result, error) {
	q.Private = r.grant.Private
	found, err := r.node.FindContext(ctx, q)
	return found.WithSkills(found.Len(), func(i int) listing.Skill { return r.WithURL(found.At(i)) }), err
}

// Watch is node.Watch. The skills in its events have yet to pass through WithURL.
func (r *NodeReader) Watch(ctx context.Context, q listing.Query) (<-chan listing.Event, error) {
	q.Private = r.grant.Private
	return r.node.Watch(ctx, q)
}

// WithURL points a skill that has no DescriptorURL at the caller's bridge.
func (r *NodeReader) WithURL(s listing.Skill) listing.Skill {
	if s.DescriptorURL == "" {
		s.DescriptorURL = r.descriptorURL(s)
	}
	return s
}

func (r *NodeReader) descriptorURL(s listing.Skill) string {
	if s.Publisher.PeerID == r.self {
		return r.base + node.DescriptorPath(s.ID)
	}
	return r.base + "/peers/" + s.Publisher.PeerID + node.DescriptorPath(s.ID)
}

// Get returns one publisher's skill.
func (r *NodeReader) Get(ctx context.Context, publisher, id string) (listing.Skill, error) {
	if id == "" || publisher == "" { // either would select every one
		return listing.Skill{}, r.conceal(node.ErrNotFound)
	}
	found, err := r.list(ctx, listing.Query{ID: id, Publisher: publisher, Private: r.grant.Private})
	switch {
	case err != nil:
		return listing.Skill{}, r.conceal(err)
	case found.Len() > 0:
		return r.WithURL(found.At(0)), nil
	case !found.Complete:
		return listing.Skill{}, ErrIncomplete
	}
	return listing.Skill{}, r.conceal(node.ErrNotFound)
}

// list counts against the limit on fetches only if it must ask.
func (r *NodeReader) list(ctx context.Context, q listing.Query) (listing.Result, error) {
	limited, done := door.OnWait(ctx, func() (func(), error) { return r.startFetch(ctx) })
	defer done()
	return r.door.List(limited, q)
}

// Descriptor implements Reader. It asks peers for a descriptor that the node does not hold.
func (r *NodeReader) Descriptor(ctx context.Context, s listing.Skill) ([]byte, error) {
	data, err := r.read(ctx, s, r.door.HeldDescriptor, r.node.DescriptorJSON)
	return r.withEndpoint(s, data), err
}

// Native implements Reader, under the rules of Descriptor.
func (r *NodeReader) Native(ctx context.Context, s listing.Skill) ([]byte, error) {
	return r.read(ctx, s, r.door.HeldNative, r.node.NativeJSON)
}

// read counts against the limit on fetches only if it must fetch.
func (r *NodeReader) read(
	ctx context.Context, s listing.Skill, held func(listing.Skill) []byte, fetch func(context.Context, listing.Skill) ([]byte, error),
) ([]byte, error) {
	if err := r.mayRead(s); err != nil {
		return nil, err
	}
	if data := held(s); data != nil {
		return data, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTime)
	defer cancel()
	release, err := r.startFetch(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	fetched, err := fetch(ctx, s)
	return fetched, r.conceal(err)
}

// Check implements Reader. A peer that only shares private skills is, to others, one that never existed.
func (r *NodeReader) Check(ctx context.Context, peerID string) (listing.Presence, error) {
	release, err := r.startFetch(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	presence, err := r.node.Check(ctx, peerID, r.grant.Private)
	if errors.Is(err, node.ErrNotFound) {
		return "", Errorf(http.StatusNotFound, "there is no such publisher; GET /network lists them")
	}
	return presence, err
}

func (r *NodeReader) startFetch(ctx context.Context) (release func(), err error) {
	if r.fetches == nil {
		return func() {}, nil
	}
	return r.fetches.Take(ctx, 1)
}

// FetchSigned gives the descriptors of an answer's skills in edition 1.0 a last chance to arrive for HeldDescriptor.
func (r *NodeReader) FetchSigned(ctx context.Context, found listing.Result) {
	r.door.FetchSigned(ctx, found, r.Descriptor)
}

// HeldDescriptor is Descriptor without the network. It returns nil, nil for one that the node does not hold.
func (r *NodeReader) HeldDescriptor(s listing.Skill) ([]byte, error) {
	if err := r.mayRead(s); err != nil {
		return nil, err
	}
	return r.withEndpoint(s, r.door.HeldDescriptor(s)), nil
}

// mayRead says why the caller gets nothing of a skill but its entry.
// The node answers only if s has the skill's present access and edition, so checking s is enough.
func (r *NodeReader) mayRead(s listing.Skill) error {
	strict := s.Edition == skill.SignedEdition || r.door.Edition() == skill.SignedEdition
	switch {
	case s.Access == skill.Private && !r.grant.Private:
		return r.conceal(node.ErrNotFound)
	case s.Access == skill.Restricted && strict && r.anonymous():
		return ErrNeedsToken
	case s.Link: // a redirect would let any publisher send our clients, and their X-API-Key, wherever it likes
		return Errorf(http.StatusNotFound, "the network does not carry this descriptor; it is at %s", s.DescriptorURL)
	}
	return nil
}

func (r *NodeReader) anonymous() bool { return r.grant == node.Grant{} }

// conceal gives a private skill and one that never existed the same answer, to the byte.
func (r *NodeReader) conceal(err error) error {
	switch {
	case !errors.Is(err, node.ErrNotFound) && !errors.Is(err, node.ErrBadQuery): // the latter is a malformed peer id
		return err
	case r.anonymous() && r.door.Edition() == skill.SignedEdition:
		return ErrConcealed
	}
	return Errorf(http.StatusNotFound, "there is no such skill; GET /skills lists them")
}
