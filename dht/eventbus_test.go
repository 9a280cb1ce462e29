package dht_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/libp2p/go-libp2p/core/event"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
)

func TestIdentifyMessagesDoNotBlockAHostThatCloses(t *testing.T) {
	h, err := dht.NewHost(dht.HostConfig{Key: testnet.NewAuthor(t).Key})
	must(t, err)
	identify, err := h.EventBus().Emitter(new(event.EvtPeerIdentificationCompleted))
	must(t, err)
	must(t, h.Close())

	var done atomic.Bool
	go func() {
		for range 100 { // more than a subscription buffers
			if err := identify.Emit(event.EvtPeerIdentificationCompleted{}); err != nil {
				t.Error(err)
			}
		}
		done.Store(true)
	}()
	testkit.Eventually(t, func() error {
		if !done.Load() {
			return errors.New("a subscription that nobody reads blocks the bus")
		}
		return nil
	})
}
