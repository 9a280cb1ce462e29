package dht_test

import (
	"context"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

// route is how one peer looks from the client.
type route struct {
	roundTrip time.Duration
	silent    bool        // a dial gets no answer
	stalls    protocol.ID // its streams of this protocol fall silent
	after     int         // once they have brought this many bytes
	rate      int         // bytes a second, if not zero
}

// farHost reaches peers by their routes. An address that mocknet would refuse is silent.
type farHost struct {
	host.Host
	routeTo func(peer.ID) route
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h farHost) Connect(ctx context.Context, to peer.AddrInfo) error {
	if h.Network().Connectedness(to.ID) == network.Connected {
		return nil
	}
	r := h.routeTo(to.ID)
	if r.silent || pause(ctx, 4*r.roundTrip) != nil || h.Host.Connect(ctx, to) != nil {
		return pause(ctx, time.Hour)
	}
	return nil
}

func (h farHost) NewStream(ctx context.Context, to peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	if err := h.Connect(ctx, peer.AddrInfo{ID: to}); err != nil {
		return nil, err
	}
	s, err := h.Host.NewStream(ctx, to, protocols...)
	if err != nil {
		return nil, err
	}
	far := &farStream{Stream: s, route: h.routeTo(to)}
	far.ctx, far.cancel = context.WithCancel(context.Background())
	return far, nil
}

type farStream struct {
	network.Stream
	route
	ctx     context.Context
	cancel  context.CancelFunc
	replyAt time.Time
	read    int
}

func (s *farStream) Write(p []byte) (int, error) {
	s.replyAt = time.Now().Add(s.roundTrip)
	return s.Stream.Write(p)
}

func (s *farStream) Read(p []byte) (int, error) {
	wait := max(0, time.Until(s.replyAt))
	if s.rate > 0 {
		p = p[:min(len(p), s.rate/2)]
		wait += time.Duration(len(p)) * time.Second / time.Duration(s.rate)
	}
	if s.stalls == s.Protocol() && s.read >= s.after {
		wait = time.Hour
	}
	if err := pause(s.ctx, wait); err != nil {
		return 0, err
	}
	n, err := s.Stream.Read(p)
	s.read += n
	return n, err
}

func (s *farStream) Reset() error {
	s.cancel()
	return s.Stream.Reset()
}

// fleet is a network that clients ask.
type fleet struct {
	*testing.T
	mock *testnet.Mock
	live []*testnet.Machine
	ids  []string // what a client must find
}

func inFleet(t *testing.T, size int, test func(*fleet)) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		f := &fleet{T: t, mock: testnet.NewMock(t)}
		for _, id := range testnet.IDs("live", size) {
			f.live = append(f.live, f.add(node.Config{}, id))
		}
		f.ids = testnet.IDs("live", size)
		time.Sleep(time.Second)
		test(f)
	})
}

func (f *fleet) add(cfg node.Config, ids ...string) *testnet.Machine {
	m := f.mock.Add(cfg, f.live[:min(1, len(f.live))]...)
	testnet.PublishIDs(f, m.Node, ids...)
	return m
}

// client starts one that reaches peers by their routes.
func (f *fleet) client(routeTo func(peer.ID) route, peers ...*testnet.Machine) *testnet.Machine {
	f.mock.WrapHost = func(h host.Host) host.Host { return farHost{h, routeTo} }
	defer func() { f.mock.WrapHost = nil }()
	return f.mock.Add(node.Config{Client: true}, peers...)
}

// ask runs a client that looks every type up and reads a descriptor, and returns how long that took.
func (f *fleet) ask(get string, routeTo func(peer.ID) route, peers ...*testnet.Machine) time.Duration {
	f.Helper()
	began := time.Now()
	client := f.client(routeTo, peers...)
	must(f, client.Lookup(f.Context()))
	must(f, testnet.Lists(client.Node, node.Query{}, f.ids...))
	if get != "" {
		_, err := client.Descriptor(f.Context(), node.Ref{ID: get})
		must(f, err)
	}
	f.mock.Remove(client)
	return time.Since(began)
}

func routes(roundTrip time.Duration, odd *testnet.Machine, oddRoute route) func(peer.ID) route {
	return func(id peer.ID) route {
		if odd != nil && id.String() == odd.ID() {
			return oddRoute
		}
		return route{roundTrip: roundTrip}
	}
}

func kill(mock *testnet.Mock, m *testnet.Machine) {
	m.Unplug()
	mock.Remove(m)
}

func TestTheDepartedDoNotSlowALookup(t *testing.T) {
	testkit.Slow(t)
	for name, c := range map[string]struct {
		count  int
		killed bool
		wait   time.Duration
	}{
		"40 withdrawn": {count: 40}, "140 withdrawn": {count: 140},
		"40 killed": {count: 40, killed: true}, "40 killed and expired": {count: 40, killed: true, wait: 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, 3, func(f *fleet) {
				get := "live-1"
				for _, id := range testnet.IDs("gone", c.count) {
					m := f.add(node.Config{WithdrawOnExit: true, TTL: time.Minute}, id)
					time.Sleep(300 * time.Millisecond)
					if c.killed {
						m.Unplug()
					}
					f.mock.Remove(m)
					if c.killed && c.wait == 0 {
						f.ids, get = append(f.ids, id), id
					}
				}
				time.Sleep(c.wait + time.Second)
				if took := f.ask(get, routes(time.Millisecond, nil, route{}), f.live[0]); took >= time.Second {
					f.Errorf("it took %v", took)
				}
			})
		})
	}
}

func TestALookupWaitsForDistantHoldersIfTheNearOneIsPartial(t *testing.T) {
	inFleet(t, 3, func(f *fleet) {
		partial := f.add(node.Config{BlockPublishers: []string{f.live[1].ID()}})
		time.Sleep(time.Second)
		f.ask("live-1", routes(300*time.Millisecond, partial, route{roundTrip: time.Millisecond}), partial)
	})
}

func TestALookupOutlastsAFirstHolderThatWithholds(t *testing.T) {
	inFleet(t, 3, func(f *fleet) {
		withholder := f.add(node.Config{})
		time.Sleep(time.Second)
		newRelay(f, withholder.Host) // it has nothing
		f.ask("live-1", routes(300*time.Millisecond, withholder, route{roundTrip: 100 * time.Millisecond}), withholder)
	})
}

func TestALookupWaitsForATransferThatIsSlowButMoving(t *testing.T) {
	inFleet(t, 2, func(f *fleet) {
		large := testnet.IDs("large", 2000)
		testnet.PublishIDs(f, f.live[1].Node, large...)
		f.ids = append(f.ids, large...)
		time.Sleep(time.Second)
		if took := f.ask("", func(peer.ID) route { return route{rate: 16 << 10} }, f.live[0]); took < 5*time.Second {
			f.Errorf("it took only %v, so the link was not slow", took)
		}
	})
}
