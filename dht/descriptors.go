package dht

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

const (
	// hedgeDelay is how long one peer has to supply a descriptor before the next is asked too.
	hedgeDelay        = 150 * time.Millisecond
	descriptorTimeout = 15 * time.Second

	// maxHops bounds how far a request is passed back along the way a head came.
	maxHops = 4
	// forwardCost limits a peer to about 250 passed-on requests a second.
	forwardCost = 64 << 10
	// maxLargeWrites bounds the bytes of large descriptors that wait for peers to read them.
	maxLargeWrites = 64 << 20
	// maxInvalid descriptors are remembered. Forgetting one only costs fetching it again with the next head.
	maxInvalid = 16 << 10
)

// ErrNoRoom means that the descriptor budget is spent.
var ErrNoRoom = errors.New("no room for more descriptors")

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

// descriptors fetches descriptors by hash, and serves those in the store.
type descriptors struct {
	env
	replica    *replica.Replica
	store      DescriptorStore
	transport  *transport
	router     *router
	neighbours *neighbours

	largeWrites *semaphore.Weighted
	// invalid has the hashes of the records whose descriptors this release refuses.
	// It is not by the descriptor's hash, since a record may be what is wrong.
	invalid *lru.Cache[tree.Hash, struct{}]
}

func newDescriptors(e env, cfg Config, t *transport, r *router, ns *neighbours) *descriptors {
	invalid, _ := lru.New[tree.Hash, struct{}](maxInvalid) // fails only for a size below 1
	return &descriptors{
		env: e, replica: cfg.Replica, store: cfg.Descriptors, transport: t, router: r, neighbours: ns,
		largeWrites: semaphore.NewWeighted(maxLargeWrites), invalid: invalid,
	}
}

// fetch asks one peer after another, each when the last has failed or had hedgeDelay, and keeps the first answer.
func (d *descriptors) fetch(ctx context.Context, publisher peer.ID, r *tree.Record) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, descriptorTimeout)
	defer cancel()
	var (
		attempts sync.WaitGroup
		first    sync.Once
		answer   []byte
		failure  = fmt.Errorf("%w that has the descriptor", ErrUnreachable)
	)
	asked := map[peer.ID]bool{d.self: true}
	ask := func(hops int, ids ...peer.ID) {
		for _, id := range ids {
			if ctx.Err() != nil || id == "" || (asked[id] && hops == 0) {
				continue
			}
			asked[id] = true
			done := loop.NewSignal()
			attempts.Go(func() {
				defer done.Raise()
				data, err := d.download(ctx, id, publisher, hops, r)
				if data != nil {
					err = nil // the caller gets it even if there was no room to save it
				}
				// An invalid descriptor with the right hash is the same from every peer.
				if data != nil || errors.Is(err, tree.ErrInvalid) {
					first.Do(func() { answer, failure = data, err })
					cancel()
				}
			})
			done.Wait(ctx, hedgeDelay)
		}
	}

	near := d.likelyKeepers(publisher)
	if d.transport.connected(publisher) {
		ask(0, publisher)
	}
	ask(0, atMost(keeperCount, near)...)
	if t := d.replica.Tree(publisher); t == nil || !t.Head.Stopped {
		ask(0, publisher)
	}
	ask(maxHops, d.replica.Via(publisher))
	if ctx.Err() == nil {
		caller := newCaller(d.transport, patient, d.connect)
		defer caller.close()
		for found := range d.router.walk(ctx, caller, string(publisher)) {
			ask(0, d.router.publicFirst(found)...)
		}
	}
	ask(0, near...)
	ask(1, atMost(maxChosen, d.neighbours.ids())...)
	attempts.Wait()
	return answer, failure
}

// connect heeds libp2p's backoff, since any client of a bridge can cause a fetch.
func (d *descriptors) connect(ctx context.Context, id peer.ID) error {
	return d.transport.host.Connect(ctx, peer.AddrInfo{ID: id})
}

// likelyKeepers returns the known peers near a publisher, in the order that it would choose them.
func (d *descriptors) likelyKeepers(publisher peer.ID) []peer.ID {
	return d.router.publicFirst(d.router.nearest(string(publisher)))
}

