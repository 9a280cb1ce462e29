package mesh

import (
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/base/loop"
)

func TestOnlyASyncBegunAfterAPauseEndsIt(t *testing.T) {
	env := wire.Env{Now: time.Now, PeersChanged: loop.NewSignal()}
	cfg, ns := Config{Transport: wire.NewTransport(env, nil)}, &neighbours{}
	r := newReadiness(env, cfg, ns, newContacts(env, cfg, ns))
	pause := func() { r.tick(time.Now().Add(-2 * minPause)) }

	pause()
	if !r.isReady() {
		t.Fatal("a lone node has nothing to catch up with")
	}

	const neighbour = peer.ID("with no address")
	ns.links = []*link{{peer: neighbour}}
	before := r.currentRound()
	r.noteSynced(neighbour, compareReply{Ready: true}, before)
	pause()
	r.noteSynced(neighbour, compareReply{Ready: true}, before)
	if r.isReady() {
		t.Fatal("ready after a sync from before the pause")
	}
	r.noteSynced(neighbour, compareReply{Ready: true}, r.currentRound())
	if !r.isReady() {
		t.Fatal("not ready after a new sync")
	}

	r.review()
	pause()
	ns.links = nil
	if r.isReady() {
		t.Fatal("ready because the link ended before the pause was noticed")
	}
}
