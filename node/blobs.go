package node

import (
	"bytes"
	"cmp"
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
	data, err := n.anyBlob(ctx, ref, tree.DescriptorBlob)
	if err != nil {
		return nil, err
	}
	return skill.ParseDescriptor(data)
}

// Native is Descriptor for a skill's native description. It is ErrNoNative for a skill that has none.
func (n *Node) Native(ctx context.Context, ref Ref) (*skill.Native, error) {
	data, err := n.anyBlob(ctx, ref, tree.NativeBlob)
	if err != nil {
		return nil, err
	}
	native, _, err := skill.ParseNative(data)
	return native, err
}

// DescriptorJSON returns, as it was published, the descriptor of a skill that
// Find or Get returned. It is ErrNotFound if the skill has since gone, or changed
// its access or edition, so a caller's check of those holds for the bytes.
func (n *Node) DescriptorJSON(ctx context.Context, s Skill) ([]byte, error) {
	return n.blob(ctx, s, tree.DescriptorBlob)
}

// NativeJSON is DescriptorJSON for a skill's native description.
func (n *Node) NativeJSON(ctx context.Context, s Skill) ([]byte, error) {
	return n.blob(ctx, s, tree.NativeBlob)
}

func (n *Node) anyBlob(ctx context.Context, ref Ref, kind tree.Kind) (data []byte, err error) {
	err = n.try(ctx, ref, func(s Skill) (err error) {
		data, err = n.blob(ctx, s, kind)
		return err
	})
	return data, err
}

func (n *Node) blob(ctx context.Context, s Skill, kind tree.Kind) ([]byte, error) {
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	var failed tree.Hash
	var failure error
	// A light node's cache may have dropped the skill, or have it as it was.
	q := Query{ID: s.ID, Publisher: s.Publisher.PeerID}
	mayAsk := s.Access != skill.Private && s.ID != ""
	for {
		publisher, b, data := n.heldBlob(s, kind)
		switch r := b.Record; {
		case mayAsk && (r == nil || failure != nil):
			mayAsk = false
			if _, err := n.finder.find(ctx, q); err != nil {
				return nil, cmp.Or(failure, err)
			}
			continue
		case r == nil:
			return nil, fmt.Errorf("%w: no skill has the id %q", ErrNotFound, s.ID)
		case data != nil:
			return data, nil
		case kind == tree.NativeBlob && r.Native == nil:
			return nil, fmt.Errorf("%q %w", s.ID, ErrNoNative)
		case b.Size == 0:
			return nil, fmt.Errorf("%w; it is at %q", ErrLink, r.DescriptorURL)
		case r.Access == skill.Private: // asking for it would give its id away
			return nil, fmt.Errorf("%w: no skill has the id %q", ErrNotFound, s.ID)
		case failure != nil && failed == b.Hash:
			return nil, failure
		}
		// If this fails because the skill was edited meanwhile, the next round asks for the new one.
		data, failure = n.network.FetchBlob(ctx, publisher, b)
		if failure == nil {
			return bytes.Clone(data), nil
		}
		failed, failure = b.Hash, fetchFailure(ctx, failure)
		if ctx.Err() != nil {
			return nil, failure
		}
	}
}

// fetchFailure returns the result of a fetch as callers are to see it.
func fetchFailure(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, tree.ErrInvalid):
		return fmt.Errorf("%w: %w", ErrBadDescriptor, err)
	case err != nil && ctx.Err() != nil:
		return errors.Join(err, ctx.Err())
	}
	return err
}

// current returns the skill's present record, if that is still listed alike, and for the node's own skill its blobs.
func (n *Node) current(s Skill) (publisher peer.ID, now tree.Skill) {
	publisher, err := peer.Decode(s.Publisher.PeerID)
	if err != nil {
		return "", now
	}
	if publisher != n.id {
		now.Record = n.read().Record(s.Publisher.PeerID, s.ID, s.Access == skill.Private)
	} else if own := n.own.Get(s.ID); own != nil {
		now = own.Skill
	}
	if r := now.Record; r == nil || r.Access != s.Access || r.Edition != s.Edition {
		return "", tree.Skill{}
	}
	return publisher, now
}

// heldBlob returns a blob of the skill's current record, if it has one, and a copy of its bytes, if they are at hand.
func (n *Node) heldBlob(s Skill, kind tree.Kind) (publisher peer.ID, b tree.Blob, data []byte) {
	publisher, now := n.current(s)
	r, data := now.Record, now.Data(kind)
	if r == nil {
		return "", b, nil
	}
	b = r.Blob(kind)
	switch {
	case publisher == n.id:
	case r.Access == skill.Private:
		data = n.inbox.Blob(publisher, s.ID, kind)
	case b.Size > 0:
		data = n.cache.Get(publisher, b.Hash)
	}
	return publisher, b, bytes.Clone(data)
}

// publicBlobs is the node as peers see it: only what a public head refers to, and
// for the peers that it shares with, the files of its restricted and private skills.
type publicBlobs struct{ *Node }

func (p publicBlobs) Record(publisher peer.ID, id string) *tree.Record {
	return p.read().Record(publisher.String(), id, false)
}

func (p publicBlobs) Has(publisher peer.ID, b tree.Blob) bool {
	p.read() // so that the cache has dropped what the tree no longer lists
	return publisher == p.id || p.cache.Has(publisher, b.Hash)
}

func (p publicBlobs) Load(publisher peer.ID, b tree.Blob) []byte {
	if b.Kind == tree.FileBlob {
		return p.heldFile(publisher, b)
	}
	if publisher != p.id {
		return p.cache.Get(publisher, b.Hash)
	}
	if own := p.own.Get(b.Record.ID); own != nil && own.Record.Access != skill.Private && own.Record.Blob(b.Kind).Hash == b.Hash {
		return own.Data(b.Kind)
	}
	return nil
}

func (p publicBlobs) Save(publisher peer.ID, b tree.Blob, data []byte) bool {
	p.read()                     // so that the cache knows of the tree
	if b.Kind == tree.FileBlob { // what is shared with this node is never stored
		return !p.Record(publisher, b.Record.ID).HasPublicFiles() || !b.Record.HasPublicFiles() || p.cache.Put(publisher, b, data)
	}
	saved := p.cache.Put(publisher, b, data)
	// The skill may have gone or changed while its blob was on the way.
	if current, _ := p.Record(publisher, b.Record.ID).BlobWithHash(b.Hash); !current.Equal(b) {
		p.cache.Delete(publisher, b.Hash)
	}
	return saved
}
