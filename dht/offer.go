package dht

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

// keepTimeout is how long a keeper may take over a publisher's descriptors.
// What it has fetched by then carries over to the next offer.
const keepTimeout = 2 * time.Minute

var errDeclined = errors.New("the peer declined")

// offer asks a peer to hold our tree, and with keep its descriptors, and returns once it does.
func (n *Network) offer(ctx context.Context, to peer.ID, v tree.Version, keep bool) error {
	wire := toWire(v)
	return n.exchange(ctx, to, request{Op: opOffer, Version: &wire, Keep: keep}, func(s *stream) error {
		if keep {
			s.patience = keepTimeout
		}
		var held bool
		if err := s.receive(&held); err != nil || held {
			return err
		}
		return errDeclined
	})
}

func (n *Network) serveOffer(ctx context.Context, s *stream, offered *version, keep bool) error {
	if offered == nil || peer.ID(offered.Publisher) != s.peer {
		return s.send(false)
	}
	v := offered.local()
	if err := n.pull(ctx, s.peer, []tree.Version{v}); err != nil {
		return err
	}
	t := n.replica.Tree(s.peer)
	if t == nil || v.After(t.Head.Version) {
		return s.send(false)
	}
	if keep {
		if err := s.budget.WaitN(ctx, scanCost); err != nil {
			return err
		}
		return s.send(n.keepDescriptors(ctx, t))
	}
	return s.send(true)
}