// download saves those of the descriptors that one peer has, and returns the last of them.
// If there is no room for one, it returns that one with ErrNoRoom.
// It goes on past an invalid one, and reports that at the end.
func (d *descriptors) download(ctx context.Context, from, publisher peer.ID, hops int, records ...*tree.Record) (last []byte, err error) {
	var invalid error
	err = d.transport.exchange(ctx, from, request{Op: opDescriptors, Publisher: wireID(publisher), Hops: hops}, func(s *stream) error {
		for batch := range slices.Chunk(records, descriptorsPerRequest) {
			if err := s.send(mapped(batch, refTo)); err != nil {
				return err
			}
			for _, r := range batch {
				data, err := readDescriptor(s, r)
				if errors.Is(err, tree.ErrInvalid) {
					invalid = err
					d.invalid.Add(tree.Sum(r.Encode()), struct{}{})
				} else if err != nil {
					return err
				}
				if data == nil {
					continue
				}
				last = data
				saved := d.store.Save(publisher, r, data)
				if !saved {
					return ErrNoRoom
				}
			}
		}
		return nil
	})
	return last, cmp.Or(err, invalid)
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

// keep fetches from a peer every descriptor of a tree that is not yet held, and reports whether it took all that came.
func (d *descriptors) keep(ctx context.Context, from peer.ID, t *tree.Tree) bool {
	turn := d.transport.remote(from).keeping
	if err := turn.Acquire(ctx, 1); err != nil {
		return false
	}
	defer turn.Release(1)
	return d.fetchMany(ctx, from, t.Head.Version.Publisher, slices.Collect(t.Records())) == nil
}

func (d *descriptors) prefetch(ctx context.Context, publisher peer.ID, records []*tree.Record) error {
	sources := slices.Concat([]peer.ID{d.replica.Via(publisher), publisher}, atMost(keeperCount, d.likelyKeepers(publisher)))
	for _, from := range slices.DeleteFunc(sources, func(id peer.ID) bool { return id == "" }) {
		if err := d.fetchMany(ctx, from, publisher, records); errors.Is(err, ErrNoRoom) {
			return err
		}
	}
	for _, r := range d.lacking(publisher, records) {
		if _, err := d.fetch(ctx, publisher, r); err != nil && !errors.Is(err, tree.ErrInvalid) {
			return err
		}
	}
	return nil
}

func (d *descriptors) holdsAny(t *tree.Tree) bool {
	for r := range t.Records() {
		if r.HasDescriptor() && d.store.Has(t.Head.Version.Publisher, r) {
			return true
		}
	}
	return false
}

// lacking returns the records whose descriptors are worth fetching.
func (d *descriptors) lacking(publisher peer.ID, records []*tree.Record) []*tree.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r *tree.Record) bool {
		return !r.HasDescriptor() || d.store.Has(publisher, r) || d.invalid.Contains(tree.Sum(r.Encode()))
	})
}

// fetchMany saves those that the peer has. One that it lacks has most likely
// been replaced, and comes with the next head.
func (d *descriptors) fetchMany(ctx context.Context, from, publisher peer.ID, records []*tree.Record) error {
	records = d.lacking(publisher, records)
	if len(records) == 0 {
		return nil
	}
	// In the store's order, so that each write touches few of its pages.
	slices.SortFunc(records, func(a, b *tree.Record) int { return bytes.Compare(a.Descriptor[:], b.Descriptor[:]) })
	_, err := d.download(ctx, from, publisher, 0, records...)
	if errors.Is(err, tree.ErrInvalid) {
		return nil
	}
	return err
}

// serve sends only a descriptor that a public head refers to.
func (d *descriptors) serve(s *stream, publisher peer.ID, ref descriptorRef, hops int) error {
	r := d.store.Record(publisher, ref.ID)
	if r == nil || !r.HasDescriptor() || r.Descriptor != ref.Hash {
		return s.writeFrame(nil)
	}
	if size := int64(r.DescriptorSize); size > maxMessageSize {
		if err := d.largeWrites.Acquire(s.ctx, size); err != nil {
			return err
		}
		defer d.largeWrites.Release(size)
	}
	return s.writeFrame(d.supply(s, publisher, r, min(hops, maxHops)))
}

// supply finds a descriptor for a peer, or returns nil.
func (d *descriptors) supply(s *stream, publisher peer.ID, r *tree.Record, hops int) []byte {
	if data := d.store.Load(publisher, r); data != nil || hops <= 0 {
		return data
	}
	// Heads travel over open connections, so the way back leads through any NAT.
	next := d.replica.Via(publisher)
	if d.transport.connected(publisher) {
		next = publisher
	}
	if next == s.peer || !d.transport.connected(next) {
		return nil
	}
	if err := s.charge(forwardCost); err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, descriptorTimeout)
	defer cancel()
	data, _ := d.download(ctx, next, publisher, hops-1, r) // to the asker, a failure is one more peer without it
	return data
}
