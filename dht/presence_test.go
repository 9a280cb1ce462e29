package dht_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// watch is a small network, a publisher in it, and an observer whose view of the publisher is under test.
type watch struct {
	*testing.T
	net                    *faultyNet
	seed, publisher, place *testnet.Machine
	id                     peer.ID // the publisher's
	observer               *member
	reported               sync.Map // what Presence said at the last OnPresence of each peer
}

func newWatch(t *testing.T, light bool, behindNAT bool) *watch {
	w := &watch{T: t, net: newFaultyNet(t)}
	w.seed = w.net.Add(node.Config{})
	w.net.Add(node.Config{}, w.seed)
	w.publisher = w.net.Prepare(node.Config{}, w.seed)
	if behindNAT {
		w.net.behindNAT.Store(w.publisher.ID(), true)
	}
	w.publisher.Start()
	w.id = w.publisher.Host.ID()
	testnet.PublishIDs(t, w.publisher.Node, "service")
	time.Sleep(time.Minute)

	w.place = w.net.Prepare(node.Config{})
	w.observer = &member{host: w.place.Boot()}
	w.observer.onPresence = func(id peer.ID) { w.reported.Store(id, w.observer.network.Presence(id)) }
	w.observer.start(t, light, time.Now, *host.InfoFromHost(w.seed.Host))
	if light {
		all := dht.Question{Query: dht.Query{Type: skill.API, Limit: dht.MaxHits}, Matches: func([]dht.Hit) bool { return true }}
		_, err := w.observer.network.Ask(t.Context(), all)
		must(t, err)
	}
	time.Sleep(time.Second)
	return w
}

func (w *watch) check(want listing.Presence) {
	w.Helper()
	began := time.Now()
	if got := w.observer.network.Check(w.Context(), w.id); got != want || time.Since(began) > time.Second {
		w.Fatalf("the check found %s after %v, want %s", got, time.Since(began), want)
	}
}

func (w *watch) await(limit time.Duration, want listing.Presence) {
	w.Helper()
	testkit.Within(w, limit, func() error {
		reported, _ := w.reported.LoadOrStore(w.id, listing.Unknown)
		if got := w.observer.network.Presence(w.id); got != want || reported != want {
			return fmt.Errorf("presence is %s, and was reported as %s; want %s", got, reported, want)
		}
		return nil
	})
}

func inEachMode(t *testing.T, behindNAT bool, test func(*watch)) {
	for name, light := range map[string]bool{"full": false, "light": true} {
		t.Run(name, func(t *testing.T) {
			testkit.InVirtualTime(t, func(t *testing.T) { test(newWatch(t, light, behindNAT)) })
		})
	}
}

const moment = 10 * time.Millisecond

func TestACheckTellsALivePublisherFromAKilledOne(t *testing.T) {
	inEachMode(t, false, func(w *watch) {
		w.check(listing.Connected)
		w.await(moment, listing.Connected)
		crash(w.publisher)
		w.check(listing.Unreachable)
		w.await(moment, listing.Unreachable)
		w.publisher.Start()
		time.Sleep(time.Second)
		for _, n := range w.net.Running() { // or a witness could end the check before its own dial
			if n != w.publisher.Node {
				w.net.frozen.Store(n.PeerID(), true)
			}
		}
		w.check(listing.Connected)
		w.await(moment, listing.Connected)
	})
}

func TestAFrozenPublisherFailsACheckThoughItIsConnected(t *testing.T) {
	inEachMode(t, false, func(w *watch) {
		w.check(listing.Connected)
		w.net.frozen.Store(w.publisher.ID(), true)

		impatient, cancel := context.WithTimeout(w.Context(), 100*time.Millisecond)
		defer cancel()
		if got := w.observer.network.Check(impatient, w.id); got != listing.Unknown {
			w.Errorf("a cancelled check found %s", got)
		}
		time.Sleep(2 * time.Second)
		w.await(0, listing.Connected)

		w.check(listing.Unreachable)
		w.await(moment, listing.Unreachable)
		w.net.frozen.Clear()
		w.check(listing.Connected)
		w.await(moment, listing.Connected)
	})
}

func TestOthersVouchForAPublisherBehindANAT(t *testing.T) {
	inEachMode(t, true, func(w *watch) {
		w.check(listing.Connected)
		w.await(moment, listing.Unknown)
		crash(w.publisher)
		w.check(listing.Unreachable)
	})
}

func TestWithNoWitnessAPublisherBehindANATIsUnknown(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		w := newWatch(t, true, true)
		for _, n := range w.net.Running() {
			w.net.frozen.Store(n.PeerID(), true)
		}
		w.check(listing.Unknown)
		w.await(moment, listing.Unknown)
	})
}

func TestANewerHeadEndsUnreachable(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		w := newWatch(t, false, true)
		w.net.frozen.Store(w.publisher.ID(), true)
		w.check(listing.Unreachable)
		w.net.frozen.Clear()
		testnet.PublishIDs(t, w.publisher.Node, "more")
		testkit.Within(t, time.Second, func() error {
			if w.observer.network.Presence(w.id) == listing.Unreachable {
				return errors.New("still unreachable")
			}
			return nil
		})
	})
}

func TestALostNeighbourIsUnreachableUntilItReturns(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		w := newWatch(t, false, false)
		w.await(5*time.Second, listing.Connected)
		time.Sleep(5 * time.Second)
		crash(w.publisher)
		w.await(5*time.Second, listing.Unreachable)
		w.publisher.Start()
		w.await(15*time.Second, listing.Connected)
	})
}

func TestANodeThatWasCutOffTakesBackItsVerdicts(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		w := newWatch(t, false, false)
		time.Sleep(10 * time.Second)
		w.net.Partition(w.place)
		w.await(5*time.Second, listing.Unreachable)

		// With no new connection between the two, only the return of others can clear it.
		w.net.behindNAT.Store(w.publisher.ID(), true)
		w.net.behindNAT.Store(w.place.ID(), true)
		w.net.Partition()
		w.await(4*time.Second, listing.Unknown)
		time.Sleep(10 * time.Second)
		w.await(0, listing.Unknown)
	})
}

func TestConcurrentChecksAreShared(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		slow := newRelay(t, mock.Prepare(node.Config{}).Boot())
		var pings atomic.Int64
		slow.intercept = func(int, frames) bool {
			pings.Add(1)
			time.Sleep(50 * time.Millisecond)
			return false
		}
		m := &member{host: mock.Prepare(node.Config{}).Boot()}
		m.start(t, true, time.Now)
		must(t, m.host.Connect(t.Context(), *host.InfoFromHost(slow.host)))
		var checks sync.WaitGroup
		for range 20 {
			checks.Go(func() {
				if got := m.network.Check(t.Context(), slow.host.ID()); got != listing.Connected {
					t.Error(got)
				}
			})
		}
		checks.Wait()
		if pings.Load() != 1 {
			t.Errorf("%d pings", pings.Load())
		}
	})
}
