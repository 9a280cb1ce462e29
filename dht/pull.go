package dht

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
)

// claimPatience is how long a pull waits for another that is fetching the same
// publisher. It is also all the delay that a peer gains by announcing a head and
// then withholding it.
const claimPatience = time.Second

// claims keeps the many neighbours that announce one head from all being asked for it.
type claims struct {
	mu     sync.Mutex
	active map[peer.ID]chan struct{} // closed on release
}

// take claims the publishers that nobody else is fetching, and returns the rest
// with something to wait on.
func (c *claims) take(versions []tree.Version) (mine, busy []tree.Version, released <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.active == nil {
		c.active = map[peer.ID]chan struct{}{}
	}
	done := make(chan struct{})
	for _, v := range versions {
		switch other, taken := c.active[v.Publisher]; {
		case other == done: // listed twice
		case taken:
			busy, released = append(busy, v), other
		case len(mine) == headsPerRequest:
			busy = append(busy, v)
		default:
			mine, c.active[v.Publisher] = append(mine, v), done
		}
	}
	return mine, busy, released
}

func (c *claims) release(mine []tree.Version) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.active[mine[0].Publisher])
	for _, v := range mine {
		delete(c.active, v.Publisher)
	}
}

// pull returns once each version is held, outdated or refused, or the peer has failed to supply it.
func (n *Network) pull(ctx context.Context, from peer.ID, versions []tree.Version) error {
	patience := claimPatience
	for {
		versions = slices.DeleteFunc(versions, func(v tree.Version) bool { return !n.replica.Wants(v) })
		if len(versions) == 0 {
			return nil
		}
		if patience <= 0 {
			break
		}
		mine, rest, released := n.claims.take(versions)
		versions = rest
		if len(mine) > 0 {
			err := n.fetchPaced(ctx, from, mine)
			n.claims.release(mine)
			if err != nil {
				return err
			}
			continue
		}
		began := time.Now()
		timer := time.NewTimer(patience)
		select {
		case <-released:
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		timer.Stop()
		patience -= time.Since(began)
	}
	for batch := range slices.Chunk(versions, headsPerRequest) {
		if err := n.fetchPaced(ctx, from, batch); err != nil {
			return err
		}
	}
	return nil
}

func (n *Network) fetchPaced(ctx context.Context, from peer.ID, versions []tree.Version) error {
	var publishers []peer.ID
	var pause time.Duration
	for _, v := range versions {
		if n.replica.Wants(v) {
			publishers = append(publishers, v.Publisher)
			pause = max(pause, n.replica.Pause(v.Publisher))
		}
	}
	if len(publishers) == 0 || !loop.Sleep(ctx, pause) {
		return ctx.Err()
	}
	return n.fetch(ctx, from, publishers)
}
