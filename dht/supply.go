package dht

import (
	"context"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

const (
	// maxHops bounds how far a request is passed back along the way a head came.
	maxHops = 4
	// forwardCost limits a peer to about 250 passed-on requests a second.
	forwardCost = 64 << 10
	// maxLargeWrites bounds the bytes of large descriptors that wait for peers to read them.
	maxLargeWrites = 64 << 20
)

func (n *Network) serveDescriptors(ctx context.Context, s *stream, publisher wireID, hops int) error {
	for {
		var refs []descriptorRef
		if err := s.receive(&refs); err != nil {
			return err
		}
		for _, ref := range refs {
			if err := n.serveDescriptor(ctx, s, peer.ID(publisher), ref, min(hops, maxHops)); err != nil {
				return err
			}
		}
		if err := s.flush(); err != nil {
			return err
		}
	}
}

// serveDescriptor sends only one that a public head refers to.
func (n *Network) serveDescriptor(ctx context.Context, s *stream, publisher peer.ID, ref descriptorRef, hops int) error {
	r := n.cfg.Descriptors.Record(publisher, ref.ID)
	if r == nil || !r.HasDescriptor() || r.Descriptor != ref.Hash {
		return s.writeFrame(nil)
	}
	if size := int64(r.DescriptorSize); size > maxMessageSize {
		if err := n.largeWrites.Acquire(ctx, size); err != nil {
			return err
		}
		defer n.largeWrites.Release(size)
	}
	return s.writeFrame(n.supply(ctx, s, publisher, r, hops))
}

// supply finds a descriptor for a peer, or returns nil.
func (n *Network) supply(ctx context.Context, s *stream, publisher peer.ID, r *tree.Record, hops int) []byte {
	if data := n.cfg.Descriptors.Load(publisher, r); data != nil || hops <= 0 {
		return data
	}
	// Heads travel over open connections, so the way back leads through any NAT.
	next := n.replica.Via(publisher)
	if n.connected(publisher) {
		next = publisher
	}
	if next == s.peer || !n.connected(next) || s.budget.WaitN(ctx, forwardCost) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, descriptorTimeout)
	defer cancel()
	data, _ := n.fetchOne(ctx, next, publisher, r, hops-1) // to the asker, a failure is one more peer without it
	return data
}
