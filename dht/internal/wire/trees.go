package wire

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

// keepTimeout is how long a keeper may take over a publisher's blobs.
// What it has fetched by then carries over to the next offer.
const keepTimeout = 2 * time.Minute

// Offer asks a peer to hold a tree, and with keep its blobs, and returns once it does.
func (t *Transport) Offer(ctx context.Context, to peer.ID, v tree.Version, keep bool) error {
	return t.Exchange(ctx, to, Request{Op: OpOffer, Version: new(VersionOf(v)), Keep: keep}, func(s *Stream) error {
		if keep {
			s.IdleTimeout = keepTimeout
		}
		return s.ReceiveConsent()
	})
}

// ReadHead reads and checks one head of a fetch. It returns nil if the peer has none of that publisher that we can use.
func (s *Stream) ReadHead(publisher peer.ID) (*tree.Head, error) {
	frame, err := s.ReadFrame(tree.MaxHeadSize)
	if err != nil || len(frame) == 0 {
		return nil, err
	}
	head, err := tree.DecodeHead(frame)
	if errors.Is(err, tree.ErrInvalid) { // signed, so perhaps of a later format
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMisbehaved, err)
	}
	if head.Version.Publisher != publisher {
		return nil, fmt.Errorf("%w: sent another publisher's head", ErrMisbehaved)
	}
	return head, nil
}

// ReadPage reads and checks one page of a fetch.
// It returns nil if the peer does not hold the page, as when its head has expired there.
func (s *Stream) ReadPage(hash tree.Hash) (*tree.Page, error) {
	frame, err := s.ReadFrame(tree.MaxPageSize)
	if err != nil || len(frame) == 0 {
		return nil, err
	}
	if tree.Sum(frame) != hash {
		return nil, fmt.Errorf("%w: sent a page with the wrong hash", ErrMisbehaved)
	}
	return tree.DecodePage(frame)
}
