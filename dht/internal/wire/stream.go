package wire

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

const flushSize = 32 << 10

// Stream is a libp2p stream of frames, each a length as a uvarint and then that
// many bytes. One goroutine may read while another writes. Time limits reset the
// stream, because not every transport honours deadlines.
type Stream struct {
	Peer peer.ID
	Conn network.Conn
	// IdleTimeout is how long a read waits for a frame to start.
	IdleTimeout time.Duration

	raw         network.Stream
	ctx         context.Context
	cancel      context.CancelFunc
	cancelReset func() bool // keeps the end of ctx from resetting the stream
	budget      *rate.Limiter
	in          *bufio.Reader
	out         []byte
}

// Wrap puts a libp2p stream under the limits of its peer, until ctx ends or the Stream is closed or detached.
func (t *Transport) Wrap(ctx context.Context, raw network.Stream) *Stream {
	conn := raw.Conn()
	s := &Stream{
		Peer: conn.RemotePeer(), Conn: conn, IdleTimeout: frameTimeout,
		raw: raw, budget: t.remotes.Get(conn.RemotePeer()).budget, in: bufio.NewReaderSize(WatchReads(ctx, raw), 1024),
	}
	s.ctx, s.cancel = context.WithCancel(Over(ctx, conn))
	s.cancelReset = ResetWhenDone(s.ctx, s)
	return s
}

// Context ends with the stream. Streams that are opened under it to the same peer use the same connection.
func (s *Stream) Context() context.Context { return s.ctx }

// Cancel ends the stream's context, and so resets it.
func (s *Stream) Cancel() { s.cancel() }

// Reset fails the stream's reads and writes at both ends.
func (s *Stream) Reset() error { return s.raw.Reset() }

// Detach ends the stream's context, and leaves the libp2p stream as it is.
func (s *Stream) Detach() {
	s.cancelReset()
	s.cancel()
}

// ResetWhenDone resets a stream when ctx ends, unless stop is called first.
func ResetWhenDone(ctx context.Context, s interface{ Reset() error }) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = s.Reset() })
}

// serve reads the request that opens a peer's stream, and has it answered.
func (s *Stream) serve(answer func(*Stream, *Request) error) error {
	var req Request
	err := s.Charge(StreamCost)
	if err == nil {
		err = s.Receive(&req)
	}
	if err == nil && IsRelayed(s.Conn) && !req.Op.mayBeRelayed() {
		err = errOnlyRelayed
	}
	if err == nil {
		if req.Op != OpLink && req.Op != OpShare {
			defer time.AfterFunc(exchangeTimeout, s.cancel).Stop()
		}
		err = answer(s, &req)
	}
	if errors.Is(err, io.EOF) {
		return nil // the peer has all that it wanted
	}
	return err
}

// Charge waits until the peer's budget covers cost, in bytes.
func (s *Stream) Charge(cost int) error { return s.budget.WaitN(s.ctx, cost) }

// Unmeter takes the stream out of its peer's budget. It is for work that the node's owner has granted.
func (s *Stream) Unmeter() { s.budget = rate.NewLimiter(rate.Inf, 0) }

// Close ends the stream: in good order if cause is nil, and otherwise with a reset.
func (s *Stream) Close(cause error) {
	defer s.Detach()
	if cause != nil {
		_ = s.raw.Reset()
		return
	}
	defer s.resetAfter(frameTimeout).Stop()
	_ = s.raw.Close()
}

func (s *Stream) resetAfter(limit time.Duration) *time.Timer {
	return time.AfterFunc(limit, func() { _ = s.raw.Reset() })
}

// ReadFrame returns the next frame, or io.EOF if the peer has finished.
func (s *Stream) ReadFrame(limit int) ([]byte, error) {
	timeout := s.resetAfter(s.IdleTimeout)
	defer timeout.Stop()
	size, err := binary.ReadUvarint(s.in)
	if err != nil {
		return nil, err
	}
	if size > uint64(limit) {
		return nil, fmt.Errorf("%w: a frame of %d bytes, past the limit of %d", ErrMisbehaved, size, limit)
	}
	timeout.Reset(frameTimeout + TransferTime(int(size)))
	frame := make([]byte, size)
	_, err = io.ReadFull(s.in, frame)
	timeout.Stop()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	return frame, s.Charge(FrameCost + len(frame))
}

// Receive reads one message.
func (s *Stream) Receive(message any) error { return s.ReceiveUpTo(MaxMessageSize, message) }

// ReceiveUpTo is Receive for a message that may hold a blob.
func (s *Stream) ReceiveUpTo(limit int, message any) error {
	frame, err := s.ReadFrame(limit)
	if err != nil {
		return err
	}
	if err := codec.Unmarshal(frame, message); err != nil {
		return fmt.Errorf("%w: %w", ErrMisbehaved, err)
	}
	return nil
}

// ReceiveConsent reads a boolean, and returns ErrDeclined for false.
func (s *Stream) ReceiveConsent() error {
	var yes bool
	if err := s.Receive(&yes); err != nil || yes {
		return err
	}
	return ErrDeclined
}

// ServeBatches calls answer for each item of each array that the peer sends, until the stream ends.
func ServeBatches[T any](s *Stream, answer func(T) error) error {
	for {
		if err := s.Flush(); err != nil {
			return err
		}
		var batch []T
		if err := s.Receive(&batch); err != nil {
			return err
		}
		for _, item := range batch {
			if err := answer(item); err != nil {
				return err
			}
		}
	}
}

// WriteFrame writes a frame, but may hold it back until Flush.
func (s *Stream) WriteFrame(frame []byte) error {
	s.out = binary.AppendUvarint(s.out, uint64(len(frame)))
	if len(frame) > MaxMessageSize { // too large to be worth copying
		if err := s.Flush(); err != nil {
			return err
		}
		return s.write(frame)
	}
	s.out = append(s.out, frame...)
	if len(s.out) < flushSize {
		return nil
	}
	return s.Flush()
}

// Flush sends the frames that were held back.
func (s *Stream) Flush() error {
	out := s.out
	s.out = nil // an idle link holds no buffer
	if len(out) == 0 {
		return nil
	}
	return s.write(out)
}

func (s *Stream) write(out []byte) error {
	if err := s.Charge(len(out)); err != nil {
		return err
	}
	defer s.resetAfter(frameTimeout + TransferTime(len(out))).Stop()
	_, err := s.raw.Write(out)
	return err
}

// Send writes one message, and flushes.
func (s *Stream) Send(message any) error {
	if err := s.WriteFrame(codec.Marshal(message)); err != nil {
		return err
	}
	return s.Flush()
}
