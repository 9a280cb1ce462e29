package blobs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/blobs"
	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/testpeer"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

var (
	descriptor = testnet.Record("skill").Blob(tree.DescriptorBlob)
	content    = testnet.Descriptor("skill", skill.API, skill.Public).JSON()
)

// member is a peer that serves and keeps blobs. It is its own store, and a mesh with no links that pulls any tree at once.
type member struct {
	*testpeer.Peer
	service   *blobs.Service
	placer    *blobs.Placer
	held      sync.Map // a hash to its bytes
	published *tree.Tree
}

func (m *member) Record(publisher peer.ID, id string) *tree.Record {
	if id != "skill" || m.Replica.Tree(publisher) == nil {
		return nil
	}
	return descriptor.Record
}

func (m *member) Load(_ peer.ID, b tree.Blob) []byte {
	stored, _ := m.held.Load(b.Hash)
	data, _ := stored.([]byte)
	return data
}

func (m *member) Save(_ peer.ID, b tree.Blob, data []byte) bool {
	m.held.Store(b.Hash, data)
	return true
}

func (m *member) Has(publisher peer.ID, b tree.Blob) bool                  { return m.Load(publisher, b) != nil }
func (*member) Files(peer.ID, *tree.Record) []tree.Blob                    { return nil }
func (*member) File(_, _ peer.ID, _ string, _ tree.Hash) (tree.Blob, bool) { return tree.Blob{}, false }

func (*member) Neighbours() []peer.ID          { return nil }
func (m *member) Peers() []peer.ID             { return m.Transport.Peers() }
func (*member) Joining() bool                  { return false }
func (*member) AwaitFirstSync(context.Context) {}
func (m *member) Pull(_ context.Context, from peer.ID, _ tree.Version) error {
	return m.Hold(m.published, from)
}

// join starts a member that is connected to others, in a network with one published tree.
func join(p *testpeer.Peer, published *tree.Tree) *member {
	m := &member{Peer: p, published: published}
	m.service = blobs.NewService(p.Env, blobs.Config{Replica: p.Replica, Store: m, Transport: p.Transport, Router: p.Router, Mesh: m})
	m.placer = blobs.NewPlacer(m.service, func(peer.ID) {})
	p.Transport.Serve(func(s *wire.Stream, req *wire.Request) error {
		if req.Op == wire.OpOffer {
			return m.placer.ServeOffer(s, req.Version, req.Keep)
		}
		return m.service.Serve(s, peer.ID(req.Publisher), req.Hops)
	})
	return m
}

func newPublisher(net *testpeer.Net) *member {
	p, author := net.Add(), testnet.NewAuthor(net)
	author.Key = p.Key
	m := join(p, author.Tree("skill"))
	m.Replica.SetOwn(m.published)
	m.Save(m.Self, descriptor, content)
	return m
}

func (m *member) wantFetched(net *testpeer.Net, publisher *member) {
	net.Helper()
	data, err := m.service.Fetch(net.Context(), publisher.Self, descriptor)
	testkit.Must(net, err)
	testkit.WantEqual(net, "the blob", string(data), string(content))
}

func TestTheNearestPeersKeepAPublishersBlobsAndServeThem(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		publisher := newPublisher(net)
		members := map[peer.ID]*member{}
		for range 6 {
			m := join(net.Add(publisher.Peer), publisher.published)
			members[m.Self] = m
		}
		publisher.Router.AddConnected()
		publisher.placer.Flush(net.Context())

		nearest := publisher.Router.LikelyKeepers(publisher.Self)
		testkit.WantEqual(net, "candidates", len(nearest), len(members))
		for i, id := range nearest {
			testkit.WantEqual(net, fmt.Sprint("kept by peer ", i), members[id].Has(publisher.Self, descriptor), i < kad.KeeperCount)
		}

		asker := join(net.Add(members[nearest[1]].Peer), publisher.published)
		net.Cut(asker.Peer, publisher.Peer)
		asker.Router.AddConnected()
		asker.wantFetched(net, publisher)
	})
}

func TestARequestGoesBackTheWayThatTheHeadCame(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		publisher := newPublisher(net)
		relay := join(net.Add(publisher.Peer), publisher.published)
		asker := join(net.Add(relay.Peer), publisher.published)
		net.Cut(asker.Peer, publisher.Peer)
		testkit.Must(net, errors.Join(relay.Hold(publisher.published, publisher.Self), asker.Hold(publisher.published, relay.Self)))
		asker.wantFetched(net, publisher)
	})
}

func TestWrongBytesAreAnOffenceAndAreNotSaved(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		publisher := newPublisher(net)
		publisher.Save(publisher.Self, descriptor, bytes.ToUpper(content))
		asker := join(net.Add(publisher.Peer), publisher.published)

		if _, err := asker.service.Fetch(net.Context(), publisher.Self, descriptor); !errors.Is(err, wire.ErrUnreachable) {
			net.Errorf("got %v", err)
		}
		testkit.WantEqual(net, "saved", asker.Has(publisher.Self, descriptor), false)
		testkit.WantEqual(net, "shunned", asker.Transport.Shunned(publisher.Self), true)
	})
}
