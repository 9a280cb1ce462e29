package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// Descriptor returns a skill's descriptor, from the network if the node does not hold it.
// It chooses as Pick does, and moves on to the next publisher if it cannot get one's descriptor.
func (n *Node) Descriptor(ctx context.Context, ref Ref) (*skill.Descriptor, error) {
	var data []byte
	err := n.try(ctx, ref, func(s Skill) (err error) {
		data, err = n.DescriptorJSON(ctx, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	return skill.ParseDescriptor(data)
}

// DescriptorJSON returns, as it was published, the descriptor of a skill that
// Find or Get returned. It is ErrNotFound if the skill has since gone, or changed
// its access or edition, so a caller's check of those holds for the bytes.
func (n *Node) DescriptorJSON(ctx context.Context, s Skill) ([]byte, error) {
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	var failed *tree.Record
	var failure error
	for {
		publisher, r, data := n.held(s)
		switch {
		case r == nil:
			return nil, fmt.Errorf("%w: no skill has the id %q", ErrNotFound, s.ID)
		case data != nil:
			return data, nil
		case !r.HasDescriptor():
			return nil, fmt.Errorf("%w; it is at %q", ErrLink, r.DescriptorURL)
		case r.Access == skill.Private: // asking for it would give its id away
			return nil, fmt.Errorf("%w: no skill has the id %q", ErrNotFound, s.ID)
		case failed != nil && failed.Descriptor == r.Descriptor:
			return nil, failure
		}
		// If this fails because the skill was edited meanwhile, the next round asks for the new one.
		data, failure = n.network.FetchDescriptor(ctx, publisher, r)
		if failure == nil {
			return bytes.Clone(data), nil
		}
		failed = r
		if errors.Is(failure, tree.ErrInvalid) {
			failure = fmt.Errorf("%w: %w", ErrBadDescriptor, failure)
		} else if ctx.Err() != nil {
			return nil, errors.Join(failure, ctx.Err())
		}
	}
}

// HeldDescriptorJSON is DescriptorJSON without the network. It returns nil for one that the node does not hold.
func (n *Node) HeldDescriptorJSON(s Skill) []byte {
	_, _, data := n.held(s)
	return data
}

// held returns the skill's current record, if it is still listed alike, and a copy of its descriptor, if that is at hand.
func (n *Node) held(s Skill) (publisher peer.ID, r *tree.Record, data []byte) {
	publisher, err := peer.Decode(s.Publisher.PeerID)
	if err != nil {
		return "", nil, nil
	}
	if publisher != n.id {
		r = n.read().Record(s.Publisher.PeerID, s.ID, s.Access == skill.Private)
	} else if own := n.own.Get(s.ID); own != nil {
		r, data = own.Record, own.Descriptor
	}
	if r == nil || r.Access != s.Access || r.Edition != s.Edition {
		return "", nil, nil
	}
	switch {
	case publisher == n.id:
	case r.Access == skill.Private:
		data = n.inbox.Descriptor(publisher, s.ID)
	case r.HasDescriptor():
		data = n.cache.Get(publisher, r.Descriptor)
	}
	return publisher, r, bytes.Clone(data)
}

// publicDescriptors is the node as peers see it: only what a public head refers to.
type publicDescriptors struct{ *Node }

func (d publicDescriptors) Record(publisher peer.ID, id string) *tree.Record {
	return d.read().Record(publisher.String(), id, false)
}

func (d publicDescriptors) Has(publisher peer.ID, r *tree.Record) bool {
	d.read() // so that the cache has dropped what the tree no longer lists
	return publisher == d.id || d.cache.Has(publisher, r.Descriptor)
}

func (d publicDescriptors) Load(publisher peer.ID, r *tree.Record) []byte {
	if publisher != d.id {
		return d.cache.Get(publisher, r.Descriptor)
	}
	if own := d.own.Get(r.ID); own != nil && own.Record.Access != skill.Private && own.Record.Descriptor == r.Descriptor {
		return own.Descriptor
	}
	return nil
}

func (d publicDescriptors) Save(publisher peer.ID, r *tree.Record, data []byte) bool {
	d.read() // so that the cache knows of the tree
	saved := d.cache.Put(publisher, r.Descriptor, data)
	// The skill may have gone or changed while its descriptor was on the way.
	if current := d.Record(publisher, r.ID); current == nil || !current.Equal(r) {
		d.cache.Delete(publisher, r.Descriptor)
	}
	return saved
}
