package dht

import (
	"sync"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/event"
	"go.uber.org/fx"
)

// closeObserverSubscription works around a fault of go-libp2p, still in v0.55. When a host closes, its manager of
// observed addresses stops reading identify events, but stays subscribed. If 17 more arrive, as they do
// when many peers stop together, the bus blocks and Close never returns.
func closeObserverSubscription() libp2p.Option {
	return libp2p.WithFxOption(fx.Decorate(func(bus event.Bus, lifecycle fx.Lifecycle) event.Bus {
		b := &observedBus{Bus: bus}
		lifecycle.Append(fx.StopHook(b.closeObserver)) // hooks stop in reverse order, so this follows the manager's
		return b
	}))
}

// observedBus remembers that manager's subscription, which is the first to identify events alone.
type observedBus struct {
	event.Bus
	first    sync.Once
	observer event.Subscription
}

func (b *observedBus) Subscribe(kind any, options ...event.SubscriptionOpt) (event.Subscription, error) {
	subscription, err := b.Bus.Subscribe(kind, options...)
	if _, ok := kind.(*event.EvtPeerIdentificationCompleted); ok {
		b.first.Do(func() { b.observer = subscription })
	}
	return subscription, err
}

func (b *observedBus) closeObserver() error {
	if b.observer == nil {
		return nil
	}
	return b.observer.Close()
}
