package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multistream"

	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
)

// KeeperTag protects the connections to the node's own keepers.
const KeeperTag = "skillnode-keeper"

// Transport dials peers, opens and serves streams, and meters and shuns those at the other end.
type Transport struct {
	Env
	host     host.Host
	remotes  PerPeer[remote]
	offences atomic.Int64

	gate          Gate
	onDialFailure func(peer.ID)
	notifiee      network.Notifiee
	served        []protocol.ID

	mu           sync.Mutex
	watchers     []watcher
	nameProtocol protocol.ID
}

// NewTransport returns a transport over a host, which it never closes.
func NewTransport(env Env, h host.Host) *Transport {
	t := &Transport{Env: env, host: h, remotes: NewPerPeer(newRemote), gate: noGate{}, onDialFailure: func(peer.ID) {}}
	t.notifiee = &network.NotifyBundle{ConnectedF: t.connected, DisconnectedF: t.disconnected}
	return t
}

// OnDialFailure has f called with each peer that a stream could not be opened to, for lack of a connection. It must precede Start.
func (t *Transport) OnDialFailure(f func(peer.ID)) { t.onDialFailure = f }

// Start begins to follow the host's connections. It serves nobody.
func (t *Transport) Start() {
	t.Watch(t.noteConnection, func(network.Conn) {})
	t.host.Network().Notify(t.notifiee)
}

// Serve passes each stream that a peer opens to answer, with its first frame, until Stop.
func (t *Transport) Serve(answer func(*Stream, *Request) error) {
	if t.Light {
		t.host.SetStreamHandler(lightProtocol, refuse) // it outlasts Stop, so that peers still know what has left
	} else {
		t.host.RemoveStreamHandler(lightProtocol)
	}
	t.Handle(Protocol, func(s *Stream) error { return s.serve(answer) })
	t.Tasks.Go(t.dropExpiredAddrs)
}

// Handle passes the streams of a protocol to serve, if their connections are admitted, until Stop.
func (t *Transport) Handle(p protocol.ID, serve func(*Stream) error) {
	t.served = append(t.served, p)
	t.host.SetStreamHandler(p, func(raw network.Stream) {
		served := !t.Shunned(raw.Conn().RemotePeer()) && t.Tasks.Go(func(ctx context.Context) {
			if err := t.gate.Await(ctx, raw.Conn()); err != nil {
				refuse(raw)
				return
			}
			s := t.Wrap(ctx, raw)
			t.finish(s, serve(s))
		})
		if !served {
			refuse(raw)
		}
	})
}

// Stop takes the transport's handlers and watchers off the host.
func (t *Transport) Stop() {
	for _, p := range t.served {
		t.host.RemoveStreamHandler(p)
	}
	t.host.Network().StopNotify(t.notifiee)
}

// dropExpiredAddrs frees the addresses and signed records of peers that are long gone.
// libp2p's peerstore never does that for a peer that was once connected.
func (t *Transport) dropExpiredAddrs(ctx context.Context) {
	book := t.host.Peerstore()
	for loop.Sleep(ctx, time.Hour) {
		for _, id := range book.PeersWithAddrs() {
			if t.Away(id) && len(book.Addrs(id)) == 0 {
				book.ClearAddrs(id)
			}
		}
	}
}

// KeepAddrs renews the addresses of peers that the node will call again. libp2p drops them 15 minutes after a connection ends.
func (t *Transport) KeepAddrs(ids []peer.ID) {
	book := t.host.Peerstore()
	for _, id := range ids {
		book.AddAddrs(id, book.Addrs(id), peerstore.RecentlyConnectedAddrTTL)
	}
}

// HangUpIfIdle closes the connections to a peer that is no keeper, if they have not been used for idleTime.
// It ignores other protection, which kad-dht gives to as many as 40 peers of its table.
func (t *Transport) HangUpIfIdle(id peer.ID) {
	usedAt := time.UnixMilli(t.remotes.Get(id).usedAt.Load())
	if t.host.ConnManager().IsProtected(id, KeeperTag) || time.Since(usedAt) < idleTime {
		return
	}
	for _, c := range t.Conns(id) {
		if time.Since(c.Stat().Opened) >= idleTime && len(c.GetStreams()) == 0 {
			_ = c.Close()
		}
	}
}

// Dial connects now, where libp2p would refuse for minutes a peer that failed before.
func (t *Transport) Dial(ctx context.Context, info peer.AddrInfo) error {
	ctx, cancel := context.WithTimeout(network.WithForceDirectDial(ctx, "skillnode paces its own retries"), dialTimeout)
	defer cancel()
	return t.connect(ctx, info)
}

