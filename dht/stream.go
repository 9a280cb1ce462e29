package dht

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/time/rate"

	"github.com/skillnode/skillnode/internal/tree/codec"
)

const (
	dialTimeout  = 8 * time.Second
	frameTimeout = 20 * time.Second
	// exchangeTimeout ends any stream that is not a link or a share, however steadily it drips.
	exchangeTimeout = 10 * time.Minute
	flushSize       = 32 << 10
)

// stream is a libp2p stream of frames, each a length as a uvarint and then that
// many bytes. One goroutine may read while another writes. Time limits reset the
// stream, because not every transport honours deadlines.
type stream struct {
	raw    network.Stream
	peer   peer.ID
	ctx    context.Context
	detach func() bool
	budget *rate.Limiter
	in     *bufio.Reader
	out    []byte

	// patience is how long a read waits for a frame to start; zero is for ever.
	patience time.Duration
}

func (n *Network) wrap(ctx context.Context, raw network.Stream) *stream {
	id := raw.Conn().RemotePeer()
	return &stream{
		raw: raw, peer: id, ctx: ctx, patience: frameTimeout,
		detach: context.AfterFunc(ctx, func() { _ = raw.Reset() }),
		budget: n.remotes.get(id).budget,
		in:     bufio.NewReaderSize(raw, 1024),
	}
}

// open dials if need be and sends req. The stream lives no longer than ctx.
func (n *Network) open(ctx context.Context, to peer.ID, req request) (*stream, error) {
	if n.remotes.shunned(to) {
		return nil, fmt.Errorf("%w a moment ago", errMisbehaved)
	}
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := n.host.NewStream(dialCtx, to, SyncProtocol)
	if err != nil {
		return nil, err
	}
	s := n.wrap(ctx, raw)
	if err := s.send(req); err != nil {
		s.close(err)
		return nil, err
	}
	return s, nil
}

// exchange runs one short conversation, and shuns a peer that cheats in it.
func (n *Network) exchange(ctx context.Context, to peer.ID, req request, talk func(*stream) error) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	s, err := n.open(ctx, to, req)
	if err != nil {
		return err
	}
	err = talk(s)
	s.close(err)
	n.remotes.judge(to, err)
	return err
}

// protect keeps a lasting stream's connection from being trimmed as idle.
func (n *Network) protect(s *stream) (release func()) {
	tag := "skillnode-stream-" + s.raw.ID()
	n.host.ConnManager().Protect(s.peer, tag)
	return func() { n.host.ConnManager().Unprotect(s.peer, tag) }
}

func (s *stream) resetWhenDone(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = s.raw.Reset() })
}

func (s *stream) close(cause error) {
	if cause != nil {
		_ = s.raw.Reset()
	} else {
		_ = s.within(frameTimeout, s.raw.Close)
	}
	s.detach()
}

func (s *stream) within(limit time.Duration, do func() error) error {
	if limit > 0 {
		defer time.AfterFunc(limit, func() { _ = s.raw.Reset() }).Stop()
	}
	return do()
}

// readFrame returns the next frame, or io.EOF if the peer has finished.
func (s *stream) readFrame(limit int) ([]byte, error) {
	var size uint64
	err := s.within(s.patience, func() (err error) {
		size, err = binary.ReadUvarint(s.in)
		return err
	})
	if err != nil {
		return nil, err
	}
	if size > uint64(limit) {
		return nil, fmt.Errorf("%w: a frame of %d bytes, past the limit of %d", errMisbehaved, size, limit)
	}
	frame := make([]byte, size)
	err = s.within(frameTimeout, func() error {
		if _, err := io.ReadFull(s.in, frame); !errors.Is(err, io.EOF) {
			return err
		}
		return io.ErrUnexpectedEOF
	})
	if err != nil {
		return nil, err
	}
	return frame, s.budget.WaitN(s.ctx, frameCost+len(frame))
}

func (s *stream) receive(message any) error { return s.receiveUpTo(maxMessageSize, message) }

func (s *stream) receiveUpTo(limit int, message any) error {
	frame, err := s.readFrame(limit)
	if err != nil {
		return err
	}
	if err := codec.Unmarshal(frame, message); err != nil {
		return fmt.Errorf("%w: %w", errMisbehaved, err)
	}
	return nil
}

// writeFrame may hold the frame back until flush.
func (s *stream) writeFrame(frame []byte) error {
	s.out = append(binary.AppendUvarint(s.out, uint64(len(frame))), frame...)
	if len(s.out) < flushSize {
		return nil
	}
	return s.flush()
}

func (s *stream) flush() error {
	out := s.out
	s.out = nil // an idle link holds no buffer
	if len(out) == 0 {
		return nil
	}
	if err := s.budget.WaitN(s.ctx, len(out)); err != nil {
		return err
	}
	return s.within(frameTimeout, func() error {
		_, err := s.raw.Write(out)
		return err
	})
}

func (s *stream) send(message any) error {
	if err := s.writeFrame(codec.Marshal(message)); err != nil {
		return err
	}
	return s.flush()
}
