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

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/skill"
)

const (
	// Provider records outlive their publishers, so dialling them is bounded in number and time.
	maxProviderDials = 128
	providerDialers  = 32
	providerTimeout  = 3 * time.Second

	// A lookup waits this long for peers that do not answer, since others hold the same.
	lookupPatience = 3 * time.Second
)

// ErrUnreachable means that no peer that could have answered was reached.
var ErrUnreachable = errors.New("no peer could be reached")

// Lookup brings in the trees of some types' publishers by their keys alone: from
// the nodes nearest each key, and then from the providers that those did not cover.
func (n *Network) Lookup(ctx context.Context, types []skill.Type) error {
	if err := n.enter(ctx); err != nil {
		return err
	}
	var lookups errgroup.Group
	for _, capability := range types {
		lookups.Go(func() error { return n.lookUp(ctx, capability) })
	}
	return lookups.Wait()
}

func (n *Network) lookUp(ctx context.Context, capability skill.Type) error {
	key := routingKey(capability)
	walkCtx, cancel := context.WithTimeout(ctx, lookupPatience)
	found := n.closest(walkCtx, key)
	cancel()
	away := func(id peer.ID) bool { return !n.connected(id) }
	holders := slices.DeleteFunc(n.nearest(key, found...), away)
	holders = holders[:min(len(holders), bucketSize)]
	// The peers named are asked wherever they are, since they may not know each other.
	for _, id := range slices.DeleteFunc(n.contacts.ids(), away) {
		if !slices.Contains(holders, id) {
			holders = append(holders, id)
		}
	}

	var reached atomic.Bool
	syncFrom := func(id peer.ID) {
		if n.syncFrom(ctx, id, oneWay) == nil {
			reached.Store(true)
		}
	}
	if len(holders) > 0 {
		// The first brings nearly everything, which makes comparing with the rest cheap.
		first, cancel := context.WithTimeout(ctx, lookupPatience)
		n.trySync(first, holders[0], oneWay)
		cancel()
		inParallel(holders, len(holders), syncFrom)
	}
	if !reached.Load() {
		return errors.Join(ErrUnreachable, ctx.Err())
	}

	inParallel(n.missingProviders(ctx, holders, capability), providerDialers, func(provider peer.AddrInfo) {
		dialCtx, cancel := context.WithTimeout(ctx, providerTimeout)
		defer cancel()
		if n.host.Connect(dialCtx, provider) == nil {
			_ = n.fetch(ctx, provider.ID, []peer.ID{provider.ID}) // a stale record is no failure
		}
	})
	return ctx.Err()
}

// missingProviders returns those of a type's providers of whom we hold no live head that lists it.
func (n *Network) missingProviders(ctx context.Context, holders []peer.ID, capability skill.Type) []peer.AddrInfo {
	messenger, err := pb.NewProtocolMessenger(n.kad.MessageSender())
	if err != nil {
		return nil
	}
	var mu sync.Mutex
	var missing []peer.AddrInfo
	seen := map[peer.ID]bool{n.self: true}
	inParallel(holders[:min(len(holders), holderCount)], holderCount, func(holder peer.ID) {
		providers, _, _ := messenger.GetProviders(ctx, holder, TypeKey(capability).Hash()) // the others have the same
		mu.Lock()
		defer mu.Unlock()
		for _, provider := range providers {
			t := n.replica.Tree(provider.ID)
			covered := t != nil && t.Head.Live(n.cfg.Now()) && len(t.Head.Pages[capability]) > 0
			if !seen[provider.ID] && !covered && n.replica.Accepts(provider.ID) {
				seen[provider.ID], missing = true, append(missing, *provider)
			}
		}
	})
	// Those never heard of come first; the rest have most likely stopped or withdrawn.
	known := func(p peer.AddrInfo) bool { return n.replica.Tree(p.ID) != nil }
	missing = slices.Concat(
		slices.DeleteFunc(slices.Clone(missing), known),
		slices.DeleteFunc(missing, func(p peer.AddrInfo) bool { return !known(p) }),
	)
	return missing[:min(len(missing), maxProviderDials)]
}

// enter calls the peers named, to start a lookup from.
func (n *Network) enter(ctx context.Context) error {
	const grace = 500 * time.Millisecond // for the rest, once one has answered
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(2*dialTimeout, cancel)
	defer giveUp.Stop()
	hurry := sync.OnceFunc(func() { giveUp.Reset(grace) })

	var mu sync.Mutex
	var causes []string
	ids := n.contacts.ids()
	inParallel(ids, len(ids), func(id peer.ID) {
		if err := n.call(ctx, id); err == nil {
			hurry()
		} else {
			mu.Lock()
			defer mu.Unlock()
			causes = append(causes, fmt.Sprintf("%s: %s", id, diagnose(id, err, nil).Message))
		}
	})
	if n.adoptConnected(); len(causes) == len(ids) && n.kad.RoutingTable().Size() == 0 {
		return fmt.Errorf("%w: %s", ErrUnreachable, strings.Join(causes, "; "))
	}
	return nil
}
