package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/skill"
)

const (
	// Provider records outlive their publishers, so dialling them is bounded.
	maxProviderDials = 128
	// partialQuorum peers that each leave something out are as good as one that does not.
	partialQuorum = 3
	// maxHeadStart is how long the first peer is synced from alone.
	maxHeadStart = 3 * time.Second
)

// Syncer is a Mesh that can also bring in whole trees. Package mesh documents the methods.
type Syncer interface {
	Mesh
	SyncFrom(ctx context.Context, from peer.ID) (partial bool, err error)
	Fetch(ctx context.Context, from, publisher peer.ID) error
}

// Finder looks publishers up by their types' keys, with no neighbours.
type Finder struct {
	wire.Env
	replica   *replica.Replica
	transport *wire.Transport
	router    *kad.Router
	mesh      Syncer
}

// NewFinder returns a finder that puts what it finds in the replica.
func NewFinder(env wire.Env, r *replica.Replica, t *wire.Transport, router *kad.Router, mesh Syncer) *Finder {
	return &Finder{Env: env, replica: r, transport: t, router: router, mesh: mesh}
}

// Lookup brings in the trees of some types' publishers.
// It tries again, patiently, if it gave up on a peer and those that answered may not have had everything.
func (f *Finder) Lookup(ctx context.Context, types []skill.Type) error {
	l := f.try(ctx, types, wire.Brief)
	if l.caller.GaveUp() && l.whole == 0 && l.partial < partialQuorum {
		l = f.try(ctx, types, wire.Patient)
	}
	f.router.AddConnected()
	if l.whole+l.partial == 0 {
		return errors.Join(fmt.Errorf("%w: %s", wire.ErrUnreachable, strings.Join(l.causes, "; ")), ctx.Err())
	}
	return ctx.Err()
}

func (f *Finder) try(ctx context.Context, types []skill.Type, m wire.Margins) *lookup {
	l := &lookup{Finder: f, caller: f.transport.NewCaller(m, f.mesh.Dial), firstDone: loop.NewSignal(), syncs: map[peer.ID]*sharedSync{}}
	defer l.caller.Close()
	contacts := f.mesh.ContactIDs()
	var running sync.WaitGroup
	for _, capability := range types {
		running.Go(func() { l.lookUpType(ctx, capability, contacts) })
	}
	// Contacts are asked wherever they are, since they may not know each other.
	for i, err := range l.syncFromAll(ctx, contacts) {
		if err != nil {
			l.causes = append(l.causes, fmt.Sprintf("%s: %s", contacts[i], wire.Diagnose(contacts[i], err, nil).Message))
		}
	}
	running.Wait()
	return l
}

// lookup is one try, for any number of types.
type lookup struct {
	*Finder
	caller *wire.Caller
	causes []string // why contacts failed

	begun     atomic.Bool // the first sync
	firstDone loop.Signal // closed when it ends

	mu             sync.Mutex
	syncs          map[peer.ID]*sharedSync
	whole, partial int // the peers synced from, by what they said of themselves
}

type sharedSync struct {
	done chan struct{}
	err  error
}

func (l *lookup) lookUpType(ctx context.Context, capability skill.Type, contacts []peer.ID) {
	key := kad.RoutingKey(capability)
	asked, dialled := map[peer.ID]bool{}, map[peer.ID]bool{}
	for holders := range l.router.Walk(ctx, l.caller, key, kad.BucketSize, contacts...) {
		l.syncFromAll(ctx, holders)
		var missing []peer.ID
		for _, provider := range l.providers(ctx, key, takeNew(asked, xslices.AtMost(kad.HolderCount, holders))) {
			if len(dialled) < maxProviderDials && !dialled[provider.ID] && l.lacks(provider.ID) {
				l.router.NoteAddrs(provider)
				dialled[provider.ID] = true
				missing = append(missing, provider.ID)
			}
		}
		xslices.MapParallel(missing, func(id peer.ID) error { // a stale record is no failure
			return l.caller.Call(ctx, id, func(ctx context.Context) error { return l.mesh.Fetch(ctx, id, id) })
		})
	}
}

// syncFromAll syncs from each peer once, however many types it is a holder of.
func (l *lookup) syncFromAll(ctx context.Context, ids []peer.ID) []error {
	return xslices.MapParallel(ids, func(id peer.ID) error {
		l.mu.Lock()
		s, begun := l.syncs[id]
		if !begun {
			s = &sharedSync{done: make(chan struct{})}
			l.syncs[id] = s
		}
		l.mu.Unlock()
		if !begun {
			s.err = l.caller.Call(ctx, id, func(ctx context.Context) error { return l.syncFrom(ctx, id) })
			close(s.done)
		}
		<-s.done
		return s.err
	})
}

func (l *lookup) syncFrom(ctx context.Context, id peer.ID) error {
	// The first brings nearly everything, which makes comparing with the rest cheap.
	first := !l.begun.Swap(true)
	if first {
		defer close(l.firstDone)
	} else {
		l.firstDone.Wait(ctx, maxHeadStart)
	}
	partial, err := l.mesh.SyncFrom(ctx, id)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if partial {
		l.partial++
	} else {
		l.whole++
	}
	return nil
}

// providers asks some peers for their provider records of key. A provider may come more than once.
func (l *lookup) providers(ctx context.Context, key string, from []peer.ID) []*peer.AddrInfo {
	return slices.Concat(xslices.MapParallel(from, func(id peer.ID) (providers []*peer.AddrInfo) {
		_ = l.caller.Call(ctx, id, func(ctx context.Context) (err error) { // the others have the same
			providers, err = l.router.Providers(ctx, id, key)
			return err
		})
		return providers
	})...)
}

// lacks reports whether only the provider itself can say what it lists. A head that
// the holders have settles that, also if it has expired, is stopped or lists nothing.
func (l *lookup) lacks(provider peer.ID) bool {
	l.mu.Lock()
	_, synced := l.syncs[provider]
	l.mu.Unlock()
	uncovered := l.replica.Tree(provider) == nil || (l.replica.Via(provider) == provider && !synced) // as in an earlier lookup
	return uncovered && provider != l.Self && l.replica.Accepts(provider)
}
