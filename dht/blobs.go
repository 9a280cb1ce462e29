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
)

const (
	// hedgeDelay is how long one peer has to supply a blob before the next is asked too.
	// A large file has longer, by what it takes at hedgeRate bytes a second.
	hedgeDelay  = 150 * time.Millisecond
	hedgeRate   = 8 << 20
	blobTimeout = 15 * time.Second

	// maxHops bounds how far a request is passed back along the way a head came.
	maxHops = 4
	// forwardCost limits a peer to about 250 passed-on requests a second.
	forwardCost = 64 << 10
	// maxLargeWrites bounds the bytes of large blobs that wait for peers to read them.
	maxLargeWrites = 64 << 20
	// maxLargeReads bounds the bytes of the files past tree.MaxBlobSize that are arriving.
	maxLargeReads = 64 << 20
	// maxInvalid blobs are remembered. Forgetting one only costs fetching it again with the next head.
	maxInvalid = 16 << 10
)

// ErrNoRoom means that the blob budget is spent.
var ErrNoRoom = errors.New("no room for more blobs")

// BlobStore holds the blobs that public heads refer to.
type BlobStore interface {
	// Record returns the publisher's public record with that id, or nil.
	Record(publisher peer.ID, id string) *tree.Record
	// Files returns the files that travel with another publisher's record, if its manifest is held.
	Files(publisher peer.ID, r *tree.Record) []tree.Blob
	// File returns the file with that hash, if the skill with that id lists it and asker may have it.
	File(asker, publisher peer.ID, id string, hash tree.Hash) (tree.Blob, bool)
	Has(publisher peer.ID, b tree.Blob) bool
	// Load returns nil for a blob that it does not hold.
	Load(publisher peer.ID, b tree.Blob) []byte
	// Save takes a checked blob, and reports whether there was room for it.
	Save(publisher peer.ID, b tree.Blob, data []byte) bool
}

// A supplier is a peer to ask for blobs, and how far it may pass the request on.
type supplier struct {
	id   peer.ID
	hops int
}

// blobs fetches blobs by hash, and serves those in the store.
type blobs struct {
	env
	replica    *replica.Replica
	store      BlobStore
	transport  *transport
	router     *router
	neighbours *neighbours

	largeWrites, largeReads *semaphore.Weighted
	// invalid has the claimOf each blob that this release refuses.
	invalid *lru.Cache[tree.Hash, struct{}]
}

func newBlobs(e env, cfg Config, t *transport, r *router, ns *neighbours) *blobs {
	invalid, _ := lru.New[tree.Hash, struct{}](maxInvalid) // fails only for a size below 1
	return &blobs{
		env: e, replica: cfg.Replica, store: cfg.Blobs, transport: t, router: r, neighbours: ns,
		largeWrites: semaphore.NewWeighted(maxLargeWrites), largeReads: semaphore.NewWeighted(maxLargeReads), invalid: invalid,
	}
}

// fetch asks one peer after another, each when the last has failed or had hedgeDelay, and keeps the first answer.
func (d *blobs) fetch(ctx context.Context, publisher peer.ID, b tree.Blob) ([]byte, supplier, error) {
	ctx, cancel := context.WithTimeout(ctx, blobTimeout+transferTime(b.Size))
	defer cancel()
	var (
		attempts sync.WaitGroup
		first    sync.Once
		answer   []byte
		from     supplier
		failure  = fmt.Errorf("%w that has the %s", ErrUnreachable, b.Kind)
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
				data, err := d.download(ctx, supplier{id, hops}, publisher, b)
				if data != nil {
					err = nil // the caller gets it even if there was no room to save it
				}
				// An invalid blob with the right hash is the same from every peer.
				if data != nil || errors.Is(err, tree.ErrInvalid) {
					first.Do(func() { answer, from, failure = data, supplier{id, hops}, err })
					cancel()
				}
			})
			done.Wait(ctx, hedgeDelay+time.Duration(b.Size)*time.Second/hedgeRate)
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
	return answer, from, failure
}

// connect heeds libp2p's backoff, since any client of a bridge can cause a fetch.
func (d *blobs) connect(ctx context.Context, id peer.ID) error {
	return d.transport.host.Connect(ctx, peer.AddrInfo{ID: id})
}

// likelyKeepers returns the known peers near a publisher, in the order that it would choose them.
func (d *blobs) likelyKeepers(publisher peer.ID) []peer.ID {
	return d.router.publicFirst(d.router.nearest(string(publisher)))
}

// download saves those of the blobs that one peer has, and returns the last of them.
// If there is no room for one, it returns that one with ErrNoRoom.
// It goes on past an invalid one, and reports that at the end.
func (d *blobs) download(ctx context.Context, from supplier, publisher peer.ID, wanted ...tree.Blob) (last []byte, err error) {
	var invalid error
	err = d.transport.exchange(ctx, from.id, request{Op: opBlobs, Publisher: wireID(publisher), Hops: from.hops}, func(s *stream) error {
		for batch := range slices.Chunk(wanted, refsPerRequest(wanted)) {
			if err := s.send(mapped(batch, refTo)); err != nil {
				return err
			}
			for _, b := range batch {
				data, err := d.read(s, b)
				if errors.Is(err, tree.ErrInvalid) {
					invalid = err
					d.invalid.Add(claimOf(b), struct{}{})
				} else if err != nil {
					return err
				}
				if data == nil {
					continue
				}
				last = data
				saved := d.store.Save(publisher, b, data)
				if !saved {
					return ErrNoRoom
				}
			}
		}
		return nil
	})
	return last, cmp.Or(err, invalid)
}

