package dht

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/skill"
)

const (
	// Provider records outlive their publishers, so dialling them is bounded in number and time.
	maxProviderDials = 128
	providerDialers  = 32
	providerTimeout  = 3 * time.Second

	// A lookup waits this long for peers that do not answer, since others hold the same.
	slowPeerWait = 3 * time.Second
)

// ErrUnreachable means that no peer that could have answered was reached.
var ErrUnreachable = errors.New("no peer could be reached")

// finder looks publishers up by their types' keys, with no neighbours.
type finder struct {
	env
	replica   *replica.Replica
	transport *transport
	router    *router
	contacts  *contacts
	syncer    *syncer
}

func (f *finder) lookUp(ctx context.Context, types []skill.Type) error {
	if err := f.bootstrap(ctx); err != nil {
		return err
	}
	var lookups errgroup.Group
	for _, capability := range types {
		lookups.Go(func() error { return f.lookUpType(ctx, capability) })
	}
	return lookups.Wait()
}

// bootstrap calls the contacts, to start a lookup from.
func (f *finder) bootstrap(ctx context.Context) error {
	const grace = 500 * time.Millisecond // for the rest, once one has answered
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(2*dialTimeout, cancel)
	defer giveUp.Stop()
	startGrace := sync.OnceFunc(func() { giveUp.Reset(grace) })

	causes := inParallel(f.contacts.ids(), func(id peer.ID) string {
		if err := f.contacts.call(ctx, id); err != nil {
			return fmt.Sprintf("%s: %s", id, diagnose(id, err, nil).Message)
		}
		startGrace()
		return ""
	})
	f.router.addConnected()
	if !slices.Contains(causes, "") && f.router.tableSize() == 0 {
		return fmt.Errorf("%w: %s", ErrUnreachable, strings.Join(causes, "; "))
	}
	return nil
}

func (f *finder) lookUpType(ctx context.Context, capability skill.Type) error {
	holders := f.holders(ctx, routingKey(capability))
	// The first brings nearly everything, which makes comparing with the rest cheap.
	first, cancel := context.WithTimeout(ctx, slowPeerWait)
	f.syncer.syncFromAll(first, atMost(1, holders), oneWay)
	cancel()
	reached := f.syncer.syncFromAll(ctx, holders, oneWay)
	if !reached {
		return errors.Join(ErrUnreachable, ctx.Err())
	}

	var dials errgroup.Group
	dials.SetLimit(providerDialers)
	for _, provider := range f.missingProviders(ctx, holders, capability) {
		dials.Go(func() error {
			dialCtx, cancel := context.WithTimeout(ctx, providerTimeout)
			defer cancel()
			if err := f.transport.host.Connect(dialCtx, *provider); err != nil {
				return err
			}
			return f.syncer.fetch(ctx, provider.ID, []peer.ID{provider.ID})
		})
	}
	_ = dials.Wait() // a stale record is no failure
	return ctx.Err()
}

// holders returns the connected peers to ask about key, nearest first.
func (f *finder) holders(ctx context.Context, key string) []peer.ID {
	ctx, cancel := context.WithTimeout(ctx, slowPeerWait)
	defer cancel()
	found := f.router.closest(ctx, key)
	holders := atMost(bucketSize, slices.DeleteFunc(f.router.nearest(key, found...), f.transport.away))
	// Contacts are asked wherever they are, since they may not know each other.
	for _, id := range slices.DeleteFunc(f.contacts.ids(), f.transport.away) {
		if !slices.Contains(holders, id) {
			holders = append(holders, id)
		}
	}
	return holders
}

// missingProviders returns those of a type's providers of whom we hold no live head that lists it.
func (f *finder) missingProviders(ctx context.Context, holders []peer.ID, capability skill.Type) []*peer.AddrInfo {
	var missing []*peer.AddrInfo
	seen := map[peer.ID]bool{f.self: true}
	for _, provider := range f.router.providers(ctx, routingKey(capability), atMost(holderCount, holders)) {
		t := f.replica.Tree(provider.ID)
		covered := t != nil && t.Head.Live(f.now()) && len(t.Head.Pages[capability]) > 0
		if !seen[provider.ID] && !covered && f.replica.Accepts(provider.ID) {
			seen[provider.ID], missing = true, append(missing, provider)
		}
	}
	// Those never heard of come first; the rest have most likely stopped or withdrawn.
	return atMost(maxProviderDials, preferring(missing, func(p *peer.AddrInfo) bool { return f.replica.Tree(p.ID) == nil }))
}
