// Package blobs moves what is too large for a tree, and sees that it outlives its publisher.
//
// A Service fetches and serves descriptors, native descriptions and files by hash. A Placer hands the node's
// tree to its holders and its blobs to its keepers, and is a holder and a keeper for others.
package blobs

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

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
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

	// maxNeighboursAsked bounds the last resort of a fetch.
	maxNeighboursAsked = 12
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

// Store holds the blobs that public heads refer to.
type Store interface {
	// Record returns the publisher's public record with that id, or nil.
	Record(publisher peer.ID, id string) *tree.Record
	// Files returns the files that travel with another publisher's record, if its manifest is held.
	Files(publisher peer.ID, r *tree.Record) []tree.Blob
	// File returns the file with that hash, if the skill with that id lists it, or did, and asker may have it.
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

type blobRef struct {
	_    struct{} `cbor:",toarray"`
	ID   string
	Hash tree.Hash
}

// Mesh is what this package needs of the node's other peers. Package mesh documents the methods.
type Mesh interface {
	Neighbours() []peer.ID
	Peers() []peer.ID
	Joining() bool
	AwaitFirstSync(context.Context)
	Pull(ctx context.Context, from peer.ID, v tree.Version) error
}

// Config sets up a Service.
type Config struct {
	Replica   *replica.Replica
	Store     Store
	Transport *wire.Transport
	Router    *kad.Router
	Mesh      Mesh
	// Connect reaches a peer by whatever means the node has.
	Connect func(context.Context, peer.ID) error
}

// parts is what the service, the keeper and the placer all work with.
type parts struct {
	wire.Env
	replica   *replica.Replica
	transport *wire.Transport
	router    *kad.Router
	mesh      Mesh
}

// Service fetches blobs by hash, and serves those in the store.
type Service struct {
	parts
	store   Store
	connect func(context.Context, peer.ID) error

	largeWrites, largeReads *semaphore.Weighted
	// keeping makes a peer's offers of blobs take turns.
	keeping *wire.Turns[peer.ID]
	// invalid has the claimOf each blob that this release refuses.
	invalid *lru.Cache[tree.Hash, struct{}]
	files   fileFetches
}

// NewService returns a service that is ready for use.
func NewService(env wire.Env, cfg Config) *Service {
	invalid, _ := lru.New[tree.Hash, struct{}](maxInvalid) // fails only for a size below 1
	return &Service{
		parts:       parts{Env: env, replica: cfg.Replica, transport: cfg.Transport, router: cfg.Router, mesh: cfg.Mesh},
		store:       cfg.Store,
		connect:     cfg.Connect,
		largeWrites: semaphore.NewWeighted(maxLargeWrites),
		largeReads:  semaphore.NewWeighted(maxLargeReads),
		keeping:     wire.NewTurns[peer.ID](maxKeeping),
		invalid:     invalid,
		files:       fileFetches{running: map[skillFiles]chan struct{}{}},
	}
}

// Fetch gets a blob from whoever has it: the publisher, its keepers, or failing those the peers that its head came through.
func (sv *Service) Fetch(ctx context.Context, publisher peer.ID, b tree.Blob) ([]byte, error) {
	data, _, err := sv.fetch(ctx, publisher, b)
	return data, err
}

// fetch asks one peer after another, each when the last has failed or had hedgeDelay, and keeps the first answer.
func (sv *Service) fetch(ctx context.Context, publisher peer.ID, b tree.Blob) ([]byte, supplier, error) {
	ctx, cancel := context.WithTimeout(ctx, blobTimeout+wire.TransferTime(b.Size))
	defer cancel()
	var (
		attempts sync.WaitGroup
		first    sync.Once
		answer   []byte
		from     supplier
		failure  = fmt.Errorf("%w that has the %s", wire.ErrUnreachable, b.Kind)
	)
	asked := map[peer.ID]bool{sv.Self: true}
	ask := func(hops int, ids ...peer.ID) {
		for _, id := range ids {
			if ctx.Err() != nil || id == "" || (asked[id] && hops == 0) {
				continue
			}
			asked[id] = true
			source := supplier{id: id, hops: hops}
			done := loop.NewSignal()
			attempts.Go(func() {
				defer done.Raise()
				data, err := sv.download(ctx, source, publisher, b)
				if data != nil {
					err = nil // the caller gets it even if there was no room to save it
				}
				// An invalid blob with the right hash is the same from every peer.
				if data != nil || errors.Is(err, tree.ErrInvalid) {
					first.Do(func() { answer, from, failure = data, source, err })
					cancel()
				}
			})
			done.Wait(ctx, hedgeDelay+time.Duration(b.Size)*time.Second/hedgeRate)
		}
	}

	near := sv.router.LikelyKeepers(publisher)
	if sv.transport.Connected(publisher) {
		ask(0, publisher)
	}
	ask(0, xslices.AtMost(kad.KeeperCount, near)...)
	if t := sv.replica.Tree(publisher); t == nil || !t.Head.Stopped {
		ask(0, publisher)
	}
	ask(wire.MaxHops, sv.replica.Via(publisher))
	if ctx.Err() == nil {
		caller := sv.transport.NewCaller(wire.Patient, sv.transport.DialWithBackoff) // any client of a bridge can cause a fetch
		defer caller.Close()
		for found := range sv.router.Walk(ctx, caller, string(publisher), kad.BucketSize) {
			ask(0, sv.router.PublicFirst(found)...)
		}
	}
	ask(0, near...)
	ask(1, xslices.AtMost(maxNeighboursAsked, sv.mesh.Neighbours())...)
	attempts.Wait()
	return answer, from, failure
}

// download saves those of the blobs that one peer has, and returns the last of them.
// If there is no room for one, it returns that one with ErrNoRoom.
// It goes on past an invalid one, and reports that at the end.
func (sv *Service) download(ctx context.Context, from supplier, publisher peer.ID, wanted ...tree.Blob) (last []byte, err error) {
	var invalid error
	req := wire.Request{Op: wire.OpBlobs, Publisher: wire.ID(publisher), Hops: from.hops}
	err = sv.transport.Exchange(ctx, from.id, req, func(s *wire.Stream) error {
		for batch := range slices.Chunk(wanted, refsPerRequest(wanted)) {
			if err := s.Send(xslices.Map(batch, refTo)); err != nil {
				return err
			}
			for _, b := range batch {
				data, err := sv.read(s, b)
				if errors.Is(err, tree.ErrInvalid) {
					invalid = err
					sv.invalid.Add(claimOf(b), struct{}{})
				} else if err != nil {
					return err
				}
				if data == nil {
					continue
				}
				last = data
				saved := sv.store.Save(publisher, b, data)
				if !saved {
					return ErrNoRoom
				}
			}
		}
		return nil
	})
	return last, cmp.Or(err, invalid)
}

// claimOf identifies a blob together with its record, since the record may be what is wrong.
func claimOf(b tree.Blob) tree.Hash {
	return tree.Sum(slices.Concat(b.Record.Encode(), []byte(b.Kind), b.Hash[:]))
}

func refTo(b tree.Blob) blobRef { return blobRef{ID: b.Record.ID, Hash: b.Hash} }

// refsPerRequest is as many as keeps a message within wire.MaxMessageSize.
func refsPerRequest(wanted []tree.Blob) int {
	const overhead = 48 // the hash, and CBOR's lengths
	longest := 0
	for _, b := range wanted {
		longest = max(longest, len(b.Record.ID))
	}
	return wire.MaxMessageSize / (longest + overhead)
}

func (sv *Service) read(s *wire.Stream, b tree.Blob) ([]byte, error) {
	if size := int64(b.Size); size > tree.MaxBlobSize {
		if err := sv.largeReads.Acquire(s.Context(), size); err != nil {
			return nil, err
		}
		defer sv.largeReads.Release(size)
	}
	frame, err := s.ReadFrame(max(tree.MaxBlobSize, b.Size))
	if err != nil || len(frame) == 0 {
		return nil, err
	}
	if err := b.Check(frame); errors.Is(err, tree.ErrInvalid) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrMisbehaved, err)
	}
	return frame, nil
}

