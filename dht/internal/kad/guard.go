package kad

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"time"

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-msgio/pbio"
	"golang.org/x/time/rate"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/skill"
)

const (
	// maxKademliaRequest has room for a key and a provider's addresses. kad-dht alone would take 4 MiB.
	maxKademliaRequest = 8 << 10
	// A list of providers is the one large reply.
	providersCost = 1 << 20

	// Provider records are kept in memory. This rate is four times what the most
	// publishers that a cache takes would send, and bounds them to about 200,000.
	providerRate     = 25
	providerBurst    = 4000
	maxProviderAddrs = 16
	// A newcomer provides its four keys again each time that its table doubles.
	peerProviderBurst = 32
)

// guard is the host as kad-dht sees it. That library lets a peer use any amount of
// memory and time, and have any address dialled, so requests are screened here.
type guard struct {
	host.Host
	life      context.Context // its end resets the streams being served
	transport *wire.Transport
	addrs     *providerAddrs

	// Provider records are limited in all, and by peer, so that one cannot use up everyone's allowance.
	records       *rate.Limiter
	recordsByPeer wire.PerPeer[rate.Limiter]
}

func newGuard(env wire.Env, h host.Host, t *wire.Transport, addrs *providerAddrs) *guard {
	return &guard{
		Host: h, life: env.Tasks.Context(), transport: t, addrs: addrs,
		records:       rate.NewLimiter(providerRate, providerBurst),
		recordsByPeer: wire.NewPerPeer(func() *rate.Limiter { return rate.NewLimiter(rate.Every(time.Minute), peerProviderBurst) }),
	}
}

func (g *guard) Peerstore() peerstore.Peerstore { return g.addrs }

func (g *guard) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	g.Host.SetStreamHandler(id, func(raw network.Stream) {
		if wire.IsRelayed(raw.Conn()) || g.transport.Await(g.life, raw.Conn()) != nil {
			_ = raw.Reset()
			return
		}
		frames := g.transport.Wrap(g.life, raw)
		defer frames.Detach()
		handle(&guardedStream{Stream: raw, frames: frames})
	})
}

// guardedStream applies our limits on size, time and rate to each request.
type guardedStream struct {
	network.Stream
	frames *wire.Stream
	unread bytes.Buffer
}

func (s *guardedStream) Read(p []byte) (int, error) {
	if s.unread.Len() == 0 {
		frame, err := s.frames.ReadFrame(maxKademliaRequest)
		if err != nil {
			return 0, err
		}
		s.unread.Write(append(binary.AppendUvarint(nil, uint64(len(frame))), frame...))
	}
	return s.unread.Read(p)
}

// screenRequest refuses a request by removing its key, which kad-dht answers with a reset.
func (g *guard) screenRequest(ctx context.Context, s network.Stream, m *pb.Message) {
	screenAddresses(s.Conn().RemoteMultiaddr(), m)
	from, cost, allowed := s.Conn().RemotePeer(), wire.StreamCost, true
	switch m.GetType() {
	case pb.Message_GET_PROVIDERS:
		cost = providersCost
	case pb.Message_ADD_PROVIDER:
		isTypeKey := slices.ContainsFunc(skill.Types(), func(t skill.Type) bool { return RoutingKey(t) == string(m.GetKey()) })
		allowed = isTypeKey && len(m.GetProviderPeers()) == 1 && g.recordsByPeer.Get(from).Allow() && g.records.Allow()
		if allowed {
			provider := m.GetProviderPeers()[0]
			provider.Addrs = xslices.AtMost(maxProviderAddrs, provider.Addrs)
		}
	}
	allowed = allowed && g.transport.Charge(ctx, from, cost) == nil
	if !allowed {
		m.Key = nil
	}
}

// sender sends Kademlia's messages, and screens the addresses in the replies.
// kad-dht's own does not say where a reply came from.
type sender struct{ transport *wire.Transport }

func (s sender) SendRequest(ctx context.Context, to peer.ID, m *pb.Message) (*pb.Message, error) {
	reply := new(pb.Message)
	return reply, s.roundTrip(ctx, to, m, reply)
}

func (s sender) SendMessage(ctx context.Context, to peer.ID, m *pb.Message) error {
	return s.roundTrip(ctx, to, m, nil)
}

func (s sender) roundTrip(ctx context.Context, to peer.ID, m, reply *pb.Message) error {
	ctx, cancel := context.WithTimeout(ctx, kademliaTimeout)
	defer cancel()
	opened := wire.AwaitPeer(ctx)
	stream, err := s.transport.NewDirectStream(ctx, to, Protocol)
	opened(false) // it may take no round trip, and so says nothing of the link
	if err != nil {
		return err
	}
	defer wire.ResetWhenDone(ctx, stream)()
	err = pbio.NewDelimitedWriter(stream).WriteMsg(m)
	if err == nil && reply != nil {
		err = pbio.NewDelimitedReader(wire.WatchReads(ctx, stream), network.MessageSizeMax).ReadMsg(reply)
		screenAddresses(stream.Conn().RemoteMultiaddr(), reply)
	}
	if err != nil {
		_ = stream.Reset()
		return err
	}
	return stream.Close()
}

func (sender) OnDisconnect(context.Context, peer.ID) {}
