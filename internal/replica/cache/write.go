package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/store"
)

const (
	// writeInterval gathers a burst of changes into one transaction. It is also about
	// how much a crash loses, which the next sync brings back.
	writeInterval = 50 * time.Millisecond
	writeRetry    = 5 * time.Second
)

// Run writes changes to disk until ctx ends, and then once more.
func (c *Cache) Run(ctx context.Context) {
	defer func() { _ = c.write() }() // Problems reports a failure
	for {
		select {
		case <-c.changed:
		case <-ctx.Done():
			return
		}
		pause := writeInterval
		if err := c.write(); err != nil {
			pause = writeRetry
			c.changed.Raise()
		}
		loop.Sleep(ctx, pause)
	}
}

// Problems says whether the cache is failing to reach the disk, or was damaged there.
func (c *Cache) Problems() (problems []problem.Problem) {
	if c.disk == nil {
		return nil
	}
	if count, cause := c.disk.CacheResets(); count > 0 {
		problems = append(problems, problem.New(problem.Storage, "cache.db", "the cache was set aside, and is filled again from peers: %v", cause))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writeErr != nil {
		problems = append(problems, problem.New(problem.Storage, "cache.db", "the cache is not being saved: %v", c.writeErr))
	}
	return problems
}

func (c *Cache) write() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	updates, trees := c.unwritten()
	if len(updates) == 0 {
		return nil
	}
	err := c.disk.UpdateCache(updates)
	if errors.Is(err, store.ErrCacheReset) {
		c.afterReset()
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeErr = err
	if err != nil {
		return err
	}
	for i, update := range updates {
		c.markWritten(update, trees[i])
	}
	return nil
}

// unwritten returns the updates to make, each with the tree that it leaves on disk.
func (c *Cache) unwritten() (updates []store.CacheUpdate, trees []*tree.Tree) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, p := range c.dirty {
		if p.clean() && p.tree != nil {
			delete(c.dirty, id)
			continue
		}
		update := store.CacheUpdate{
			Publisher: string(id), Forget: p.tree == nil,
			PutDescriptors: maps.Clone(p.unsaved), DeleteDescriptors: slices.Collect(maps.Keys(p.deleted)),
		}
		if p.tree != nil && p.tree != p.savedTree {
			update.Head, update.Pages = p.tree.Head.Bytes, map[tree.Hash][]byte{}
			for hash, page := range p.tree.Pages {
				update.Pages[hash] = page.Bytes
			}
		}
		updates, trees = append(updates, update), append(trees, p.tree)
	}
	return updates, trees
}

func (p *publisher) clean() bool {
	return p.tree == p.savedTree && len(p.unsaved)+len(p.deleted) == 0
}

// markWritten leaves dirty whatever changed while the update was being written.
func (c *Cache) markWritten(update store.CacheUpdate, written *tree.Tree) {
	id := peer.ID(update.Publisher)
	p := c.publishers[id]
	p.savedTree = written
	for hash := range update.PutDescriptors {
		c.inMemory -= len(p.unsaved[hash])
		delete(p.unsaved, hash)
	}
	for _, hash := range update.DeleteDescriptors {
		delete(p.deleted, hash)
	}
	if p.clean() {
		p.unsaved, p.deleted = nil, nil // emptied maps keep their memory
		delete(c.dirty, id)
		if p.tree == nil && p.bytes == 0 {
			delete(c.publishers, id)
		}
	}
}

// afterReset follows the store emptying a damaged cache: the trees are written
// again from memory, and the blobs that were only on disk are gone.
func (c *Cache) afterReset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, p := range c.publishers {
		c.markDirty(id).savedTree = nil
		for hash := range p.sizes {
			if p.unsaved[hash] == nil {
				c.remove(p, hash)
			}
		}
		c.dropOrphans(p)
	}
}
