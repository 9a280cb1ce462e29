package mesh_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/mesh"
	"github.com/skillnode/skillnode/dht/internal/testpeer"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
)

// member is a peer that runs a mesh.
type member struct {
	*testpeer.Peer
	mesh *mesh.Mesh
	lost atomic.Int64 // links that ended without a goodbye
}

func start(p *testpeer.Peer, cfg mesh.Config) *member {
	m := &member{Peer: p}
	cfg.Replica, cfg.Transport, cfg.Router = p.Replica, p.Transport, p.Router
	cfg.OnContacts = func() {}
	cfg.OnLost = func(peer.ID) { m.lost.Add(1) }
	m.mesh = mesh.New(p.Env, cfg)
	changes := loop.NewQueue(p.Tasks)
	p.OnChange = func(c replica.Change) { changes.Add(func() { m.mesh.Announce(c.Before, c.After) }) }
	p.Transport.Serve(func(s *wire.Stream, req *wire.Request) error {
		switch req.Op {
		case wire.OpLink:
			return m.mesh.ServeLink(s, req.Spare)
		case wire.OpCompare:
			return m.mesh.ServeCompare(s, req)
		case wire.OpFetch:
			return m.mesh.ServeFetch(s, req.Publishers)
		default:
			return s.Send(false)
		}
	})
	m.mesh.Start(func() {})
	return m
}

func seededBy(seed *member) mesh.Config { return mesh.Config{Seeds: []peer.AddrInfo{seed.Info()}} }

func remembering(members ...*member) (cfg mesh.Config) {
	for _, m := range members {
		cfg.Remembered = append(cfg.Remembered, mesh.Contact{AddrInfo: m.Info(), SeenAt: time.Now()})
	}
	return cfg
}

// publish gives the member a new publisher's tree.
func (m *member) publish(net *testpeer.Net) tree.Version {
	t := testnet.NewAuthor(net).Tree("skill")
	testkit.Must(net, m.Hold(t, ""))
	return t.Head.Version
}

func (m *member) await(net *testpeer.Net, limit time.Duration, v tree.Version) {
	net.Helper()
	testkit.Within(net, limit, func() error {
		if m.Replica.Wants(v) {
			return errors.New("the tree has not arrived")
		}
		return nil
	})
}

func TestJoiningSyncsBothWaysAndNoticesCarryWhatFollows(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		seed := start(net.Add(), mesh.Config{})
		earlier := seed.publish(net)
		joiner := start(net.Add(), seededBy(seed))
		own := joiner.publish(net)

		<-joiner.mesh.Joined()
		testkit.WantEqual(net, "lacks the seed's tree once joined", joiner.Replica.Wants(earlier), false)
		testkit.WantEqual(net, "reasons to be incomplete", len(joiner.mesh.Incomplete()), 0)
		seed.await(net, time.Second, own)
		joiner.await(net, time.Second, seed.publish(net))
	})
}

func TestALostNeighbourIsReportedAndCalledUntilItAnswers(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		first := start(net.Add(), mesh.Config{})
		second := start(net.Add(), remembering(first))
		<-second.mesh.Joined()

		mend := net.Cut(first.Peer, second.Peer)
		missed := first.publish(net)
		time.Sleep(time.Minute)
		if second.lost.Load() == 0 || len(second.mesh.Problems()) != 1 {
			net.Errorf("%d links lost, and these problems: %v", second.lost.Load(), second.mesh.Problems())
		}
		mend()
		second.await(net, 4*time.Second, missed)
	})
}

func TestANeighbourThatSaysGoodbyeIsForgotten(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		seed := start(net.Add(), mesh.Config{})
		visitor := start(net.Add(), seededBy(seed))
		time.Sleep(time.Minute)
		testkit.WantEqual(net, "contacts", seed.mesh.ContactIDs(), []peer.ID{visitor.Self})

		began := time.Now()
		visitor.mesh.Leave()
		testkit.WantEqual(net, "the wait for the seed to hang up", time.Since(began), 0)
		synctest.Wait()
		testkit.WantEqual(net, "contacts", len(seed.mesh.ContactIDs()), 0)
		testkit.WantEqual(net, "links lost", seed.lost.Load(), 0)
	})
}

func TestAPeerMetJustBeforeLeavingIsRemembered(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		staying := start(net.Add(), mesh.Config{})
		leaving := start(net.Add(staying.Peer), mesh.Config{})
		testkit.WantEqual(net, "contacts before", len(leaving.mesh.ContactIDs()), 0)
		leaving.mesh.Leave()
		testkit.WantEqual(net, "contacts", leaving.mesh.ContactIDs(), []peer.ID{staying.Self})
	})
}

// The server cannot dial into the office, and the office has nobody else outside.
func TestAnOfficeCallsItsLastOutsidePeerAfterAGoodbye(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		server := start(net.AddAt("/ip4/11.0.0.1/tcp/7471"), mesh.Config{})
		colleague := start(net.AddAt("/ip4/10.0.0.1/tcp/7471"), mesh.Config{})
		net.Cut(colleague.Peer, server.Peer)
		desk := start(net.AddAt("/ip4/10.0.0.2/tcp/7471"), remembering(server, colleague))
		time.Sleep(time.Minute)

		server.mesh.Leave()
		mend := net.Cut(desk.Peer, server.Peer)
		server.Transport.Stop()
		server.Tasks.Stop()
		time.Sleep(time.Minute)
		mend()
		testkit.Within(net, 10*time.Second, func() error {
			if desk.Transport.Away(server.Self) {
				return errors.New("the server has not been called")
			}
			return nil
		})
	})
}
