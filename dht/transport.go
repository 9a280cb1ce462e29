package dht

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/node/problem"
)

const (
	dialTimeout  = 8 * time.Second
	frameTimeout = 20 * time.Second
	// exchangeTimeout ends any stream that is not a link or a share, however slowly it keeps sending.
	exchangeTimeout = 10 * time.Minute
	noTimeout       = 100 * 365 * 24 * time.Hour

	// All the work that one peer causes is metered in bytes, and slowed rather than
	// refused. The burst lets a newcomer take a full cache at once.
	peerBytesPerSecond = 16 << 20
	peerBurstBytes     = 512 << 20
	// frameCost and streamCost make small messages count for the work they are.
	frameCost  = 1 << 10
	streamCost = 4 << 10
	// scanCost is charged for a comparison, which walks every head held.
	scanCost = 256 << 10

	// A newcomer provides its four keys again each time that its table doubles.
	peerProvideBurst = 32

	shunTime   = time.Minute
	maxRemotes = 1024 // above the connection limits
)

// transport dials peers, opens and serves streams, and meters and shuns those at the other end.
type transport struct {
	env
	host host.Host

	remotes  *lru.Cache[peer.ID, *remote]
	offences atomic.Int64
	notifiee network.Notifiee // set by start
	// onDialFailure is called with a peer that a stream could not be opened to, for lack of a connection.
	onDialFailure func(peer.ID)
}

// remote is what a node remembers of a peer's conduct.
type remote struct {
	budget *rate.Limiter
	// provides keeps one peer from using up everyone's allowance of provider records.
	provides *rate.Limiter
	// syncing lets a peer make us compare with it once at a time.
	syncing atomic.Bool
	// keeping and handingOn make offers of descriptors take turns: its own, and ours to it.
	keeping, handingOn *semaphore.Weighted
	// querying makes its queries take turns, so that one with many waits behind its own.
	querying *semaphore.Weighted
	// keptHere is set once it has chosen this node as a keeper, and so means to stay connected.
	keptHere atomic.Bool
	// inReach is set once a dial has reached it.
	inReach atomic.Bool
	// left is set from its goodbye until it next connects or links.
	left atomic.Bool
	// usedAt is when a stream to it was last opened, in Unix milliseconds.
	usedAt atomic.Int64

	mu        sync.Mutex
	offence   error
	offenceAt time.Time
	skew      time.Duration // its clock minus ours, at the last comparison
}

func newTransport(e env, h host.Host) *transport {
	remotes, _ := lru.New[peer.ID, *remote](maxRemotes) // fails only for a size below 1
	return &transport{env: e, host: h, remotes: remotes}
}

// start passes each stream that a peer opens to answer, with its first frame, and each new connection to onConnect.
func (t *transport) start(answer func(*stream, *request) error, onConnect func(network.Conn)) {
	if t.light {
		t.host.SetStreamHandler(lightProtocol, func(raw network.Stream) { _ = raw.Reset() })
	}
	t.host.SetStreamHandler(SyncProtocol, func(raw network.Stream) {
		served := !t.shunned(raw.Conn().RemotePeer()) && t.tasks.Go(func(ctx context.Context) {
			s := t.wrap(ctx, raw)
			t.finish(s, s.serve(answer))
		})
		if !served {
			_ = raw.Reset()
		}
	})
	t.notifiee = &network.NotifyBundle{
		ConnectedF: func(_ network.Network, c network.Conn) {
			t.remote(c.RemotePeer()).left.Store(false)
			onConnect(c)
		},
		DisconnectedF: func(network.Network, network.Conn) { t.peersChanged.Raise() },
	}
	t.host.Network().Notify(t.notifiee)
	t.tasks.Go(t.dropExpiredAddrs)
}

// dropExpiredAddrs does what libp2p's peerstore leaves undone: it never frees the
// addresses, or the signed record, of a peer that was once connected.
func (t *transport) dropExpiredAddrs(ctx context.Context) {
	book := t.host.Peerstore()
	for loop.Sleep(ctx, time.Hour) {
		for _, id := range book.PeersWithAddrs() {
			if t.away(id) && len(book.Addrs(id)) == 0 {
				book.ClearAddrs(id)
			}
		}
	}
}

// keepAddrs renews the addresses of peers that the node will call again. libp2p drops them 15 minutes after a connection ends.
func (t *transport) keepAddrs(ids []peer.ID) {
	book := t.host.Peerstore()
	for _, id := range ids {
		book.AddAddrs(id, book.Addrs(id), peerstore.RecentlyConnectedAddrTTL)
	}
}

