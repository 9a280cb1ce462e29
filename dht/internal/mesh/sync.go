package mesh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
)

const (
	// maxCompared bounds the versions read in one comparison, and so what a peer
	// that lists them without end can make us hold.
	maxCompared = 128 * wire.VersionsPerMessage
	// maxClaimWait is how long a pull waits for another that is fetching the same
	// publisher. It is also all the delay that a peer gains by announcing a head and
	// then withholding it.
	maxClaimWait = time.Second

	// Notices carry every change, so repair is only for what they missed. It
	// runs more often while the node knows that it lacks something, or has no link.
	repairInterval    = 5 * time.Minute
	incompleteRepair  = 15 * time.Second
	maxRepairCheck    = 3 * time.Second
	firstRepairCheck  = 50 * time.Millisecond
	repairSyncTimeout = time.Minute
)

// syncer compares digests with peers, and fetches the heads and pages that the replica lacks.
type syncer struct {
	wire.Env
	replica    *replica.Replica
	transport  *wire.Transport
	router     *kad.Router
	neighbours *neighbours
	readiness  *readiness
	// syncingBack lets a peer make us compare with it once at a time.
	syncingBack *wire.Turns[peer.ID]

	mu sync.Mutex
	// claims has the publishers being fetched, so that the many neighbours that
	// announce one head are not all asked for it. A channel is closed on release.
	claims map[peer.ID]chan struct{}
}

func newSyncer(env wire.Env, cfg Config, ns *neighbours, r *readiness) *syncer {
	return &syncer{
		Env: env, replica: cfg.Replica, transport: cfg.Transport, router: cfg.Router, neighbours: ns, readiness: r,
		syncingBack: wire.NewTurns[peer.ID](1), claims: map[peer.ID]chan struct{}{},
	}
}

// compareReply answers a comparison.
type compareReply struct {
	Agrees  bool      `cbor:"1,keyasint,omitempty"` // the roots are equal
	Ready   bool      `cbor:"2,keyasint,omitempty"`
	Waiting []wire.ID `cbor:"3,keyasint,omitempty"`
	Clock   int64     `cbor:"4,keyasint"`           // Unix milliseconds
	Partial bool      `cbor:"5,keyasint,omitempty"` // it knows that it leaves something out
}

type direction bool

const (
	oneWay direction = false
	mutual direction = true // the peer then syncs from us too
)

// syncFrom pulls every head that the peer has and we lack.
func (sy *syncer) syncFrom(ctx context.Context, from peer.ID, way direction) error {
	var theirs compareReply
	var wanted []tree.Version
	var conn network.Conn
	round := sy.readiness.currentRound()
	ours := sy.replica.Digest()
	req := wire.Request{Op: wire.OpCompare, Root: ours.Root(), Mutual: bool(way), Clock: sy.Now().UnixMilli()}
	err := sy.transport.Exchange(ctx, from, req, func(s *wire.Stream) (err error) {
		conn = s.Conn
		if err := s.Receive(&theirs); err != nil {
			return err
		}
		sy.transport.NoteClock(from, theirs.Clock)
		if theirs.Agrees {
			return nil
		}
		wanted, err = sy.askDiffering(s, &ours)
		return err
	})
	if err == nil {
		err = sy.pull(wire.Over(ctx, conn), from, wanted)
	}
	if err != nil {
		return fmt.Errorf("sync: %w", err)
	}
	sy.readiness.noteSynced(from, theirs, round)
	return nil
}

func (sy *syncer) askDiffering(s *wire.Stream, ours *replica.Digest) (wanted []tree.Version, err error) {
	if err := s.Send(ours[:]); err != nil {
		return nil, err
	}
	for range maxCompared / wire.VersionsPerMessage {
		var versions []wire.Version
		if err := s.Receive(&versions); err != nil {
			return nil, err
		}
		for _, v := range xslices.AtMost(wire.VersionsPerMessage, versions) {
			if v.Publisher != "" && sy.replica.Wants(v.Local()) {
				wanted = append(wanted, v.Local())
			}
		}
		if len(versions) < wire.VersionsPerMessage {
			break
		}
	}
	return wanted, nil
}

func (sy *syncer) serveCompare(s *wire.Stream, req *wire.Request) error {
	if req.Clock != 0 {
		sy.transport.NoteClock(s.Peer, req.Clock)
	}
	// Readiness is read first: it applies only to what was held by then.
	ready, waiting := sy.readiness.state()
	partial := sy.replica.Partial()
	ours := sy.replica.Digest()
	reply := compareReply{
		Agrees: bytes.Equal(req.Root, ours.Root()), Ready: ready, Partial: partial, Clock: sy.Now().UnixMilli(),
		Waiting: wire.IDs(waiting),
	}
	if err := s.Send(reply); err != nil || reply.Agrees {
		return err
	}
	var theirs replica.Digest
	if err := s.Receive(&theirs); err != nil {
		return err
	}
	if err := s.Charge(wire.ScanCost); err != nil {
		return err
	}
	if req.Mutual {
		sy.syncBack(s.Conn)
	}
	return sendVersions(s, sy.replica.Differing(&theirs))
}

