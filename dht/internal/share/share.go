// Package share streams private skills to the peers that they are shared with.
// They are in no tree and signed by nobody, and the peer holds them only while the stream lasts.
package share

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

// maxFrameSize has room for one blob and its record.
const maxFrameSize = tree.MaxBlobSize + wire.MaxMessageSize

// Sharer describes the publisher of shared skills, as a head would.
type Sharer struct {
	Name, URL string
	TTL       time.Duration
}

// Receiver holds what other nodes share with this one.
type Receiver interface {
	// Open returns nil to refuse the publisher. The receiver calls hangUp if it ends the share itself.
	Open(publisher peer.ID, hangUp func()) Share
}

// Share is one publisher's private skills. They last only as long as its stream.
type Share interface {
	Renew(Sharer) error
	Put(tree.Skill) error
	Remove(id string)
	Close()
}

// message is a renewal, a skill, the native description of the next skill, or a removal.
type message struct {
	Name       string `cbor:"1,keyasint,omitempty"`
	URL        string `cbor:"2,keyasint,omitempty"`
	TTL        int64  `cbor:"3,keyasint,omitempty"` // milliseconds; set in a renewal
	Record     []byte `cbor:"4,keyasint,omitempty"`
	Descriptor []byte `cbor:"5,keyasint,omitempty"`
	Remove     string `cbor:"6,keyasint,omitempty"`
	Native     []byte `cbor:"7,keyasint,omitempty"`
}

// Service opens streams of private skills, and passes those that peers open to the receiver.
type Service struct {
	Transport *wire.Transport
	// Connect reaches a peer by whatever means the node has.
	Connect  func(context.Context, peer.ID) error
	Receiver Receiver // nil refuses every share
}

// Stream sends private skills to one peer, whose identity libp2p has proved.
type Stream struct {
	stream *wire.Stream
	broken chan struct{}
}

// Open finds the peer and starts sharing with it. The stream lives no longer than ctx.
func (sv *Service) Open(ctx context.Context, to peer.ID) (*Stream, error) {
	if err := sv.Connect(ctx, to); err != nil {
		return nil, fmt.Errorf("it is not connected, and was not found in the network: %w", err)
	}
	s, err := sv.Transport.OpenLasting(ctx, to, wire.Request{Op: wire.OpShare})
	if err != nil {
		return nil, err
	}
	share := &Stream{stream: s, broken: make(chan struct{})}
	go func() { // Close waits for it
		defer close(share.broken)
		defer sv.Transport.ProtectStream(s)()
		s.IdleTimeout = wire.NoTimeout
		_, _ = s.ReadFrame(0) // the receiver says nothing more, so this returns when it is gone
	}()
	return share, nil
}

// Broken is closed when the peer no longer holds what was sent.
func (s *Stream) Broken() <-chan struct{} { return s.broken }

// Renew must come first, and again within each TTL.
func (s *Stream) Renew(by Sharer) error {
	return s.stream.Send(message{Name: by.Name, URL: by.URL, TTL: by.TTL.Milliseconds()})
}

// Send removes some skills, and then adds or replaces others.
func (s *Stream) Send(remove []string, put []tree.Skill) error {
	for _, id := range remove {
		if err := s.stream.WriteFrame(codec.Marshal(message{Remove: id})); err != nil {
			return err
		}
	}
	for _, shared := range put {
		// In a frame of its own, since a frame has room for only one blob.
		if shared.Native != nil {
			if err := s.stream.WriteFrame(codec.Marshal(message{Native: shared.Native})); err != nil {
				return err
			}
		}
		m := message{Record: shared.Record.Encode(), Descriptor: shared.Descriptor}
		if err := s.stream.WriteFrame(codec.Marshal(m)); err != nil {
			return err
		}
	}
	return s.stream.Flush()
}

// Close ends the sharing, and with it the peer's copy.
func (s *Stream) Close() {
	s.stream.Close(context.Canceled)
	<-s.broken
}

// Serve passes what a peer shares to the receiver, until the stream ends.
func (sv *Service) Serve(s *wire.Stream) error {
	var share Share
	if sv.Receiver != nil {
		share = sv.Receiver.Open(s.Peer, s.Cancel)
	}
	if share == nil {
		return s.Send(false)
	}
	defer share.Close()
	defer sv.Transport.ProtectStream(s)()
	if err := s.Send(true); err != nil {
		return err
	}
	var native []byte // of the next record
	for first := true; ; first = false {
		var m message
		if err := s.ReceiveUpTo(maxFrameSize, &m); err != nil {
			return err
		}
		switch {
		case m.TTL > 0 || first:
			by, err := m.sharer()
			if err != nil {
				return err
			}
			s.IdleTimeout = by.TTL
			if err := share.Renew(by); err != nil {
				return err
			}
		case m.Native != nil:
			native = m.Native
		case m.Record == nil:
			share.Remove(m.Remove)
		default:
			if err := m.putIn(share, native); err != nil {
				return err
			}
			native = nil
		}
	}
}

func (m *message) sharer() (Sharer, error) {
	if m.TTL <= 0 || len(m.Name) > tree.MaxNameSize || (m.URL != "" && tree.CheckURL(m.URL) != nil) {
		return Sharer{}, fmt.Errorf("%w: a share has a bad name, URL or TTL", wire.ErrMisbehaved)
	}
	ttl := time.Duration(min(m.TTL, tree.MaxTTL.Milliseconds())) * time.Millisecond
	return Sharer{Name: m.Name, URL: m.URL, TTL: ttl}, nil
}

// putIn adds the message's skill to share. One that only another release can read, or
// finds valid, is passed over, and removes the skill that it replaces.
func (m *message) putIn(share Share, native []byte) error {
	offence := fmt.Errorf("%w: shared an invalid skill", wire.ErrMisbehaved) // the cause would quote it
	r, err := tree.DecodeRecord(m.Record)
	var unknown struct {
		ID string `cbor:"1,keyasint"`
	}
	switch {
	case errors.Is(err, tree.ErrUnknown) && codec.Unmarshal(m.Record, &unknown) == nil:
		share.Remove(unknown.ID)
		return nil
	case err != nil, r.Access != skill.Private: // or it would reach callers with no token, and unsigned
		return offence
	}
	shared := tree.Skill{Record: r}
	if r.HasDescriptor() {
		shared.Descriptor = m.Descriptor
	}
	if r.Blob(tree.NativeBlob).Size > 0 {
		shared.Native = native
	}
	for b := range r.Blobs {
		err := b.Check(shared.Data(b.Kind))
		if errors.Is(err, tree.ErrInvalid) {
			share.Remove(r.ID)
			return nil
		} else if err != nil {
			return offence
		}
	}
	return share.Put(shared)
}
