package dht

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

// fetch gets the peer's heads of some publishers, and the pages of those that we lack.
func (n *Network) fetch(ctx context.Context, from peer.ID, publishers []peer.ID) error {
	req := request{Op: opFetch, Publishers: mapped(publishers, func(id peer.ID) wireID { return wireID(id) })}
	return n.exchange(ctx, from, req, func(s *stream) error {
		heads := make([]*tree.Head, len(publishers))
		for i, publisher := range publishers {
			var err error
			if heads[i], err = readHead(s, publisher); err != nil {
				return err
			}
		}
		return n.fetchPages(s, heads)
	})
}

// readHead returns nil if the peer has no head of that publisher that we can use.
func readHead(s *stream, publisher peer.ID) (*tree.Head, error) {
	frame, err := s.readFrame(tree.MaxHeadSize)
	if err != nil || len(frame) == 0 {
		return nil, err
	}
	head, err := tree.DecodeHead(frame)
	if errors.Is(err, tree.ErrInvalid) { // signed, so perhaps of a later format
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMisbehaved, err)
	}
	if head.Version.Publisher != publisher {
		return nil, fmt.Errorf("%w: sent another publisher's head", errMisbehaved)
	}
	return head, nil
}

// fetchPages offers the heads to the replica, and asks for the pages that it
// misses, until each head is settled or has had all its pages asked for once.
func (n *Network) fetchPages(s *stream, heads []*tree.Head) error {
	asked := map[pageRef]bool{}
	for {
		var batch []pageRef
		for i, head := range heads {
			if head == nil || len(batch) == pagesPerRequest {
				continue
			}
			missing, err := n.replica.Offer(head, s.peer)
			if err != nil {
				n.log.Debug("head refused", "publisher", head.Version.Publisher, "peer", s.peer, "error", err)
			}
			refs := mapped(missing, func(hash tree.Hash) pageRef { return pageRef{Head: i, Hash: hash} })
			if refs = slices.DeleteFunc(refs, func(ref pageRef) bool { return asked[ref] }); len(refs) == 0 {
				heads[i] = nil
			}
			// In random order, so that two fetches of one large tree share the work.
			rand.Shuffle(len(refs), func(a, b int) { refs[a], refs[b] = refs[b], refs[a] })
			batch = append(batch, refs[:min(len(refs), pagesPerRequest-len(batch))]...)
		}
		if len(batch) == 0 {
			return nil
		}
		if err := s.send(batch); err != nil {
			return err
		}
		for _, ref := range batch {
			asked[ref] = true
			if err := n.readPage(s, heads[ref.Head], ref.Hash); err != nil {
				return err
			}
		}
	}
}

func (n *Network) readPage(s *stream, head *tree.Head, hash tree.Hash) error {
	frame, err := s.readFrame(tree.MaxPageSize)
	if err != nil || len(frame) == 0 { // the head may have expired there
		return err
	}
	if tree.Sum(frame) != hash {
		return fmt.Errorf("%w: sent a page with the wrong hash", errMisbehaved)
	}
	page, err := tree.DecodePage(frame)
	if err != nil {
		n.replica.Reject(head.Version, err) // the publisher signed this, so the relay is not to blame
	} else {
		n.replica.Stage(head.Version.Publisher, page)
	}
	return nil
}

// serveFetch answers from the trees held when it began, however they change meanwhile.
func (n *Network) serveFetch(s *stream, publishers []wireID) error {
	if len(publishers) > headsPerRequest {
		return fmt.Errorf("%w: asked for %d heads at once", errMisbehaved, len(publishers))
	}
	trees := mapped(publishers, func(id wireID) *tree.Tree { return n.replica.Tree(peer.ID(id)) })
	for _, t := range trees {
		var frame []byte
		if t != nil {
			frame = t.Head.Bytes
		}
		if err := s.writeFrame(frame); err != nil {
			return err
		}
	}
	for {
		if err := s.flush(); err != nil {
			return err
		}
		var refs []pageRef
		if err := s.receive(&refs); err != nil {
			return err
		}
		for _, ref := range refs {
			if ref.Head < 0 || ref.Head >= len(trees) {
				return fmt.Errorf("%w: asked for a page of no head", errMisbehaved)
			}
			var frame []byte
			if page := trees[ref.Head].Page(ref.Hash); page != nil {
				frame = page.Bytes
			}
			if err := s.writeFrame(frame); err != nil {
				return err
			}
		}
	}
}