// DialWithBackoff connects unless libp2p remembers a recent failure. It is for dials that a stranger can cause.
func (t *Transport) DialWithBackoff(ctx context.Context, id peer.ID) error {
	return t.connect(ctx, peer.AddrInfo{ID: id})
}

func (t *Transport) connect(ctx context.Context, info peer.AddrInfo) error {
	if t.Connected(info.ID) {
		return nil
	}
	var dialErr error
	err := t.gate.Dial(ctx, info.ID, func() error {
		dialErr = t.host.Connect(ctx, info)
		return dialErr
	})
	conns := t.host.Network().ConnsToPeer(info.ID)
	if err != nil || !slices.ContainsFunc(conns, IsRelayed) {
		return err
	}
	// A relayed connection is enough for the host and the gate.
	if slices.ContainsFunc(conns, func(c network.Conn) bool { return !IsRelayed(c) && t.gate.Await(ctx, c) == nil }) {
		return nil
	}
	return cmp.Or(dialErr, errOnlyRelayed)
}

// Addrs returns the addresses known for a peer, in a stable order.
func (t *Transport) Addrs(id peer.ID) []ma.Multiaddr {
	return slices.SortedFunc(slices.Values(WithoutCircuits(t.host.Peerstore().Addrs(id))), ma.Multiaddr.Compare)
}

// OwnAddrs returns the addresses that the host tells peers.
func (t *Transport) OwnAddrs() []ma.Multiaddr { return WithoutCircuits(t.host.Addrs()) }

// Away is the opposite of Connected.
func (t *Transport) Away(id peer.ID) bool { return !t.Connected(id) }

// Speaks reports whether the peer listed a protocol when it identified itself.
func (t *Transport) Speaks(id peer.ID, p protocol.ID) bool {
	supported, _ := t.host.Peerstore().FirstSupportedProtocol(id, p)
	return supported != ""
}

// IsLight reports whether the peer has said that it is a light node.
func (t *Transport) IsLight(id peer.ID) bool { return t.Speaks(id, lightProtocol) }

// IsFull reports whether the peer has said that it is a node, and no light one.
func (t *Transport) IsFull(id peer.ID) bool { return t.Speaks(id, Protocol) && !t.IsLight(id) }

// open dials if need be and sends req. The stream lives no longer than ctx.
func (t *Transport) open(ctx context.Context, to peer.ID, req Request) (*Stream, error) {
	if t.Shunned(to) {
		return nil, fmt.Errorf("%w a moment ago", ErrMisbehaved)
	}
	t.remotes.Get(to).usedAt.Store(time.Now().UnixMilli())
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	opened := AwaitPeer(ctx)
	newStream := t.NewDirectStream
	if req.Op.mayBeRelayed() {
		newStream = t.NewStream
	}
	raw, err := newStream(dialCtx, to, Protocol)
	opened(false)
	if err != nil {
		if ctx.Err() == nil && !t.Connected(to) {
			t.onDialFailure(to)
		}
		return nil, err
	}
	s := t.Wrap(ctx, raw)
	if err := s.Send(req); err != nil {
		s.Close(err)
		return nil, err
	}
	return s, nil
}

// connKey is the context key of the connection that streams to its peer must use.
type connKey struct{}

