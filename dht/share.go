package dht

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

// Sharer describes the publisher of shared skills, as a head would.
type Sharer struct {
	Name, URL string
	TTL       time.Duration
}

// ShareReceiver holds what other nodes share with this one.
type ShareReceiver interface {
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

// shares opens streams of private skills, and passes those that peers open to the receiver.
type shares struct {
	replica   *replica.Replica
	receiver  ShareReceiver // nil refuses them
	transport *transport
	router    *router
	contacts  *contacts
}

// ShareStream sends private skills to one peer, whose identity libp2p has proved.
type ShareStream struct {
	stream *stream
	broken chan struct{}
}

func (sh *shares) open(ctx context.Context, to peer.ID) (*ShareStream, error) {
	err := sh.contacts.call(ctx, to)
	if err != nil {
		err = sh.router.connect(ctx, to)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not connected, and was not found in the network: %w", err)
	}
	s, err := sh.transport.openLasting(ctx, to, request{Op: opShare})
	if err != nil {
		return nil, err
	}
	share := &ShareStream{stream: s, broken: make(chan struct{})}
	go func() { // Close waits for it
		defer close(share.broken)
		defer sh.transport.protect(s)()
		s.idleTimeout = noTimeout
		_, _ = s.readFrame(0) // the receiver says nothing more, so this returns when it is gone
	}()
	return share, nil
}

// Broken is closed when the peer no longer holds what was sent.
func (s *ShareStream) Broken() <-chan struct{} { return s.broken }

// Renew must come first, and again within each TTL.
func (s *ShareStream) Renew(by Sharer) error {
	return s.stream.send(shareMessage{Name: by.Name, URL: by.URL, TTL: by.TTL.Milliseconds()})
}

// Send removes some skills, and then adds or replaces others.
func (s *ShareStream) Send(remove []string, put []tree.Skill) error {
	for _, id := range remove {
		if err := s.stream.writeFrame(codec.Marshal(shareMessage{Remove: id})); err != nil {
			return err
		}
	}
	for _, shared := range put {
		// In a frame of its own, since the first release takes none that would hold both blobs.
		if shared.Native != nil {
			if err := s.stream.writeFrame(codec.Marshal(shareMessage{Native: shared.Native})); err != nil {
				return err
			}
		}
		if err := s.stream.writeFrame(codec.Marshal(shareMessage{Record: shared.Record.Encode(), Descriptor: shared.Descriptor})); err != nil {
			return err
		}
	}
	return s.stream.flush()
}

// Close ends the sharing, and with it the peer's copy.
func (s *ShareStream) Close() {
	s.stream.close(context.Canceled)
	<-s.broken
}

func (sh *shares) serve(s *stream) error {
	var share Share
	if sh.receiver != nil && sh.replica.Accepts(s.peer) {
		share = sh.receiver.Open(s.peer, s.cancel)
	}
	if share == nil {
		return s.send(false)
	}
	defer share.Close()
	defer sh.transport.protect(s)()
	if err := s.send(true); err != nil {
		return err
	}
	var native []byte // of the next record
	for first := true; ; first = false {
		var m shareMessage
		if err := s.receiveUpTo(maxSharedSize, &m); err != nil {
			return err
		}
		switch {
		case m.TTL > 0 || first:
			by, err := m.sharer()
			if err != nil {
				return err
			}
			s.idleTimeout = by.TTL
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

func (m *shareMessage) sharer() (Sharer, error) {
	if m.TTL <= 0 || len(m.Name) > tree.MaxNameSize || (m.URL != "" && tree.CheckURL(m.URL) != nil) {
		return Sharer{}, fmt.Errorf("%w: a share has a bad name, URL or TTL", errMisbehaved)
	}
	return Sharer{m.Name, m.URL, time.Duration(min(m.TTL, tree.MaxTTL.Milliseconds())) * time.Millisecond}, nil
}

// putIn adds the message's skill to share. One that only another release can read, or
// finds valid, is passed over, and removes the skill that it replaces.
func (m *shareMessage) putIn(share Share, native []byte) error {
	offence := fmt.Errorf("%w: shared an invalid skill", errMisbehaved) // the cause would quote it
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