// keep fetches from a peer every blob of a tree that is not yet held, and reports whether it took all that came.
func (sv *Service) keep(ctx context.Context, from peer.ID, t *tree.Tree) bool {
	release, err := sv.keeping.Take(ctx, from)
	if err != nil {
		return false
	}
	defer release()
	publisher := t.Head.Version.Publisher
	if err := sv.fetchMany(ctx, supplier{id: from}, publisher, slices.Collect(t.Blobs())); err != nil {
		return false
	}
	var files []tree.Blob // known only now that the manifests are held
	for r := range t.Records() {
		if r.HasPublicFiles() {
			files = append(files, sv.lacking(publisher, sv.store.Files(publisher, r))...)
		}
	}
	return sv.fetchMany(ctx, supplier{id: from}, publisher, files) == nil
}

// Prefetch gets many blobs of one publisher, in bulk where it can.
func (sv *Service) Prefetch(ctx context.Context, publisher peer.ID, wanted []tree.Blob) error {
	keepers := xslices.AtMost(kad.KeeperCount, sv.router.LikelyKeepers(publisher))
	sources := append([]peer.ID{sv.replica.Via(publisher), publisher}, keepers...)
	for _, from := range slices.DeleteFunc(sources, func(id peer.ID) bool { return id == "" }) {
		if err := sv.fetchMany(ctx, supplier{id: from}, publisher, wanted); errors.Is(err, ErrNoRoom) {
			return err
		}
	}
	for _, b := range sv.lacking(publisher, wanted) {
		if _, _, err := sv.fetch(ctx, publisher, b); err != nil && !errors.Is(err, tree.ErrInvalid) {
			return err
		}
	}
	return nil
}

