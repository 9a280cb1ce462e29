package testnet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	mocknet "github.com/libp2p/go-libp2p/p2p/net/mock"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/node"
)

// Mock is a network with no sockets, which also runs in testing/synctest's virtual time.
// Its methods are for one goroutine.
type Mock struct {
	t        testing.TB
	net      mocknet.Mocknet
	machines []*Machine
	built    int
	light    sync.Map // by peer id, whether the machine last ran a light node

	links map[[2]*Machine]time.Duration // see SetLatency; negative for no link

	// WrapHost, if set, stands between each node and its host, as for counting bytes.
	WrapHost func(host.Host) host.Host
}

// Machine is a place on a Mock where a node runs, stops, and runs again with the same identity and address.
type Machine struct {
	*node.Node             // nil while stopped
	Config     node.Config // for the next Start
	Host       host.Host

	mock  *Mock
	key   crypto.PrivKey
	addr  ma.Multiaddr
	side  int
	light bool
}

// NewMock returns an empty network that lasts until the test ends.
func NewMock(t testing.TB) *Mock {
	m := &Mock{t: t, net: mocknet.New(), links: map[[2]*Machine]time.Duration{}}
	t.Cleanup(func() {
		for _, machine := range m.machines {
			machine.Unplug() // so that none waits for peers that are going too
		}
		for _, machine := range m.machines {
			machine.Stop()
		}
		_ = m.net.Close()
	})
	return m
}

// Add starts a node on a new machine, joined to others.
func (m *Mock) Add(cfg node.Config, join ...*Machine) *Machine {
	m.t.Helper()
	machine := m.Prepare(cfg, join...)
	machine.Start()
	return machine
}

// Prepare adds a machine whose node is not running yet.
func (m *Mock) Prepare(cfg node.Config, join ...*Machine) *Machine {
	m.t.Helper()
	key, _, err := crypto.GenerateEd25519Key(nil)
	m.check(err)
	m.built++
	addr := ma.StringCast(fmt.Sprintf("/ip6/100::%x/tcp/7471", m.built)) // the discard prefix
	machine := &Machine{Config: cfg, mock: m, key: key, addr: addr}
	for _, other := range join {
		machine.Config.Peers = append(machine.Config.Peers, other.Addr())
	}
	m.machines = append(m.machines, machine)
	return machine
}

// Remove stops a machine for good.
func (m *Mock) Remove(machine *Machine) {
	machine.Stop()
	m.forget(machine)
	m.machines = slices.DeleteFunc(m.machines, func(other *Machine) bool { return other == machine })
}

// Running returns the nodes that are running.
func (m *Mock) Running() (nodes []*node.Node) {
	for _, machine := range m.machines {
		if machine.Node != nil {
			nodes = append(nodes, machine.Node)
		}
	}
	return nodes
}

// Partition cuts these machines off from all others, in place of any earlier cut. With none it heals the network.
func (m *Mock) Partition(cutOff ...*Machine) {
	for _, machine := range m.machines {
		machine.side = 0
	}
	for _, machine := range cutOff {
		machine.side = 1
	}
	for _, machine := range m.machines {
		machine.rewire()
	}
}

// SetLatency delays each message between two machines, from when they are next linked.
func (m *Mock) SetLatency(a, b *Machine, latency time.Duration) {
	m.links[[2]*Machine{a, b}] = latency
	m.links[[2]*Machine{b, a}] = latency
}

// Delay adds a latency to each message on the links that there are.
func (m *Mock) Delay(latency time.Duration) {
	for _, byPeer := range m.net.Links() {
		for _, links := range byPeer {
			for link := range links {
				link.SetOptions(mocknet.LinkOptions{Latency: latency})
			}
		}
	}
}

// Separate keeps two machines from being linked again, though each may reach all others.
func (m *Mock) Separate(a, b *Machine) { m.SetLatency(a, b, -1) }

func (m *Mock) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// Addr returns the machine's multiaddr, with its peer id.
func (mc *Machine) Addr() string { return mc.addr.String() + "/p2p/" + mc.ID() }

// ID returns the machine's peer id, whether or not its node is running.
func (mc *Machine) ID() string {
	id, err := peer.IDFromPrivateKey(mc.key)
	mc.mock.check(err)
	return id.String()
}

