package dht

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

const (
	// hedgeDelay is how long one peer has to supply a descriptor before the next is asked too.
	hedgeDelay        = 150 * time.Millisecond
	descriptorTimeout = 15 * time.Second
)

// DescriptorStore holds the descriptors that public heads refer to.
type DescriptorStore interface {
	// Record returns the publisher's public record with that id, or nil.
	Record(publisher peer.ID, id string) *tree.Record
	Has(publisher peer.ID, r *tree.Record) bool
	// Load returns nil for a descriptor that it does not hold.
	Load(publisher peer.ID, r *tree.Record) []byte
	// Save takes a checked descriptor, and reports whether there was room for it.
	Save(publisher peer.ID, r *tree.Record, data []byte) bool
}

// FetchDescriptor gets a descriptor from whoever has it: the publisher, its
// keepers, or failing those the peers that its head came through.
func (n *Network) FetchDescriptor(ctx context.Context, publisher peer.ID, r *tree.Record) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, descriptorTimeout)
	h := hedge{cancel: cancel, asked: map[peer.ID]bool{n.self: true, "": true}}
	ask := func(hops int, ids ...peer.ID) {
		for _, id := range ids {
			h.start(ctx, id, hops > 0, func() ([]byte, error) { return n.fetchOne(ctx, id, publisher, r, hops) })
		}
	}
	near := n.publicFirst(n.nearest(string(publisher)))
	if n.connected(publisher) {
		ask(0, publisher)
	}
	ask(0, near[:min(len(near), keeperCount)]...)
	ask(0, publisher)
	ask(maxHops, n.replica.Via(publisher))
	if ctx.Err() == nil {
		ask(0, n.closest(ctx, string(publisher))...)
	}
	ask(0, near...)
	links := n.neighbours.ids()
	ask(1, links[:min(len(links), maxChosen)]...)
	return h.wait()
}

// hedge asks peers one after another without waiting for the slow, and keeps the first answer.
type hedge struct {
	cancel  context.CancelFunc
	asked   map[peer.ID]bool
	running sync.WaitGroup

	once sync.Once
	data []byte
	err  error
}

// start returns when the attempt has failed, or has had hedgeDelay to succeed.
func (h *hedge) start(ctx context.Context, id peer.ID, again bool, attempt func() ([]byte, error)) {
	if ctx.Err() != nil || id == "" || (h.asked[id] && !again) {
		return
	}
	h.asked[id] = true
	done := make(chan struct{})
	h.running.Go(func() {
		defer close(done)
		// An invalid descriptor with the right hash is the same from every peer.
		if data, err := attempt(); data != nil || errors.Is(err, tree.ErrInvalid) {
			h.once.Do(func() { h.data, h.err = data, err })
			h.cancel()
		}
	})
	select {
	case <-done:
	case <-time.After(hedgeDelay):
	case <-ctx.Done():
	}
}

func (h *hedge) wait() ([]byte, error) {
	h.running.Wait()
	h.cancel()
	if h.data == nil && h.err == nil {
		return nil, fmt.Errorf("%w that has the descriptor", ErrUnreachable)
	}
	return h.data, h.err
}

// fetchOne returns nil and no error if the peer lacks the descriptor.
func (n *Network) fetchOne(ctx context.Context, from, publisher peer.ID, r *tree.Record, hops int) (data []byte, err error) {
	err = n.exchange(ctx, from, request{Op: opDescriptors, Publisher: wireID(publisher), Hops: hops}, func(s *stream) error {
		if err := s.send([]descriptorRef{refTo(r)}); err != nil {
			return err
		}
		data, err = readDescriptor(s, r)
		return err
	})
	if data != nil {
		n.cfg.Descriptors.Save(publisher, r, data)
	}
	return data, err
}

func refTo(r *tree.Record) descriptorRef { return descriptorRef{ID: r.ID, Hash: r.Descriptor} }

func readDescriptor(s *stream, r *tree.Record) ([]byte, error) {
	frame, err := s.readFrame(skill.MaxDescriptorSize)
	if err != nil || len(frame) == 0 {
		return nil, err
	}
	if err := r.CheckDescriptor(frame); errors.Is(err, tree.ErrInvalid) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errMisbehaved, err)
	}
	return frame, nil
}

// keepDescriptors fetches from a tree's publisher every descriptor not yet held, and reports whether all are.
func (n *Network) keepDescriptors(ctx context.Context, t *tree.Tree) bool {
	publisher := t.Head.Version.Publisher
	turn := n.remotes.get(publisher).keeping
	if turn.Acquire(ctx, 1) != nil {
		return false
	}
	defer turn.Release(1)
	return n.fetchMany(ctx, publisher, publisher, slices.Collect(t.Records())) == nil
}

// ErrNoRoom means that the descriptor budget is spent.
var ErrNoRoom = errors.New("no room for more descriptors")

// Prefetch gets many descriptors of one publisher, in bulk where it can.
func (n *Network) Prefetch(ctx context.Context, publisher peer.ID, records []*tree.Record) error {
	near := n.publicFirst(n.nearest(string(publisher)))
	sources := slices.Concat([]peer.ID{n.replica.Via(publisher), publisher}, near[:min(len(near), keeperCount)])
	for _, from := range slices.DeleteFunc(sources, func(id peer.ID) bool { return id == "" }) {
		if err := n.fetchMany(ctx, from, publisher, records); errors.Is(err, ErrNoRoom) {
			return err
		}
	}
	for _, r := range n.lacking(publisher, records) {
		if _, err := n.FetchDescriptor(ctx, publisher, r); err != nil {
			return err
		}
	}
	return nil
}

func (n *Network) lacking(publisher peer.ID, records []*tree.Record) []*tree.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r *tree.Record) bool {
		return !r.HasDescriptor() || n.cfg.Descriptors.Has(publisher, r)
	})
}

// fetchMany saves those that the peer has. One that it lacks has most likely
// been replaced, and comes with the next head.
func (n *Network) fetchMany(ctx context.Context, from, publisher peer.ID, records []*tree.Record) error {
	if records = n.lacking(publisher, records); len(records) == 0 {
		return nil
	}
	// In the store's order, so that each write touches few of its pages.
	slices.SortFunc(records, func(a, b *tree.Record) int { return bytes.Compare(a.Descriptor[:], b.Descriptor[:]) })
	return n.exchange(ctx, from, request{Op: opDescriptors, Publisher: wireID(publisher)}, func(s *stream) error {
		for batch := range slices.Chunk(records, descriptorsPerRequest) {
			if err := s.send(mapped(batch, refTo)); err != nil {
				return err
			}
			for _, r := range batch {
				data, err := readDescriptor(s, r)
				if err != nil {
					return err
				}
				if data != nil && !n.cfg.Descriptors.Save(publisher, r, data) {
					return ErrNoRoom
				}
			}
		}
		return nil
	})
}
