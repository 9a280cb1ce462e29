package dht

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
)

// maxCompared bounds the versions read in one comparison, and so what a peer
// that lists them without end can make us hold.
const maxCompared = 128 * versionsPerMessage

type direction bool

const (
	oneWay direction = false
	mutual direction = true // the peer then syncs from us too
)

// syncFrom pulls every head that the peer has and we lack.
func (n *Network) syncFrom(ctx context.Context, from peer.ID, way direction) error {
	var theirs standing
	var wanted []tree.Version
	ours := n.replica.Digest()
	req := request{Op: opCompare, Root: ours.Root(), Mutual: bool(way), Clock: n.cfg.Now().UnixMilli()}
	err := n.exchange(ctx, from, req, func(s *stream) (err error) {
		if err := s.receive(&theirs); err != nil {
			return err
		}
		n.noteClock(from, theirs.Clock)
		if theirs.Agrees {
			return nil
		}
		wanted, err = n.askDiffering(s, &ours)
		return err
	})
	if err == nil {
		err = n.pull(ctx, from, wanted)
	}
	if err != nil {
		return fmt.Errorf("sync: %w", err)
	}
	n.noteSynced(from, theirs)
	return nil
}

func (n *Network) noteClock(id peer.ID, clock int64) {
	wasSkewed := n.isSkewed(id)
	if n.remotes.noteSkew(id, time.UnixMilli(clock).Sub(n.cfg.Now())); n.isSkewed(id) != wasSkewed {
		n.upkeep.Raise()
	}
}

func (n *Network) askDiffering(s *stream, ours *replica.Digest) (wanted []tree.Version, err error) {
	if err := s.send(ours[:]); err != nil {
		return nil, err
	}
	for range maxCompared / versionsPerMessage {
		var versions []version
		if err := s.receive(&versions); err != nil {
			return nil, err
		}
		for _, v := range versions[:min(len(versions), versionsPerMessage)] {
			if v.Publisher != "" && n.replica.Wants(v.local()) {
				wanted = append(wanted, v.local())
			}
		}
		if len(versions) < versionsPerMessage {
			break
		}
	}
	return wanted, nil
}

func (n *Network) serveCompare(ctx context.Context, s *stream, req *request) error {
	if req.Clock != 0 {
		n.noteClock(s.peer, req.Clock)
	}
	// Readiness is read first: it vouches only for what was held by then.
	ready, waiting := n.standing()
	partial := n.replica.Partial()
	ours := n.replica.Digest()
	reply := standing{
		Agrees: bytes.Equal(req.Root, ours.Root()), Ready: ready, Partial: partial, Clock: n.cfg.Now().UnixMilli(),
		Waiting: mapped(waiting, func(id peer.ID) wireID { return wireID(id) }),
	}
	if err := s.send(reply); err != nil || reply.Agrees {
		return err
	}
	var theirs replica.Digest
	if err := s.receive(&theirs); err != nil {
		return err
	}
	if err := s.budget.WaitN(ctx, scanCost); err != nil {
		return err
	}
	if req.Mutual {
		n.syncBack(s.peer)
	}
	return sendVersions(s, n.replica.Differing(&theirs))
}

// sendVersions ends the list with a message that is not full.
func sendVersions(s *stream, versions []tree.Version) error {
	for chunk := range slices.Chunk(versions, versionsPerMessage) {
		if err := s.writeFrame(codec.Marshal(mapped(chunk, toWire))); err != nil {
			return err
		}
	}
	if len(versions)%versionsPerMessage == 0 {
		return s.send([]version{})
	}
	return s.flush()
}

// syncBack syncs from a peer that asked for it, unless that is already under way.
func (n *Network) syncBack(from peer.ID) {
	r := n.remotes.get(from)
	if r.syncing.CompareAndSwap(false, true) {
		n.tasks.Go(func(ctx context.Context) {
			defer r.syncing.Store(false)
			n.trySync(ctx, from, oneWay)
		})
	}
}

// trySync is for syncs that another will follow if they fail.
func (n *Network) trySync(ctx context.Context, from peer.ID, way direction) {
	if err := n.syncFrom(ctx, from, way); err != nil && ctx.Err() == nil {
		n.log.Debug("sync failed", "peer", from, "error", err)
	}
}
