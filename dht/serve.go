package dht

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/libp2p/go-libp2p/core/network"
)

// handle takes a stream that a peer opened.
func (n *Network) handle(raw network.Stream) {
	if n.remotes.shunned(raw.Conn().RemotePeer()) || !n.tasks.Go(func(ctx context.Context) { n.serve(ctx, raw) }) {
		_ = raw.Reset()
	}
}

func (n *Network) serve(ctx context.Context, raw network.Stream) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := n.wrap(ctx, raw)
	var req request
	err := s.budget.WaitN(ctx, streamCost)
	if err == nil {
		err = s.receive(&req)
	}
	if err == nil {
		if req.Op != opLink && req.Op != opShare {
			err = s.within(exchangeTimeout, func() error { return n.answer(ctx, s, &req) })
		} else {
			err = n.answer(ctx, s, &req)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil // the peer has all that it wanted
	}
	s.close(err)
	n.remotes.judge(s.peer, err)
}

func (n *Network) answer(ctx context.Context, s *stream, req *request) error {
	switch req.Op {
	case opLink:
		return n.serveLink(ctx, s)
	case opCompare:
		return n.serveCompare(ctx, s, req)
	case opFetch:
		return n.serveFetch(s, req.Publishers)
	case opOffer:
		return n.serveOffer(ctx, s, req.Version, req.Keep)
	case opDescriptors:
		return n.serveDescriptors(ctx, s, req.Publisher, req.Hops)
	case opShare:
		return n.serveShare(ctx, s)
	default: // perhaps from a later release, so no offence
		return fmt.Errorf("unknown operation %d", req.Op)
	}
}