// sendVersions ends the list with a message that is not full.
func sendVersions(s *wire.Stream, versions []tree.Version) error {
	for ; ; versions = versions[wire.VersionsPerMessage:] {
		err := s.Send(xslices.Map(xslices.AtMost(wire.VersionsPerMessage, versions), wire.VersionOf))
		if err != nil || len(versions) < wire.VersionsPerMessage {
			return err
		}
	}
}

// syncBack syncs from a peer that asked for it, unless that is already under way.
func (sy *syncer) syncBack(conn network.Conn) {
	from := conn.RemotePeer()
	if release, ok := sy.syncingBack.TryTake(from); ok {
		sy.Tasks.Go(func(ctx context.Context) {
			defer release()
			sy.syncFromAll(wire.Over(ctx, conn), []peer.ID{from}, oneWay)
		})
	}
}

// syncFromAll syncs from several peers at once. Repair makes up for a failure.
func (sy *syncer) syncFromAll(ctx context.Context, ids []peer.ID, way direction) {
	for i, err := range xslices.MapParallel(ids, func(id peer.ID) error { return sy.syncFrom(ctx, id, way) }) {
		if err != nil && ctx.Err() == nil {
			sy.Log.Debug("sync failed", "peer", ids[i], "error", err)
		}
	}
}

// repair compares with a random peer now and then. That is mostly a neighbour, since the oldest nodes are in every routing table.
func (sy *syncer) repair(ctx context.Context) {
	routineAt, incompleteAt := time.Now().Add(loop.Jitter(repairInterval)), time.Now()
	lastRound := sy.readiness.currentRound()
	pauses := loop.Backoff{First: firstRepairCheck, Max: maxRepairCheck}
	for sy.readiness.waitBegan.Wait(ctx, pauses.Next()) {
		if round := sy.readiness.currentRound(); round != lastRound {
			lastRound = round
			pauses.Reset()
		}
		switch links := sy.neighbours.ids(); {
		case len(links) == 0:
			sy.syncFromSome(ctx, 1, sy.neighbours.peers(), mutual)
		case !sy.readiness.isReady():
			sy.syncFromSome(ctx, maxChosen, links, oneWay)
		case time.Now().After(routineAt):
			sy.syncFromSome(ctx, 1, append(xslices.AtMost(wantChosen, xslices.Shuffle(sy.router.TablePeers())), links...), oneWay)
			routineAt = time.Now().Add(loop.Jitter(repairInterval))
		case time.Now().After(incompleteAt) && !sy.replica.Complete():
			sy.syncFromSome(ctx, 1, links, oneWay)
			incompleteAt = time.Now().Add(incompleteRepair)
		}
	}
}

func (sy *syncer) syncFromSome(ctx context.Context, count int, ids []peer.ID, way direction) {
	ctx, cancel := context.WithTimeout(ctx, repairSyncTimeout)
	defer cancel()
	sy.syncFromAll(ctx, xslices.AtMost(count, xslices.Shuffle(ids)), way)
}

// pull returns once each version is held, outdated or refused, or the peer has failed to supply it.
func (sy *syncer) pull(ctx context.Context, from peer.ID, versions []tree.Version) error {
	for waited := time.Duration(0); ; {
		versions = slices.DeleteFunc(versions, func(v tree.Version) bool { return !sy.replica.Wants(v) })
		if len(versions) == 0 {
			return nil
		}
		publishers, rest, claim := sy.claim(versions, waited >= maxClaimWait)
		versions = rest
		if len(publishers) > 0 {
			err := sy.fetchPaced(ctx, from, publishers)
			sy.release(claim)
			if err != nil {
				return err
			}
			continue
		}
		began := time.Now()
		select {
		case <-claim:
		case <-time.After(maxClaimWait - waited):
		case <-ctx.Done():
			return ctx.Err()
		}
		waited += time.Since(began)
	}
}

