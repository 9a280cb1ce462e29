package relay

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/kad"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/base/loop"
)

const (
	// headStart is how long one way to a peer has before the next is tried too.
	headStart  = 250 * time.Millisecond
	searchTime = 25 * time.Second
	// lastDialTime is all that is left for a dial once relays have said that they do not have the peer, which they would if it ran.
	lastDialTime = time.Second
	// A relayed connection is closed once it has had no stream at two checks, idleCheck apart.
	idleCheck = 30 * time.Second
)

var errNoRelay = errors.New("it cannot be dialled, and no full node near it has it connected; it has most likely stopped")

// A search is one try at reaching a peer, which any number of callers may wait for.
type search struct {
	*Service
	target peer.ID
	done   chan struct{}
	err    error // set before done is closed

	found    context.CancelFunc
	asked    map[peer.ID]bool
	asking   sync.WaitGroup
	dialling sync.Mutex  // one circuit at a time, so that only one is made
	denied   atomic.Bool // by some relay
}

// Connect returns once the node has an admitted connection to a peer, direct if that is quick, or else relayed.
func (sv *Service) Connect(ctx context.Context, id peer.ID) error {
	if sv.Transport.Reaches(id) {
		return nil
	}
	s := sv.join(id)
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return ctx.Err()
	case <-sv.Tasks.Context().Done():
		return context.Canceled
	}
}

// join returns the search that is running, or starts one.
func (sv *Service) join(id peer.ID) *search {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	if s := sv.searches[id]; s != nil {
		return s
	}
	s := &search{Service: sv, target: id, done: make(chan struct{}), asked: map[peer.ID]bool{id: true}}
	sv.searches[id] = s
	sv.Tasks.Go(func(ctx context.Context) {
		s.err = s.run(ctx)
		sv.mu.Lock()
		defer sv.mu.Unlock()
		delete(sv.searches, id)
		close(s.done)
	})
	return s
}

func (s *search) run(ctx context.Context) error {
	looking, found := context.WithTimeout(ctx, searchTime)
	defer found()
	s.found = found
	s.startDial().Wait(looking, headStart)
	s.ask(looking, xslices.AtMost(kad.KeeperCount, s.likelyRelays(s.target)))
	s.walk(looking)
	s.ask(looking, xslices.AtMost(kad.BucketSize, s.likelyRelays(s.target))) // a full node that does not listen is in no routing table
	s.asking.Wait()
	if s.Transport.Reaches(s.target) {
		return nil
	}
	return s.lastDial(ctx)
}

// startDial dials the target itself. That goes on after a relay is found, since a direct connection is better.
func (s *search) startDial() (ended loop.Signal) {
	ended = loop.NewSignal()
	s.Tasks.Go(func(ctx context.Context) {
		defer ended.Raise()
		if s.Mesh.Dial(ctx, s.target) == nil {
			s.found()
		}
	})
	return ended
}

// walk asks the nodes nearest the target, and dials it at the addresses that they give.
func (s *search) walk(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	caller := s.Transport.NewCaller(wire.Brief, s.Mesh.Dial)
	defer caller.Close()
	others := slices.Concat(s.Mesh.ContactIDs(), s.Mesh.Peers())
	for nearest := range s.Router.Walk(ctx, caller, string(s.target), kad.BucketSize, others...) {
		if s.Transport.Reaches(s.target) {
			s.found()
		}
		s.ask(ctx, s.Router.PublicFirst(nearest))
	}
}

// ask tries those of some relays that are connected, a few at a time.
func (s *search) ask(ctx context.Context, relays []peer.ID) {
	relays = slices.DeleteFunc(slices.Clone(relays), func(id peer.ID) bool { return s.asked[id] || s.Transport.Away(id) })
	for batch := range slices.Chunk(relays, kad.KeeperCount) {
		if ctx.Err() != nil {
			return
		}
		for _, id := range batch {
			s.asked[id] = true
		}
		failed := loop.NewSignal()
		s.asking.Go(func() {
			defer failed.Raise()
			xslices.MapParallel(batch, func(relay peer.ID) bool { return s.try(ctx, relay) })
		})
		failed.Wait(ctx, headStart)
	}
}

// try reports whether it has connected to the target through that relay.
func (s *search) try(ctx context.Context, relay peer.ID) bool {
	err := s.request(ctx, relay, wire.Request{Op: wire.OpIntroduce, Publisher: wire.ID(s.target)}, introduceTime)
	if errors.Is(err, wire.ErrDeclined) {
		s.denied.Store(true)
	}
	if err != nil {
		return false
	}
	s.dialling.Lock()
	defer s.dialling.Unlock()
	if ctx.Err() != nil {
		return false
	}
	if err := s.Transport.DialThrough(ctx, relay, s.target); err != nil {
		s.Log.Debug("no circuit", "peer", s.target, "relay", relay, "error", err)
		return false
	}
	s.found()
	for _, c := range s.Host.Network().ConnsToPeer(s.target) {
		if wire.IsRelayed(c) {
			s.Tasks.Go(func(ctx context.Context) { closeWhenIdle(ctx, c) })
		}
	}
	return true
}

// lastDial tries the addresses that the search has brought, and otherwise says why the target cannot be reached.
func (s *search) lastDial(ctx context.Context) error {
	if !s.denied.Load() {
		return s.Mesh.Dial(ctx, s.target)
	}
	ctx, cancel := context.WithTimeout(ctx, lastDialTime)
	defer cancel()
	err := s.Mesh.Dial(ctx, s.target)
	if err == nil || errors.Is(err, wire.ErrNotAdmitted) {
		return err
	}
	return errNoRelay
}

// closeWhenIdle frees a relay of a circuit that is no longer used, as when a hole has been punched.
func closeWhenIdle(ctx context.Context, c network.Conn) {
	for wasIdle := false; loop.Sleep(ctx, idleCheck); {
		isIdle := len(c.GetStreams()) == 0
		if c.IsClosed() || wasIdle && isIdle {
			_ = c.Close()
			return
		}
		wasIdle = isIdle
	}
}
