// Package testpeer gives tests the lowest parts of a node on a mock network, for the package under test to run on.
package testpeer

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree"
)

// Net is a network with no sockets, on which any peer can dial any other.
type Net struct {
	*testing.T
	mock mocknet.Mocknet
}

// Run runs a test on a new network, in virtual time.
func Run(t *testing.T, test func(*Net)) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := mocknet.New()
		t.Cleanup(func() { _ = mock.Close() })
		test(&Net{T: t, mock: mock})
	})
}

// Peer serves Kademlia, and nothing else until its transport is told to.
type Peer struct {
	wire.Env
	Key       crypto.PrivKey
	Host      host.Host
	Transport *wire.Transport
	Router    *kad.Router
	Replica   *replica.Replica
	// OnChange, if set before any tree arrives, hears of the replica's changes.
	OnChange func(replica.Change)
}

// Add starts a peer, and connects it to others.
func (n *Net) Add(others ...*Peer) *Peer {
	p := n.AddAt(fmt.Sprintf("/ip6/100::%x/tcp/7471", len(n.mock.Peers())+1)) // the discard prefix
	for _, other := range others {
		testkit.Must(n, p.Transport.Dial(n.Context(), other.Info()))
	}
	synctest.Wait()
	return p
}

// AddAt starts a peer with an address, which is only a label here.
func (n *Net) AddAt(addr string) *Peer {
	key, _, err := crypto.GenerateEd25519Key(nil)
	testkit.Must(n, err)
	h, err := n.mock.AddPeer(key, ma.StringCast(addr))
	testkit.Must(n, err)
	for _, other := range n.mock.Peers() {
		if other != h.ID() {
			_, err := n.mock.LinkPeers(h.ID(), other)
			testkit.Must(n, err)
		}
	}
	env := wire.Env{Self: h.ID(), Now: time.Now, Log: slog.New(slog.DiscardHandler), Tasks: loop.NewGroup(), PeersChanged: loop.NewSignal()}
	p := &Peer{Env: env, Key: key, Host: h, Transport: wire.NewTransport(env, h), OnChange: func(replica.Change) {}}
	p.Replica = replica.New(replica.Config{
		Self: p.Self, Now: time.Now, Budget: replica.Budget{Publishers: 100, Skills: 1000, EntryBytes: 1 << 20},
		OnChange: func(c replica.Change) { p.OnChange(c) },
	})
	p.Router, err = kad.New(env, h, p.Transport)
	testkit.Must(n, err)
	p.Transport.Start()
	n.Cleanup(func() {
		p.Transport.Stop()
		p.Tasks.Stop()
		testkit.Must(n, p.Router.Close())
	})
	synctest.Wait() // until identify knows of the peer's protocols
	return p
}

// Cut ends the connections between two peers, and refuses their dials until mend is called.
func (n *Net) Cut(a, b *Peer) (mend func()) {
	synctest.Wait() // mocknet cannot open a stream on a connection that is being unplugged
	testkit.Must(n, errors.Join(n.mock.UnlinkPeers(a.Self, b.Self), n.mock.DisconnectPeers(a.Self, b.Self)))
	synctest.Wait()
	return func() {
		_, err := n.mock.LinkPeers(a.Self, b.Self)
		testkit.Must(n, err)
	}
}

// Info returns the peer's id and address.
func (p *Peer) Info() peer.AddrInfo { return *host.InfoFromHost(p.Host) }

// Hold puts another publisher's tree in the peer's replica, as if via had brought it.
func (p *Peer) Hold(t *tree.Tree, via peer.ID) error {
	if _, err := p.Replica.Offer(t.Head, via); err != nil {
		return err
	}
	for _, page := range t.Pages {
		p.Replica.Stage(t.Head.Version.Publisher, page)
	}
	_, err := p.Replica.Offer(t.Head, via)
	return err
}