// hangUpIfIdle closes the connections to a peer that is no keeper, if they have not been used for idleTime.
// It ignores other protection, which kad-dht gives to as many as 40 peers of its table.
func (t *transport) hangUpIfIdle(id peer.ID) {
	if t.host.ConnManager().IsProtected(id, keeperTag) || time.Since(time.UnixMilli(t.remote(id).usedAt.Load())) < idleTime {
		return
	}
	for _, c := range t.host.Network().ConnsToPeer(id) {
		if time.Since(c.Stat().Opened) >= idleTime && len(c.GetStreams()) == 0 {
			_ = c.Close()
		}
	}
}

func (t *transport) stop() {
	if t.notifiee != nil {
		t.host.RemoveStreamHandler(SyncProtocol)
		t.host.RemoveStreamHandler(lightProtocol)
		t.host.Network().StopNotify(t.notifiee)
	}
}

// dial connects now, where libp2p would refuse for minutes a peer that failed before.
func (t *transport) dial(ctx context.Context, info peer.AddrInfo) error {
	ctx, cancel := context.WithTimeout(network.WithForceDirectDial(ctx, "skillnode paces its own retries"), dialTimeout)
	defer cancel()
	if t.connected(info.ID) {
		return nil
	}
	return t.host.Connect(ctx, info)
}

func (t *transport) connected(id peer.ID) bool {
	return t.host.Network().Connectedness(id) == network.Connected
}

func (t *transport) away(id peer.ID) bool { return !t.connected(id) }

func (t *transport) saidGoodbye(id peer.ID) bool {
	r, met := t.remotes.Peek(id)
	return met && r.left.Load()
}

func (t *transport) speaks(id peer.ID, p protocol.ID) bool {
	supported, _ := t.host.Peerstore().FirstSupportedProtocol(id, p)
	return supported != ""
}

func (t *transport) isLight(id peer.ID) bool { return t.speaks(id, lightProtocol) }

// open dials if need be and sends req. The stream lives no longer than ctx.
func (t *transport) open(ctx context.Context, to peer.ID, req request) (*stream, error) {
	if t.shunned(to) {
		return nil, fmt.Errorf("%w a moment ago", errMisbehaved)
	}
	t.remote(to).usedAt.Store(time.Now().UnixMilli())
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	opened := awaitPeer(ctx)
	raw, err := t.newStream(dialCtx, to)
	opened(false)
	if err != nil {
		if ctx.Err() == nil && !t.connected(to) {
			t.onDialFailure(to)
		}
		return nil, err
	}
	s := t.wrap(ctx, raw)
	if err := s.send(req); err != nil {
		s.close(err)
		return nil, err
	}
	return s, nil
}

// connKey is the context key of the connection that streams to its peer must use.
type connKey struct{}

// over keeps the streams opened under ctx to one connection, if they go to its peer. Two processes
// may have one peer id, as in a rolling update, and only the one that named a head is sure to have it.
func over(ctx context.Context, c network.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

// newStream uses the connection that ctx names, or else the newest. libp2p would
// take the busiest, which may lead to a process that has been replaced.
func (t *transport) newStream(ctx context.Context, to peer.ID) (network.Stream, error) {
	conns := t.host.Network().ConnsToPeer(to)
	c, pinned := ctx.Value(connKey{}).(network.Conn)
	pinned = pinned && c.RemotePeer() == to
	switch {
	case pinned && !slices.Contains(conns, c):
		return nil, network.ErrNoConn
	case len(conns) < 2:
		return t.host.NewStream(ctx, to, SyncProtocol)
	case !pinned:
		c = slices.MaxFunc(conns, func(a, b network.Conn) int { return a.Stat().Opened.Compare(b.Stat().Opened) })
	}
	raw, err := c.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	defer resetWhenDone(ctx, raw)()
	if err := errors.Join(raw.SetProtocol(SyncProtocol), multistream.SelectProtoOrFail(SyncProtocol, raw)); err != nil {
		_ = raw.Reset()
		return nil, err
	}
	return raw, nil
}

// ping reports whether the peer answers on any connection that it has. It does not dial.
func (t *transport) ping(ctx context.Context, id peer.ID) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return slices.Contains(inParallel(t.host.Network().ConnsToPeer(id), func(c network.Conn) bool {
		alive := t.pingOver(ctx, c)
		if alive {
			cancel()
		}
		return alive
	}), true)
}

