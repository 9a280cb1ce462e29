package presence_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/presence"
	"github.com/skillnode/skillnode/dht/internal/testpeer"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node/listing"
)

// watcher is a peer that answers pings, and stands witness.
type watcher struct {
	*testpeer.Peer
	tracker *presence.Tracker
	checker *presence.Checker
}

func start(p *testpeer.Peer) watcher {
	tracker := presence.NewTracker(p.Env, p.Transport, nil)
	checker := presence.NewChecker(p.Env, p.Replica, p.Transport, p.Router, tracker)
	tracker.Start()
	p.Tasks.Go(checker.CheckLost)
	p.Transport.Serve(func(s *wire.Stream, req *wire.Request) error {
		if req.Op == wire.OpWitness {
			return checker.ServeWitness(s, peer.ID(req.Publisher), req.Hops)
		}
		return s.Send(false)
	})
	return watcher{Peer: p, tracker: tracker, checker: checker}
}

func (w watcher) wantCheck(net *testpeer.Net, of watcher, want listing.Presence) {
	net.Helper()
	testkit.WantEqual(net, "the check", w.checker.Check(net.Context(), of.Self), want)
}

func TestAPeerThatWasDialledIsUnreachableUntilItConnectsAgain(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		other := start(net.Add())
		w := start(net.Add(other.Peer))
		w.wantCheck(net, other, listing.Connected)

		mend := net.Cut(w.Peer, other.Peer)
		testkit.WantEqual(net, "before a check", w.tracker.Of(other.Self), listing.Unknown)
		w.wantCheck(net, other, listing.Unreachable)
		testkit.WantEqual(net, "after it", w.tracker.Of(other.Self), listing.Unreachable)

		mend()
		testkit.Must(net, other.Transport.Dial(net.Context(), w.Info()))
		synctest.Wait()
		testkit.WantEqual(net, "after its return", w.tracker.Of(other.Self), listing.Connected)
	})
}

func TestAWitnessSpeaksForAPublisherThatCannotBeDialled(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		witness := start(net.Add())
		hidden, asker := start(net.Add(witness.Peer)), start(net.Add(witness.Peer))
		net.Cut(asker.Peer, hidden.Peer)
		asker.wantCheck(net, hidden, listing.Unknown) // nobody is asked about a peer that publishes nothing

		author := testnet.NewAuthor(net)
		author.Key = hidden.Key
		published := author.Tree("skill")
		testkit.Must(net, errors.Join(witness.Hold(published, hidden.Self), asker.Hold(published, witness.Self)))
		asker.wantCheck(net, hidden, listing.Connected)

		net.Cut(witness.Peer, hidden.Peer)
		asker.wantCheck(net, hidden, listing.Unknown) // it had no reason to stay connected
		witness.checker.NoteKeptHere(hidden.Self)
		asker.wantCheck(net, hidden, listing.Unreachable)
	})
}

func TestALostNeighbourHasAMomentToReturn(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		w, neighbour := start(net.Add()), start(net.Add())
		testkit.Must(net, neighbour.Transport.Dial(net.Context(), w.Info()))
		net.Cut(w.Peer, neighbour.Peer)
		w.tracker.NoteLost(neighbour.Self)

		time.Sleep(2 * time.Second)
		testkit.WantEqual(net, "at first", w.tracker.Sightings()[neighbour.Self].Presence, listing.Unknown)
		time.Sleep(2 * time.Second)
		testkit.WantEqual(net, "later", w.tracker.Sightings()[neighbour.Self].Presence, listing.Unreachable)
	})
}
