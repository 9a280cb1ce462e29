package dht

import (
	"context"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

// SharedSkill is a private skill on its way to, or from, one named peer.
type SharedSkill struct {
	Record     *tree.Record
	Descriptor []byte // nil for a link
}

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
	Put(SharedSkill) error
	Remove(id string)
	Close()
}

// shareMessage is a renewal, a skill or a removal.
type shareMessage struct {
	Name       string `cbor:"1,keyasint,omitempty"`
	URL        string `cbor:"2,keyasint,omitempty"`
	TTL        int64  `cbor:"3,keyasint,omitempty"` // milliseconds; set in a renewal
	Record     []byte `cbor:"4,keyasint,omitempty"`
	Descriptor []byte `cbor:"5,keyasint,omitempty"`
	Remove     string `cbor:"6,keyasint,omitempty"`
}

// ShareStream sends private skills to one peer, whose identity libp2p has proved.
type ShareStream struct {
	stream *stream
	broken chan struct{}
}

// OpenShare finds the peer and starts sharing with it. The stream lives no longer than ctx.
func (n *Network) OpenShare(ctx context.Context, to peer.ID) (*ShareStream, error) {
	if !n.connected(to) && n.call(ctx, to) != nil {
		findCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		info, err := n.kad.FindPeer(findCtx, to)
		if err == nil {
			err = n.dial(ctx, info)
		}
		if err != nil {
			return nil, fmt.Errorf("it is not connected, and was not found in the network: %w", err)
		}
	}
	s, err := n.open(ctx, to, request{Op: opShare})
	if err != nil {
		return nil, err
	}
	var accepted bool
	if err = s.receive(&accepted); err == nil && !accepted {
		err = errDeclined
	}
	if err != nil {
		s.close(err)
		return nil, err
	}
	share := &ShareStream{stream: s, broken: make(chan struct{})}
	go func() { // Close waits for it
		defer close(share.broken)
		defer n.protect(s)()
		s.patience = 0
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
func (s *ShareStream) Send(remove []string, put []SharedSkill) error {
	for _, id := range remove {
		if err := s.stream.writeFrame(codec.Marshal(shareMessage{Remove: id})); err != nil {
			return err
		}
	}
	for _, shared := range put {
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

func (n *Network) serveShare(ctx context.Context, s *stream) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer s.resetWhenDone(ctx)()
	var share Share
	if n.cfg.Shares != nil && n.replica.Accepts(s.peer) {
		share = n.cfg.Shares.Open(s.peer, hangUp)
	}
	if share == nil {
		return s.send(false)
	}
	defer share.Close()
	defer n.protect(s)()
	if err := s.send(true); err != nil {
		return err
	}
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
			s.patience = by.TTL
			if err := share.Renew(by); err != nil {
				return err
			}
		case m.Record == nil:
			share.Remove(m.Remove)
		default:
			shared, err := m.skill()
			if err != nil {
				return fmt.Errorf("%w: shared an invalid skill", errMisbehaved) // the cause would quote it
			}
			if err := share.Put(shared); err != nil {
				return err
			}
		}
	}
}

func (m *shareMessage) sharer() (Sharer, error) {
	if m.TTL <= 0 || len(m.Name) > tree.MaxNameSize || (m.URL != "" && tree.CheckURL(m.URL) != nil) {
		return Sharer{}, fmt.Errorf("%w: a share has a bad name, URL or TTL", errMisbehaved)
	}
	return Sharer{m.Name, m.URL, time.Duration(min(m.TTL, tree.MaxTTL.Milliseconds())) * time.Millisecond}, nil
}

func (m *shareMessage) skill() (SharedSkill, error) {
	r, err := tree.DecodeRecord(m.Record)
	switch {
	case err != nil:
		return SharedSkill{}, err
	case r.Access != skill.Private: // or it would reach callers with no token, and unsigned
		return SharedSkill{}, tree.ErrInvalid
	case r.HasDescriptor():
		return SharedSkill{r, m.Descriptor}, r.CheckDescriptor(m.Descriptor)
	}
	return SharedSkill{Record: r}, nil
}
