package calls

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/node/call"
)

// Serve has run answer the calls of admitted peers, while the network is closed and until the transport stops.
func Serve(t *wire.Transport, isClosed func() bool, run Runner) {
	t.Handle(Protocol, func(s *wire.Stream) error {
		if !isClosed() { // unread, since calls are outside a peer's budget and here anyone is a peer
			return s.Send(reply{Failure: (*failure)(call.Refuse(call.NotOffered, "a node in an open network serves no peer"))})
		}
		defer t.ProtectStream(s)()
		s.Unmeter()
		s.IdleTimeout = call.MaxTime + idleTime // reading goes on during a call, to notice that it is cancelled
		requests := make(chan request)
		var answering sync.WaitGroup
		answering.Go(func() {
			defer s.Cancel()
			for r := range requests {
				if t.Await(s.Context(), s.Conn) != nil || answer(s, r, run) != nil {
					return
				}
			}
		})
		defer answering.Wait()
		defer close(requests)
		defer s.Cancel()
		return readRequests(s, requests)
	})
}

func readRequests(s *wire.Stream, to chan<- request) error {
	for {
		var r request
		if err := s.ReceiveUpTo(maxRequestSize, &r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case to <- r:
		case <-s.Context().Done():
			return context.Canceled
		}
	}
}

func answer(s *wire.Stream, r request, run Runner) error {
	req := r.local()
	if r.WantsProgress {
		req.OnProgress = func(p call.Progress) {
			p.Message = shorten(p.Message)
			_ = s.Send(reply{Progress: (*progress)(&p)}) // the stream's end cancels the call
		}
	}
	result, failed := run(s.Context(), s.Peer, r.ID, req)
	if failed != nil {
		f := failure(*failed)
		f.Message = shorten(f.Message)
		if len(f.RPC) > maxReplySize-2*maxText {
			f.RPC = nil
		}
		return s.Send(reply{Failure: &f})
	}
	if err := s.WriteFrame(codec.Marshal(reply{})); err != nil {
		return err
	}
	if err := s.WriteFrame(result); err != nil {
		return err
	}
	return s.Flush()
}
