package kad_test

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/testpeer"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

var key = kad.RoutingKey(skill.API)

// chain returns peers that each know only the one before and the one after.
func chain(net *testpeer.Net, length int) (peers []*testpeer.Peer) {
	peers = append(peers, net.Add())
	for len(peers) < length {
		peers = append(peers, net.Add(peers[len(peers)-1]))
	}
	for _, p := range peers {
		p.Router.AddConnected()
	}
	return peers
}

func byDistance(peers ...*testpeer.Peer) []peer.ID {
	ids := xslices.Map(peers, func(p *testpeer.Peer) peer.ID { return p.Self })
	return kbucket.SortClosestPeers(ids, kbucket.ConvertKey(key))
}

// firstOfWalk returns what a walk first yields.
func firstOfWalk(net *testpeer.Net, from *testpeer.Peer) []peer.ID {
	caller := from.Transport.NewCaller(wire.Patient, from.Transport.DialWithBackoff)
	defer caller.Close()
	for found := range from.Router.Walk(net.Context(), caller, key, kad.BucketSize) {
		return found
	}
	return nil
}

func TestAWalkFindsPeersThatOnlyOthersKnow(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		peers := chain(net, 10)
		testkit.WantEqual(net, "found", firstOfWalk(net, peers[0]), byDistance(peers[1:]...))
	})
}

func TestAWalkDoesNotWaitForAFrozenPeer(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		peers := chain(net, 5)
		peers[4].Host.SetStreamHandler(kad.Protocol, func(s network.Stream) {
			_, _ = io.Copy(io.Discard, s)
			_ = s.Reset()
		})
		began := time.Now()
		testkit.WantEqual(net, "found", firstOfWalk(net, peers[0]), byDistance(peers[1:4]...))
		if took := time.Since(began); took > 100*time.Millisecond {
			net.Errorf("it took %v", took)
		}
	})
}

func TestAPeerThatSaidGoodbyeIsNotAmongTheNearest(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		peers := chain(net, 3)
		middle := peers[1]
		testkit.WantEqual(net, "nearest", middle.Router.Nearest(key), byDistance(peers[0], peers[2]))
		middle.Transport.NoteGoodbye(peers[0].Self)
		testkit.WantEqual(net, "nearest", middle.Router.Nearest(key), byDistance(peers[2]))
	})
}

func TestProviderRecordsAreTakenOnlyForTypeKeys(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		holder := net.Add()
		provider, asker := net.Add(holder), net.Add(holder)
		for key, want := range map[string]int{key: 1, kad.RoutingKey("no such type"): 0} {
			provider.Router.Provide(net.Context(), key, []peer.ID{holder.Self})
			synctest.Wait()
			found, err := asker.Router.Providers(net.Context(), holder.Self, key)
			testkit.Must(net, err)
			testkit.WantEqual(net, "providers", len(found), want)
		}
	})
}