// pingOver makes an offer of nothing, which every release declines at once.
func (t *transport) pingOver(ctx context.Context, c network.Conn) bool {
	return t.exchange(over(ctx, c), c.RemotePeer(), request{Op: opOffer}, func(s *stream) error { return s.receive(new(bool)) }) == nil
}

// openLasting opens a link or a share, and returns errDeclined if the peer will not have it.
func (t *transport) openLasting(ctx context.Context, to peer.ID, req request) (*stream, error) {
	s, err := t.open(ctx, to, req)
	if err != nil {
		return nil, err
	}
	if err := s.receiveConsent(); err != nil {
		s.close(err)
		return nil, err
	}
	return s, nil
}

// exchange runs one short conversation.
func (t *transport) exchange(ctx context.Context, to peer.ID, req request, talk func(*stream) error) error {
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

// protect keeps a lasting stream's connection from being trimmed as idle.
func (t *transport) protect(s *stream) (release func()) {
	tag := "skillnode-stream-" + s.raw.ID()
	t.host.ConnManager().Protect(s.peer, tag)
	return func() { t.host.ConnManager().Unprotect(s.peer, tag) }
}

// finish closes a stream, and shuns the peer if err says that it broke the protocol.
func (t *transport) finish(s *stream, err error) {
	s.close(err)
	t.shunIfMisbehaved(s.peer, err)
}

func (t *transport) shunIfMisbehaved(id peer.ID, err error) {
	if !errors.Is(err, errMisbehaved) || t.shunned(id) {
		return
	}
	t.offences.Add(1)
	r := t.remote(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offence, r.offenceAt = err, time.Now()
}

func (t *transport) remote(id peer.ID) *remote {
	if r, ok := t.remotes.Get(id); ok {
		return r
	}
	r := &remote{
		budget:    rate.NewLimiter(peerBytesPerSecond, peerBurstBytes),
		provides:  rate.NewLimiter(rate.Every(time.Minute), peerProvideBurst),
		keeping:   semaphore.NewWeighted(maxKeeping),
		querying:  semaphore.NewWeighted(1),
		handingOn: semaphore.NewWeighted(maxKeeping),
	}
	earlier, _, _ := t.remotes.PeekOrAdd(id, r)
	return cmp.Or(earlier, r)
}

// conduct returns how far the peer's clock is from ours, and why it is shunned, if it is.
func (t *transport) conduct(id peer.ID) (skew time.Duration, offence error) {
	r, ok := t.remotes.Peek(id)
	if !ok {
		return 0, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.offenceAt) < shunTime {
		offence = r.offence
	}
	return r.skew, offence
}

func (t *transport) shunned(id peer.ID) bool {
	_, offence := t.conduct(id)
	return offence != nil
}

func (t *transport) skewed(id peer.ID) bool {
	skew, _ := t.conduct(id)
	return skew.Abs() > replica.MaxClockSkew
}

// noteClock records the time that a peer reported, in Unix milliseconds.
func (t *transport) noteClock(id peer.ID, clock int64) {
	wasSkewed := t.skewed(id)
	r := t.remote(id)
	r.mu.Lock()
	r.skew = time.UnixMilli(clock).Sub(t.now())
	r.mu.Unlock()
	if t.skewed(id) != wasSkewed {
		t.peersChanged.Raise()
	}
}

// problems reports those of peers that are shunned, and clocks that are far from ours.
func (t *transport) problems(peers []peer.ID) (problems []problem.Problem) {
	var skews []time.Duration
	for _, id := range peers {
		skew, offence := t.conduct(id)
		if offence != nil {
			problems = append(problems, problem.New(problem.BadPeer, id.String(), "ignored for a minute: %v", offence))
		}
		if skew.Abs() > replica.MaxClockSkew/2 {
			skews = append(skews, skew)
		}
	}
	if len(skews) == 0 {
		return problems
	}
	slices.Sort(skews)
	median, way := skews[len(skews)/2], "behind"
	if median > 0 {
		way = "ahead of"
	}
	return append(problems, problem.New(problem.ClockSkew, "",
		"the clocks of %d of %d peers are about %v %s this one; skills look expired or are refused until the wrong clock is set",
		len(skews), len(peers), median.Abs().Round(time.Minute), way))
}
