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

const flushSize = 32 << 10

// stream is a libp2p stream of frames, each a length as a uvarint and then that
// many bytes. One goroutine may read while another writes. Time limits reset the
// stream, because not every transport honours deadlines.
type stream struct {
	raw    network.Stream
	conn   network.Conn
	peer   peer.ID
	ctx    context.Context // its end resets the stream; streams opened under it use the same connection
	cancel context.CancelFunc
	detach func() // ends ctx without a reset
	budget *rate.Limiter
	in     *bufio.Reader
	out    []byte

	// idleTimeout is how long a read waits for a frame to start.
	idleTimeout time.Duration
}

func (t *transport) wrap(ctx context.Context, raw network.Stream) *stream {
	id := raw.Conn().RemotePeer()
	s := &stream{raw: raw, conn: raw.Conn(), peer: id, budget: t.remote(id).budget, in: bufio.NewReaderSize(watchedReader{ctx, raw}, 1024), idleTimeout: frameTimeout}
	s.ctx, s.cancel = context.WithCancel(over(ctx, s.conn))
	stop := resetWhenDone(s.ctx, raw)
	s.detach = func() {
		stop()
		s.cancel()
	}
	return s
}

func resetWhenDone(ctx context.Context, raw network.Stream) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = raw.Reset() })
}

// serve reads the request that opens a peer's stream, and has it answered.
func (s *stream) serve(answer func(*stream, *request) error) error {
	var req request
	err := s.charge(streamCost)
	if err == nil {
		err = s.receive(&req)
	}
	if err == nil {
		if req.Op != opLink && req.Op != opShare {
			defer time.AfterFunc(exchangeTimeout, s.cancel).Stop()
		}
		err = answer(s, &req)
	}
	if errors.Is(err, io.EOF) {
		return nil // the peer has all that it wanted
	}
	return err
}

// charge waits until the peer's budget covers cost, in bytes.
func (s *stream) charge(cost int) error { return s.budget.WaitN(s.ctx, cost) }

func (s *stream) close(cause error) {
	defer s.detach()
	if cause != nil {
		_ = s.raw.Reset()
		return
	}
	defer s.resetAfter(frameTimeout).Stop()
	_ = s.raw.Close()
}

func (s *stream) resetAfter(limit time.Duration) *time.Timer {
	return time.AfterFunc(limit, func() { _ = s.raw.Reset() })
}

// readFrame returns the next frame, or io.EOF if the peer has finished.
func (s *stream) readFrame(limit int) ([]byte, error) {
	timeout := s.resetAfter(s.idleTimeout)
	defer timeout.Stop()
	size, err := binary.ReadUvarint(s.in)
	if err != nil {
		return nil, err
	}
	if size > uint64(limit) {
		return nil, fmt.Errorf("%w: a frame of %d bytes, past the limit of %d", errMisbehaved, size, limit)
	}
	timeout.Reset(frameTimeout + transferTime(int(size)))
	frame := make([]byte, size)
	_, err = io.ReadFull(s.in, frame)
	timeout.Stop()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	return frame, s.charge(frameCost + len(frame))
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

// receiveConsent reads a boolean, and returns errDeclined for false.
func (s *stream) receiveConsent() error {
	var yes bool
	if err := s.receive(&yes); err != nil || yes {
		return err
	}
	return errDeclined
}

// serveBatches calls answer for each item of each array that the peer sends, until the stream ends.
func serveBatches[T any](s *stream, answer func(T) error) error {
	for {
		if err := s.flush(); err != nil {
			return err
		}
		var batch []T
		if err := s.receive(&batch); err != nil {
			return err
		}
		for _, item := range batch {
			if err := answer(item); err != nil {
				return err
			}
		}
	}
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
	if err := s.charge(len(out)); err != nil {
		return err
	}
	defer s.resetAfter(frameTimeout + transferTime(len(out))).Stop()
	_, err := s.raw.Write(out)
	return err
}

func (s *stream) send(message any) error {
	if err := s.writeFrame(codec.Marshal(message)); err != nil {
		return err
	}
	return s.flush()
}
