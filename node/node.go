// Package node embeds a skillnode: it publishes skills into a peer-to-peer
// network, keeps a copy of everyone else's, and answers queries from memory.
//
//	n, err := node.Start(node.Config{Peers: []string{addr}})
//	...
//	defer n.Close()
//	err = n.WaitReady(ctx)
//	...
//	found, err := n.FindContext(ctx, node.Query{Type: skill.API})
//
// There is no global state, so many nodes fit in one process.
package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/replica/cache"
	"github.com/skillnode/skillnode/internal/replica/sharing"
	"github.com/skillnode/skillnode/internal/source/stored"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

// flushTimeout is how long Close waits for peers to take the node's last change.
// A node with files gives its keepers a second more for each flushRate bytes, up to maxFlushTime in all.
const (
	flushTimeout = 2 * time.Second
	flushRate    = 1 << 20
	maxFlushTime = 8 * time.Second // below the 10 after which container runtimes kill a process
)

// Node is a running skillnode. Its methods are safe for concurrent use.
type Node struct {
	cfg    *settings
	id     peer.ID
	idText string
	finder finder
	ready  <-chan struct{}

	disk        *store.Store // nil without a data folder
	stored      *stored.Source
	own         *publisher.Publisher
	host        host.Host
	network     *dht.Network
	replica     *replica.Replica // every publisher's tree
	cache       *cache.Cache     // the same on disk, with descriptors
	inbox       *sharing.Inbox   // private skills from peers
	writer      *writer          // lists all of those in the catalog; see read
	meanings    *embedding.Index // nil without Config.Embeddings
	manifests   *lru.Cache[tree.Hash, *skill.Native]
	ownProblems problemCounter
	tokens      tokens

	team           *team.Membership
	hostRules      dht.HostRules
	outboxes       *sharing.Outboxes // private skills to peers
	leaving        atomic.Bool
	founding       sync.Mutex
	listensForTeam bool // it has moved to Config.TeamListen; under founding

	log      *audit.Log // nil without a data folder
	versions versionKeeper
	// These work behind the publisher, so that a start with many skills does not wait for the disk.
	logging, copying *editQueue

	routes     *lru.Cache[routeKey, []Skill]
	running    runningCalls
	callCounts callCounts
	stateKey   string // see stateTag

	// The sources of own skills stop first, then the network, then what records its work.
	sources, background *loop.Group

	open      sync.RWMutex // held to read by each change that a caller makes
	closed    bool
	closeOnce sync.Once
	closeErr  error
}

// PeerID returns the node's identity in the network.
func (n *Node) PeerID() string { return n.idText }

// Addrs returns the multiaddrs that others can put in Config.Peers.
func (n *Node) Addrs() []string { return dialable(peer.AddrInfo{ID: n.id, Addrs: n.host.Addrs()}) }

// Name returns the provider name of the node's index.
func (n *Node) Name() string { return n.own.Name() }

// PublicURL returns Config.PublicURL without a trailing slash.
func (n *Node) PublicURL() string { return n.cfg.PublicURL }

// An Audience is who can read a node's skills that are not private.
type Audience string

// The audiences.
const (
	ThisHost     Audience = "this_host"
	KeyHolders   Audience = "key_holders"
	TeamMembers  Audience = "members"
	TokenHolders Audience = "token_holders"
	Anyone       Audience = "anyone"
)

// Audience says who can be the node's peer.
func (n *Node) Audience() Audience {
	switch {
	case n.team.Gated():
		return TeamMembers
	case n.cfg.LoopbackOnly:
		return ThisHost
	case n.cfg.networkKey != nil:
		return KeyHolders
	}
	return Anyone
}

// Light reports whether the node is a light one, by Config.Light or Config.Client.
func (n *Node) Light() bool { return n.cfg.Light }

// Ready reports whether the first sync is done, or there was nobody to join.
// Unlike Complete, it never turns false again.
func (n *Node) Ready() bool {
	select {
	case <-n.ready:
		return true
	default:
		return false
	}
}

// WaitReady returns once the node has first synced with the network, or found that it has nobody to join.
// A light node need only reach a full one, and a Config.Client is ready at once.
func (n *Node) WaitReady(ctx context.Context) error {
	select {
	case <-n.ready:
		return nil
	case <-n.background.Context().Done():
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Backup writes an archive of the node's own data, secrets included, for store.Restore.
func (n *Node) Backup(w io.Writer) error {
	if n.disk == nil {
		return fmt.Errorf("%w: the node has no data folder to back up", ErrNotFound)
	}
	return n.disk.Backup(w)
}

// Close hands the node's last changes to its peers, stops it, and releases
// everything but Config.Host. Calling it again returns the same result.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		n.open.Lock()
		n.closed = true
		n.open.Unlock()

		n.running.stop()
		n.sources.Stop()
		n.own.Finish(n.cfg.WithdrawOnExit)
		n.flush(context.Background())
		n.closeErr = n.release()
	})
	return n.closeErr
}

// flush waits a while for peers to take the node's last change.
func (n *Node) flush(ctx context.Context) {
	n.writer.queue.Wait()
	ctx, cancel := context.WithTimeout(ctx, n.flushTime())
	defer cancel()
	n.network.Flush(ctx)
}

func (n *Node) flushTime() time.Duration {
	own := n.replica.Tree(n.id)
	if own == nil {
		return flushTimeout
	}
	return min(flushTimeout+time.Duration(own.Size.FileBytes/flushRate)*time.Second, maxFlushTime)
}

// release frees whatever Start got as far as opening.
func (n *Node) release() error {
	var errs []error
	n.sources.Stop()
	if n.network != nil {
		errs = append(errs, n.network.Close())
	}
	if n.host != nil && n.cfg.Host == nil {
		errs = append(errs, n.host.Close())
	}
	n.writer.queue.Wait()
	n.logging.wait()
	n.copying.wait()
	n.background.Stop()
	n.writer.catalog.Close()
	errs = append(errs, n.log.Close())
	if n.disk != nil {
		errs = append(errs, n.disk.Close())
	}
	return errors.Join(errs...)
}

// change runs a caller's change, unless the node is closed.
func (n *Node) change(do func() error) error {
	n.open.RLock()
	defer n.open.RUnlock()
	if n.closed {
		return ErrClosed
	}
	return do()
}