// claim takes a batch of the publishers that nobody else is fetching, or with force of any.
// It returns the claim to release, or if it took none, another's claim to wait for.
func (sy *syncer) claim(versions []tree.Version, force bool) (taken []peer.ID, rest []tree.Version, claim chan struct{}) {
	sy.mu.Lock()
	defer sy.mu.Unlock()
	ours := make(chan struct{})
	for _, v := range versions {
		switch other := sy.claims[v.Publisher]; {
		case other == ours: // listed twice
		case len(taken) == wire.HeadsPerRequest || (other != nil && !force):
			rest = append(rest, v)
		default:
			taken = append(taken, v.Publisher)
			sy.claims[v.Publisher] = ours
		}
	}
	if len(taken) == 0 {
		return nil, rest, sy.claims[rest[0].Publisher]
	}
	return taken, rest, ours
}

func (sy *syncer) release(claim chan struct{}) {
	sy.mu.Lock()
	defer sy.mu.Unlock()
	close(claim)
	maps.DeleteFunc(sy.claims, func(_ peer.ID, other chan struct{}) bool { return other == claim })
}

// fetchPaced first waits out the pause that the replica sets for a publisher that changes too often.
func (sy *syncer) fetchPaced(ctx context.Context, from peer.ID, publishers []peer.ID) error {
	live := loop.Sleep(ctx, slices.Max(xslices.Map(publishers, sy.replica.Pause)))
	if !live {
		return ctx.Err()
	}
	return sy.fetch(ctx, from, publishers)
}

// fetch gets the peer's heads of some publishers, and the pages of those that we lack.
func (sy *syncer) fetch(ctx context.Context, from peer.ID, publishers []peer.ID) error {
	return sy.transport.Exchange(ctx, from, wire.Request{Op: wire.OpFetch, Publishers: wire.IDs(publishers)}, func(s *wire.Stream) error {
		heads := make([]*tree.Head, len(publishers))
		for i, publisher := range publishers {
			var err error
			heads[i], err = s.ReadHead(publisher)
			if err != nil {
				return err
			}
		}
		return sy.fetchPages(s, heads)
	})
}

// fetchPages offers the heads to the replica, and asks for the pages that it
// misses, until each head is held, is refused, or has had all its pages asked for once.
func (sy *syncer) fetchPages(s *wire.Stream, heads []*tree.Head) error {
	asked := map[wire.PageRef]bool{}
	for {
		var batch []wire.PageRef
		for i, head := range heads {
			if head == nil || len(batch) == wire.PagesPerRequest {
				continue
			}
			missing, err := sy.replica.Offer(head, s.Peer)
			if err != nil {
				sy.Log.Debug("head refused", "publisher", head.Version.Publisher, "peer", s.Peer, "error", err)
			}
			refs := xslices.Map(missing, func(hash tree.Hash) wire.PageRef { return wire.PageRef{Head: i, Hash: hash} })
			refs = slices.DeleteFunc(refs, func(ref wire.PageRef) bool { return asked[ref] })
			if len(refs) == 0 {
				heads[i] = nil
			}
			// In random order, so that two fetches of one large tree share the work.
			batch = append(batch, xslices.AtMost(wire.PagesPerRequest-len(batch), xslices.Shuffle(refs))...)
		}
		if len(batch) == 0 {
			return nil
		}
		if err := s.Send(batch); err != nil {
			return err
		}
		for _, ref := range batch {
			asked[ref] = true
			if err := sy.stagePage(s, heads[ref.Head], ref.Hash); err != nil {
				return err
			}
		}
	}
}

func (sy *syncer) stagePage(s *wire.Stream, head *tree.Head, hash tree.Hash) error {
	page, err := s.ReadPage(hash)
	switch {
	case errors.Is(err, tree.ErrInvalid):
		sy.replica.Reject(head.Version, err) // the publisher signed this, so the relay is not to blame
		return nil
	case page != nil:
		sy.replica.Stage(head.Version.Publisher, page)
	}
	return err
}

// serveFetch answers from the trees held when it began, however they change meanwhile.
func (sy *syncer) serveFetch(s *wire.Stream, publishers []wire.ID) error {
	if len(publishers) > wire.HeadsPerRequest {
		return fmt.Errorf("%w: asked for %d heads at once", wire.ErrMisbehaved, len(publishers))
	}
	trees := xslices.Map(publishers, func(id wire.ID) *tree.Tree { return sy.replica.Tree(peer.ID(id)) })
	for _, t := range trees {
		var frame []byte
		if t != nil {
			frame = t.Head.Bytes
		}
		if err := s.WriteFrame(frame); err != nil {
			return err
		}
	}
	return wire.ServeBatches(s, func(ref wire.PageRef) error {
		if ref.Head < 0 || ref.Head >= len(trees) {
			return fmt.Errorf("%w: asked for a page of no head", wire.ErrMisbehaved)
		}
		if page := trees[ref.Head].Page(ref.Hash); page != nil {
			return s.WriteFrame(page.Bytes)
		}
		return s.WriteFrame(nil)
	})
}
