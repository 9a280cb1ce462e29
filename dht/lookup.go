package dht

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

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/skill"
)

const (
	// Provider records outlive their publishers, so dialling them is bounded.
	maxProviderDials = 128
	// maxHeadStart is how long the first peer is synced from alone.
	maxHeadStart = 3 * time.Second
)

var (
	// brief is enough when others hold the same as a peer that is given up.
	brief = margins{forDial: 500 * time.Millisecond, forReply: 800 * time.Millisecond}
	// patient lets a distant peer answer although the first was near.
	patient = margins{forDial: 2 * time.Second, forReply: 5 * time.Second}
)

// ErrUnreachable means that no peer that could have answered was reached.
var ErrUnreachable = errors.New("no peer could be reached")

// finder looks publishers up by their types' keys, with no neighbours.
type finder struct {
	env
	replica  *replica.Replica
	router   *router
	contacts *contacts
	syncer   *syncer
}

// lookUp tries again, patiently, if it gave up on a peer and those that answered may not have had everything.
func (f *finder) lookUp(ctx context.Context, types []skill.Type) error {
	l := f.try(ctx, types, brief)
	if l.caller.gaveUp.Load() && l.whole == 0 && l.partial < partialQuorum {
		l = f.try(ctx, types, patient)
	}
	f.router.addConnected()
	if l.whole+l.partial == 0 {
		return errors.Join(fmt.Errorf("%w: %s", ErrUnreachable, strings.Join(l.causes, "; ")), ctx.Err())
	}
	return ctx.Err()
}

func (f *finder) try(ctx context.Context, types []skill.Type, m margins) *lookup {
	l := &lookup{finder: f, caller: newCaller(f.router.transport, m, f.contacts.call), firstDone: loop.NewSignal(), syncs: map[peer.ID]*sharedSync{}}
	defer l.caller.close()
	contacts := f.contacts.ids()
	var running sync.WaitGroup
	for _, capability := range types {
		running.Go(func() { l.lookUpType(ctx, capability, contacts) })
	}
	// Contacts are asked wherever they are, since they may not know each other.
	for i, err := range l.syncFromAll(ctx, contacts) {
		if err != nil {
			l.causes = append(l.causes, fmt.Sprintf("%s: %s", contacts[i], diagnose(contacts[i], err, nil).Message))
		}
	}
	running.Wait()
	return l
}

// lookup is one try, for any number of types.
type lookup struct {
	*finder
	caller *caller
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
	key := routingKey(capability)
	asked, dialled := map[peer.ID]bool{}, map[peer.ID]bool{}
	for holders := range l.router.walk(ctx, l.caller, key, contacts...) {
		l.syncFromAll(ctx, holders)
		var missing []peer.ID
		for _, provider := range l.providers(ctx, key, takeNew(asked, atMost(holderCount, holders))) {
			if len(dialled) < maxProviderDials && !dialled[provider.ID] && l.lacks(provider.ID) {
				l.router.noteAddrs(provider)
				dialled[provider.ID], missing = true, append(missing, provider.ID)
			}
		}
		inParallel(missing, func(id peer.ID) error { // a stale record is no failure
			return l.caller.call(ctx, id, func(ctx context.Context) error { return l.syncer.fetch(ctx, id, []peer.ID{id}) })
		})
	}
}

// takeNew returns the ids that are not in seen, and adds them to it.
func takeNew(seen map[peer.ID]bool, ids []peer.ID) (fresh []peer.ID) {
	for _, id := range ids {
		if !seen[id] {
			seen[id], fresh = true, append(fresh, id)
		}
	}
	return fresh
}

// syncFromAll syncs from each peer once, however many types it is a holder of.
func (l *lookup) syncFromAll(ctx context.Context, ids []peer.ID) []error {
	return inParallel(ids, func(id peer.ID) error {
		l.mu.Lock()
		s, begun := l.syncs[id]
		if !begun {
			s = &sharedSync{done: make(chan struct{})}
			l.syncs[id] = s
		}
		l.mu.Unlock()
		if !begun {
			s.err = l.caller.call(ctx, id, func(ctx context.Context) error { return l.syncFrom(ctx, id) })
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
	theirs, err := l.syncer.compareAndPull(ctx, id, oneWay)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if theirs.Partial {
		l.partial++
	} else {
		l.whole++
	}
	return nil
}

// providers asks some peers for their provider records of key. A provider may come more than once.
func (l *lookup) providers(ctx context.Context, key string, from []peer.ID) []*peer.AddrInfo {
	return slices.Concat(inParallel(from, func(id peer.ID) (providers []*peer.AddrInfo) {
		_ = l.caller.call(ctx, id, func(ctx context.Context) (err error) { // the others have the same
			providers, _, err = l.router.messenger.GetProviders(ctx, id, []byte(key))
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
	return uncovered && provider != l.self && l.replica.Accepts(provider)
}