// claimOf is not the blob's own hash, since its record may be what is wrong.
func claimOf(b tree.Blob) tree.Hash {
	return tree.Sum(slices.Concat(b.Record.Encode(), []byte(b.Kind), b.Hash[:]))
}

func refTo(b tree.Blob) blobRef { return blobRef{ID: b.Record.ID, Hash: b.Hash} }

// refsPerRequest is as many as keeps a message within maxMessageSize.
func refsPerRequest(wanted []tree.Blob) int {
	const overhead = 48 // the hash, and CBOR's lengths
	longest := 0
	for _, b := range wanted {
		longest = max(longest, len(b.Record.ID))
	}
	return maxMessageSize / (longest + overhead)
}

func (d *blobs) read(s *stream, b tree.Blob) ([]byte, error) {
	if size := int64(b.Size); size > tree.MaxBlobSize {
		if err := d.largeReads.Acquire(s.ctx, size); err != nil {
			return nil, err
		}
		defer d.largeReads.Release(size)
	}
	frame, err := s.readFrame(max(tree.MaxBlobSize, b.Size))
	if err != nil || len(frame) == 0 {
		return nil, err
	}
	if err := b.Check(frame); errors.Is(err, tree.ErrInvalid) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errMisbehaved, err)
	}
	return frame, nil
}

// keep fetches from a peer every blob of a tree that is not yet held, and reports whether it took all that came.
func (d *blobs) keep(ctx context.Context, from peer.ID, t *tree.Tree) bool {
	turn := d.transport.remote(from).keeping
	if err := turn.Acquire(ctx, 1); err != nil {
		return false
	}
	defer turn.Release(1)
	publisher := t.Head.Version.Publisher
	if err := d.fetchMany(ctx, supplier{id: from}, publisher, slices.Collect(t.Blobs())); err != nil {
		return false
	}
	var files []tree.Blob // known only now that the manifests are held
	for r := range t.Records() {
		if r.HasPublicFiles() {
			files = append(files, d.lacking(publisher, d.store.Files(publisher, r))...)
		}
	}
	return d.fetchMany(ctx, supplier{id: from}, publisher, files) == nil
}

func (d *blobs) prefetch(ctx context.Context, publisher peer.ID, wanted []tree.Blob) error {
	sources := slices.Concat([]peer.ID{d.replica.Via(publisher), publisher}, atMost(keeperCount, d.likelyKeepers(publisher)))
	for _, from := range slices.DeleteFunc(sources, func(id peer.ID) bool { return id == "" }) {
		if err := d.fetchMany(ctx, supplier{id: from}, publisher, wanted); errors.Is(err, ErrNoRoom) {
			return err
		}
	}
	for _, b := range d.lacking(publisher, wanted) {
		if _, _, err := d.fetch(ctx, publisher, b); err != nil && !errors.Is(err, tree.ErrInvalid) {
			return err
		}
	}
	return nil
}

func (d *blobs) holdsAny(t *tree.Tree) bool {
	for b := range t.Blobs() {
		if d.store.Has(t.Head.Version.Publisher, b) {
			return true
		}
	}
	return false
}

// lacking returns those that are worth fetching.
func (d *blobs) lacking(publisher peer.ID, wanted []tree.Blob) []tree.Blob {
	return slices.DeleteFunc(slices.Clone(wanted), func(b tree.Blob) bool {
		return d.store.Has(publisher, b) || d.invalid.Contains(claimOf(b))
	})
}

// fetchMany saves those that the peer has. One that it lacks has most likely
// been replaced, and comes with the next head.
func (d *blobs) fetchMany(ctx context.Context, from supplier, publisher peer.ID, wanted []tree.Blob) error {
	wanted = d.lacking(publisher, wanted)
	if len(wanted) == 0 {
		return nil
	}
	// Small ones first, so that a few large files do not hold up every skill.
	// Then in the store's order, so that each write touches few of its pages.
	slices.SortFunc(wanted, func(a, b tree.Blob) int {
		return cmp.Or(cmp.Compare(a.Size/maxMessageSize, b.Size/maxMessageSize), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
	wanted = slices.CompactFunc(wanted, tree.Blob.Equal)
	_, err := d.download(ctx, from, publisher, wanted...)
	if errors.Is(err, tree.ErrInvalid) {
		return nil
	}
	return err
}

// serve sends only a blob that a public head refers to, or a file that the node shares with the peer.
func (d *blobs) serve(s *stream, publisher peer.ID, ref blobRef, hops int) error {
	hops = min(hops, maxHops)
	r := d.store.Record(publisher, ref.ID)
	b, listed := r.BlobWithHash(ref.Hash)
	if !listed {
		if r.HasPublicFiles() && !d.store.Has(publisher, r.Blob(tree.NativeBlob)) {
			d.supply(s, publisher, r.Blob(tree.NativeBlob), hops) // which saves it
		}
		b, listed = d.store.File(s.peer, publisher, ref.ID, ref.Hash)
	}
	if !listed {
		return s.writeFrame(nil)
	}
	if size := int64(b.Size); size > maxMessageSize {
		if err := d.largeWrites.Acquire(s.ctx, size); err != nil {
			return err
		}
		defer d.largeWrites.Release(size)
	}
	return s.writeFrame(d.supply(s, publisher, b, hops))
}

// supply finds a blob for a peer, or returns nil.
func (d *blobs) supply(s *stream, publisher peer.ID, b tree.Blob, hops int) []byte {
	if data := d.store.Load(publisher, b); data != nil || hops <= 0 || publisher == d.self {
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
	ctx, cancel := context.WithTimeout(s.ctx, blobTimeout+transferTime(b.Size))
	defer cancel()
	data, _ := d.download(ctx, supplier{next, hops - 1}, publisher, b) // to the asker, a failure is one more peer without it
	return data
}