// Over keeps the streams opened under ctx to one connection, if they go to its peer. Two processes
// may have one peer id, as in a rolling update, and only the one that named a head is sure to have it.
func Over(ctx context.Context, c network.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

// NewStream is NewDirectStream, except that it uses a relayed connection if the peer has no other.
func (t *Transport) NewStream(ctx context.Context, to peer.ID, p protocol.ID) (network.Stream, error) {
	if c := t.preferred(to); c != nil && IsRelayed(c) {
		ctx = Over(ctx, c)
	}
	return t.NewDirectStream(ctx, to, p)
}

// NewDirectStream dials if need be, and returns a stream on an admitted connection: the one that Over names, or else a direct one.
func (t *Transport) NewDirectStream(ctx context.Context, to peer.ID, p protocol.ID) (network.Stream, error) {
	c, pinned := ctx.Value(connKey{}).(network.Conn)
	var raw network.Stream
	var err error
	if pinned && c.RemotePeer() == to {
		raw, err = t.streamOver(ctx, c, p)
	} else {
		raw, err = t.streamTo(ctx, to, p)
	}
	if err != nil {
		return nil, err
	}
	if err := t.gate.Await(ctx, raw.Conn()); err != nil {
		refuse(raw)
		return nil, err
	}
	return raw, nil
}

func (t *Transport) streamTo(ctx context.Context, to peer.ID, p protocol.ID) (network.Stream, error) {
	if err := t.DialWithBackoff(ctx, to); err != nil {
		return nil, err
	}
	c := t.preferred(to)
	if c == nil || IsRelayed(c) {
		return nil, network.ErrNoConn
	}
	return t.streamOver(ctx, c, p)
}

// preferred returns the newest connection to a peer, a direct one first, or nil.
// libp2p would take the busiest, which may lead to a process that has been replaced.
func (t *Transport) preferred(id peer.ID) (best network.Conn) {
	for _, c := range t.host.Network().ConnsToPeer(id) {
		switch {
		case c.IsClosed(), !t.gate.Admits(c):
		case best == nil, IsRelayed(best) && !IsRelayed(c):
			best = c
		case IsRelayed(best) == IsRelayed(c) && c.Stat().Opened.After(best.Stat().Opened):
			best = c
		}
	}
	return best
}

// IsPreferred reports whether a new stream to the peer of a connection would use it.
func (t *Transport) IsPreferred(c network.Conn) bool { return t.preferred(c.RemotePeer()) == c }

// streamOver leaves the only connection to the host, which saves a round trip by what identify has told it.
func (t *Transport) streamOver(ctx context.Context, c network.Conn, p protocol.ID) (network.Stream, error) {
	switch conns := t.host.Network().ConnsToPeer(c.RemotePeer()); {
	case !slices.Contains(conns, c):
		return nil, network.ErrNoConn
	case len(conns) == 1:
		return t.host.NewStream(ctx, c.RemotePeer(), p)
	}
	return Negotiate(ctx, c, p)
}

// Negotiate opens a stream on that very connection, admitted or not.
func Negotiate(ctx context.Context, c network.Conn, p protocol.ID) (network.Stream, error) {
	raw, err := c.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	defer ResetWhenDone(ctx, raw)()
	if err := errors.Join(raw.SetProtocol(p), multistream.SelectProtoOrFail(p, raw)); err != nil {
		refuse(raw)
		return nil, err
	}
	return raw, nil
}

// Ping reports whether the peer answers on any connection that it has. It does not dial.
func (t *Transport) Ping(ctx context.Context, id peer.ID) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return slices.Contains(xslices.MapParallel(t.Conns(id), func(c network.Conn) bool {
		alive := t.PingOver(ctx, c)
		if alive {
			cancel()
		}
		return alive
	}), true)
}

// PingOver reports whether the process at the other end of a connection answers. It offers nothing, which a node declines at once.
func (t *Transport) PingOver(ctx context.Context, c network.Conn) bool {
	err := t.Exchange(Over(ctx, c), c.RemotePeer(), Request{Op: OpOffer}, func(s *Stream) error { return s.Receive(new(bool)) })
	return err == nil
}

// OpenLasting opens a link or a share, and returns ErrDeclined if the peer will not have it.
func (t *Transport) OpenLasting(ctx context.Context, to peer.ID, req Request) (*Stream, error) {
	s, err := t.open(ctx, to, req)
	if err != nil {
		return nil, err
	}
	if err := s.ReceiveConsent(); err != nil {
		s.Close(err)
		return nil, err
	}
	return s, nil
}

// Exchange runs one short conversation.
func (t *Transport) Exchange(ctx context.Context, to peer.ID, req Request, talk func(*Stream) error) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	s, err := t.open(ctx, to, req)
	if err != nil {
		return err
	}
	err = talk(s)
	t.finish(s, err)
	return err
}

// Protect keeps the connections to a peer from being trimmed as idle, until Unprotect is called with the same tag.
func (t *Transport) Protect(id peer.ID, tag string) { t.host.ConnManager().Protect(id, tag) }

// Unprotect undoes Protect.
func (t *Transport) Unprotect(id peer.ID, tag string) { t.host.ConnManager().Unprotect(id, tag) }

// ProtectStream is Protect for the sake of one lasting stream.
func (t *Transport) ProtectStream(s *Stream) (release func()) {
	tag := "skillnode-stream-" + s.raw.ID()
	t.Protect(s.Peer, tag)
	return func() { t.Unprotect(s.Peer, tag) }
}

// finish closes a stream, and shuns the peer if err says that it broke the protocol.
func (t *Transport) finish(s *Stream, err error) {
	s.Close(err)
	t.ShunIfMisbehaved(s.Peer, err)
}