func (sv *Service) holdsAny(t *tree.Tree) bool {
	for b := range t.Blobs() {
		if sv.store.Has(t.Head.Version.Publisher, b) {
			return true
		}
	}
	return false
}

// lacking returns those that are worth fetching.
func (sv *Service) lacking(publisher peer.ID, wanted []tree.Blob) []tree.Blob {
	return slices.DeleteFunc(slices.Clone(wanted), func(b tree.Blob) bool {
		return sv.store.Has(publisher, b) || sv.invalid.Contains(claimOf(b))
	})
}

// fetchMany saves those that the peer has. One that it lacks has most likely
// been replaced, and comes with the next head.
func (sv *Service) fetchMany(ctx context.Context, from supplier, publisher peer.ID, wanted []tree.Blob) error {
	wanted = sv.lacking(publisher, wanted)
	if len(wanted) == 0 {
		return nil
	}
	// Small ones first, so that a few large files do not hold up every skill.
	// Then in the store's order, so that each write touches few of its pages.
	slices.SortFunc(wanted, func(a, b tree.Blob) int {
		return cmp.Or(cmp.Compare(a.Size/wire.MaxMessageSize, b.Size/wire.MaxMessageSize), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
	wanted = slices.CompactFunc(wanted, tree.Blob.Equal)
	_, err := sv.download(ctx, from, publisher, wanted...)
	if errors.Is(err, tree.ErrInvalid) {
		return nil
	}
	return err
}

// Serve sends the blobs of a publisher that a peer asks for, and passes on for so many hops the requests for those that it lacks.
func (sv *Service) Serve(s *wire.Stream, publisher peer.ID, hops int) error {
	return wire.ServeBatches(s, func(ref blobRef) error { return sv.serveOne(s, publisher, ref, min(hops, wire.MaxHops)) })
}

// serveOne sends only a blob that a public head refers to, or a file that the node shares with the peer.
func (sv *Service) serveOne(s *wire.Stream, publisher peer.ID, ref blobRef, hops int) error {
	r := sv.store.Record(publisher, ref.ID)
	b, listed := r.BlobWithHash(ref.Hash)
	if !listed {
		if r.HasPublicFiles() && !sv.store.Has(publisher, r.Blob(tree.NativeBlob)) {
			sv.supply(s, publisher, r.Blob(tree.NativeBlob), hops) // which saves it
		}
		b, listed = sv.store.File(s.Peer, publisher, ref.ID, ref.Hash)
	}
	if !listed {
		return s.WriteFrame(nil)
	}
	if size := int64(b.Size); size > wire.MaxMessageSize {
		if err := sv.largeWrites.Acquire(s.Context(), size); err != nil {
			return err
		}
		defer sv.largeWrites.Release(size)
	}
	return s.WriteFrame(sv.supply(s, publisher, b, hops))
}

// supply finds a blob for a peer, or returns nil.
func (sv *Service) supply(s *wire.Stream, publisher peer.ID, b tree.Blob, hops int) []byte {
	if data := sv.store.Load(publisher, b); data != nil || hops <= 0 || publisher == sv.Self {
		return data
	}
	// Heads travel over open connections, so the way back leads through any NAT.
	next := sv.replica.Via(publisher)
	if sv.transport.Connected(publisher) {
		next = publisher
	}
	if next == s.Peer || !sv.transport.Connected(next) {
		return nil
	}
	if err := s.Charge(forwardCost); err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.Context(), blobTimeout+wire.TransferTime(b.Size))
	defer cancel()
	data, _ := sv.download(ctx, supplier{id: next, hops: hops - 1}, publisher, b) // to the asker, a failure is one more peer without it
	return data
}