// Boot gives the machine a host that can reach its side of the network, for a node or a test's own peer.
func (mc *Machine) Boot() host.Host {
	h, err := mc.mock.net.AddPeer(mc.key, mc.addr)
	mc.mock.check(err)
	mc.light = mc.Config.Light
	mc.mock.light.Store(h.ID(), mc.light)
	mc.Host = firewalled{h, mc.mock}
	if mc.mock.WrapHost != nil {
		mc.Host = mc.mock.WrapHost(mc.Host)
	}
	mc.rewire()
	return mc.Host
}

// Start runs the node, as Config now stands.
func (mc *Machine) Start() {
	mc.mock.t.Helper()
	mc.mock.check(mc.TryStart())
}

// TryStart is Start for a node that may be refused.
func (mc *Machine) TryStart() (err error) {
	cfg := mc.Config
	cfg.Host, cfg.VerifyOrigins = mc.Boot(), new(false)
	if mc.Node, err = node.Start(cfg); err != nil {
		mc.Stop()
	}
	return err
}

// Stop closes the node cleanly, and its host.
func (mc *Machine) Stop() {
	if mc.Node != nil {
		Close(mc.mock.t, mc.Node)
	}
	if mc.Host != nil {
		mc.Unplug()
		mc.mock.check(mc.Host.Close())
	}
	mc.Node, mc.Host = nil, nil
}

// Unplug cuts every link, until the next Start or Partition. Followed by Stop, it is a crash as peers see it.
func (mc *Machine) Unplug() {
	for _, other := range mc.mock.machines {
		mc.wire(other, false)
	}
}

func (mc *Machine) rewire() {
	for _, other := range mc.mock.machines {
		mc.wire(other, mc.side == other.side)
	}
}

func (mc *Machine) wire(other *Machine, up bool) {
	if other == mc || mc.Host == nil || other.Host == nil || (mc.light && other.light) {
		return
	}
	net, a, b := mc.mock.net, mc.Host.ID(), other.Host.ID()
	latency := mc.mock.links[[2]*Machine{mc, other}]
	switch isUp := len(net.LinksBetweenPeers(a, b)) > 0; {
	case up && !isUp && latency >= 0:
		link, err := net.LinkPeers(a, b)
		mc.mock.check(err)
		link.SetOptions(mocknet.LinkOptions{Latency: latency})
	case !up && isUp:
		mc.mock.check(net.UnlinkPeers(a, b))
		mc.mock.check(net.DisconnectPeers(a, b))
		mc.mock.check(net.DisconnectPeers(b, a))
	}
}

// firewalled is a host that cannot dial light nodes, which have no open port, nor
// use a connection that is being unplugged. Mocknet would let it do both.
type firewalled struct {
	host.Host
	mock *Mock
}

func (h firewalled) reach(id peer.ID) error {
	connected := h.Network().Connectedness(id) == network.Connected
	if light, _ := h.mock.light.Load(id); light == true && !connected {
		return errors.New("connection refused")
	}
	if connected && len(h.mock.net.LinksBetweenPeers(h.ID(), id)) == 0 {
		return errors.New("connection reset")
	}
	return nil
}

func (h firewalled) Connect(ctx context.Context, to peer.AddrInfo) error {
	if err := h.reach(to.ID); err != nil {
		return err
	}
	return h.Host.Connect(ctx, to)
}

func (h firewalled) NewStream(ctx context.Context, to peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	if err := h.reach(to); err != nil {
		return nil, err
	}
	return h.Host.NewStream(ctx, to, protocols...)
}

// Managed is for WrapHost. It gives a host the connection manager that a real one has.
func (m *Mock) Managed(h host.Host) host.Host {
	manager, err := dht.NewConnManager()
	m.check(err)
	h.Network().Notify(manager.Notifee())
	return managedHost{h, manager}
}

type managedHost struct {
	host.Host
	manager connmgr.ConnManager
}

func (h managedHost) ConnManager() connmgr.ConnManager { return h.manager }
func (h managedHost) Close() error                     { return errors.Join(h.manager.Close(), h.Host.Close()) }
