package dht

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/node/problem"
)

// A lost peer is called ever less often, down to these intervals. With dialTimeout
// they bound how long a node takes to notice that one is back.
const (
	firstRetry   = 100 * time.Millisecond
	maxSeedRetry = 3 * time.Second
	maxRetry     = 12 * time.Second
	// minJoinInterval paces a peer whose links keep breaking as soon as they stand.
	minJoinInterval = time.Second
)

// pursue calls a contact until the node has synced with it.
func (n *Network) pursue(id peer.ID) {
	n.contacts.update(id, func(c *contact) {
		if c.abandon != nil {
			return
		}
		ctx, abandon := context.WithCancel(n.tasks.Context())
		c.abandon, c.tried = abandon, false
		n.tasks.Go(func(context.Context) { n.keepCalling(ctx, c) })
	})
}

func (n *Network) keepCalling(ctx context.Context, c *contact) {
	n.contacts.mu.Lock()
	id, isSeed, pause, rest := c.ID, c.seed != nil, firstRetry, time.Until(c.joinedAt.Add(minJoinInterval))
	n.contacts.mu.Unlock()
	for loop.Sleep(ctx, rest) {
		err := n.join(ctx, id)
		if ctx.Err() != nil {
			return
		}
		if n.noteAttempt(c, err) {
			// The link may have broken before the pursuit was marked as over.
			if err == nil && !n.connected(id) {
				n.pursue(id)
			}
			return
		}
		rest, pause = loop.Jitter(pause), min(pause*3/2, maxRetry)
		if isSeed || len(n.neighbours.ids()) == 0 {
			pause = min(pause, maxSeedRetry)
		}
	}
}

// noteAttempt records how a call went, and reports whether the pursuit is over.
func (n *Network) noteAttempt(c *contact, err error) (over bool) {
	defer n.upkeep.Raise()
	hasCompany := len(n.neighbours.ids()) > 0
	n.contacts.mu.Lock()
	defer n.contacts.mu.Unlock()
	c.tried = true
	if err != nil {
		failure := diagnose(c.ID, err, c.failure)
		if c.seed != nil && (c.failure == nil || c.failure.Kind != failure.Kind) {
			n.log.Warn("cannot join a peer; still trying", "peer", c.ID, "cause", failure.Message)
		}
		c.failure = &failure
		replaced := failure.Kind == problem.WrongPeerID && hasCompany // as when a container's address is reused
		if c.seed != nil || (!replaced && n.cfg.Now().Sub(c.SeenAt) < contactLife) {
			return false
		}
		delete(n.contacts.byID, c.ID)
	} else {
		c.failure, c.joinedAt = nil, time.Now()
	}
	c.abandon()
	c.abandon = nil
	return true
}

// join connects to a contact, links with it if there is room, and syncs.
func (n *Network) join(ctx context.Context, id peer.ID) error {
	if err := n.call(ctx, id); err != nil || n.cfg.Mode != Full {
		return err
	}
	linked := n.neighbours.has(id)
	if !linked {
		var err error
		if linked, err = n.linkTo(id); err != nil {
			return err
		}
	}
	way := oneWay
	if !linked {
		way = mutual
	}
	err := n.syncFrom(ctx, id, way)
	if err == nil {
		n.noteSeen(id, true)
	}
	return err
}

// call connects to a contact at every address known for it.
func (n *Network) call(ctx context.Context, id peer.ID) error {
	info := peer.AddrInfo{ID: id}
	n.contacts.update(id, func(c *contact) { info.Addrs = slices.Concat(c.seed, c.Addrs) })
	return n.dial(ctx, info)
}

// dial connects now, where libp2p would refuse for minutes a peer that failed before.
func (n *Network) dial(ctx context.Context, info peer.AddrInfo) error {
	ctx, cancel := context.WithTimeout(network.WithForceDirectDial(ctx, "skillnode paces its own retries"), dialTimeout)
	defer cancel()
	if n.connected(info.ID) {
		return nil
	}
	return n.host.Connect(ctx, info)
}

func (n *Network) connected(id peer.ID) bool {
	return n.host.Network().Connectedness(id) == network.Connected
}
