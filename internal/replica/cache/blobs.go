package cache

import (
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/store"
)

const (
	// maxInMemory bounds the blobs that are not on disk, because there is no
	// disk or it is full. It has room for the largest publisher's descriptors.
	maxInMemory = tree.MaxBlobBytes
	// Files can arrive faster than the disk takes them. Past maxUnwritten bytes, whoever puts one waits for it.
	maxUnwritten = 4 << 20
)

// Has reports whether a blob is held.
func (c *Cache) Has(id peer.ID, hash tree.Hash) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.publishers[id]
	return p != nil && p.sizes[hash] > 0
}

// Get returns a blob, or nil.
func (c *Cache) Get(id peer.ID, hash tree.Hash) []byte {
	c.mu.Lock()
	var data []byte
	p := c.publishers[id]
	held := p != nil && p.sizes[hash] > 0
	if held {
		data = p.unsaved[hash]
	}
	c.mu.Unlock()
	if !held || data != nil {
		return data
	}
	data, err := c.disk.Descriptor(string(id), hash)
	if errors.Is(err, store.ErrCacheReset) {
		c.afterReset()
	} else if err != nil {
		c.Delete(id, hash)
	}
	return data
}

// Put keeps a blob, at the cost of another publisher's if need be, and reports whether there was room.
// It passes over a file that no manifest names any more.
func (c *Cache) Put(id peer.ID, b tree.Blob, data []byte) bool {
	var files []tree.Blob
	if b.IsManifest() {
		files = tree.FilesIn(data)
	}
	c.mu.Lock()
	p := c.publishers[id]
	kept := p != nil
	if kept && p.sizes[b.Hash] == 0 && (b.Kind != tree.FileBlob || p.wantsFile(b.Hash)) {
		kept = c.add(id, p, b.Hash, data)
		if kept && b.IsManifest() {
			p.addManifest(b.Hash, files)
			c.dropOrphans(p)
		}
	}
	mustWrite := b.Kind == tree.FileBlob && c.disk != nil && c.writeErr == nil && c.inMemory > maxUnwritten
	c.mu.Unlock()
	if mustWrite {
		_ = c.write() // Problems reports a failure, and Run tries again
	}
	return kept
}

func (c *Cache) add(id peer.ID, p *publisher, hash tree.Hash, data []byte) bool {
	for c.used+len(data) > c.budget || (c.disk == nil && c.used+len(data) > maxInMemory) {
		other := c.nextToEvict(p, len(data))
		if other == "" {
			return false
		}
		c.evict(other)
	}
	if c.inMemory+len(data) > maxInMemory {
		return false
	}
	c.markDirty(id)
	if p.sizes == nil {
		p.sizes = map[tree.Hash]int{}
	}
	if p.unsaved == nil {
		p.unsaved = map[tree.Hash][]byte{}
	}
	p.sizes[hash], p.unsaved[hash] = len(data), data
	delete(p.deleted, hash)
	p.bytes, c.used, c.inMemory = p.bytes+len(data), c.used+len(data), c.inMemory+len(data)
	return true
}

// nextToEvict returns who gives way to size more bytes of p's: the publisher that has been gone
// longest, if for longer than p; or else, unless p is gone, the largest, if it has more than p would.
func (c *Cache) nextToEvict(p *publisher, size int) peer.ID {
	var longestGone, largest peer.ID
	now := c.now()
	earliest, most := p.goneAt(), p.bytes+size
	for id, other := range c.publishers {
		if at := other.goneAt(); other.bytes > 0 && at.Before(earliest) && !at.After(now) {
			longestGone, earliest = id, at
		}
		if other.bytes > most {
			largest, most = id, other.bytes
		}
	}
	if longestGone != "" || !p.goneAt().After(now) {
		return longestGone
	}
	return largest
}

func (p *publisher) goneAt() time.Time {
	if p.tree == nil || !p.unreachableAt.IsZero() {
		return p.unreachableAt
	}
	return p.tree.Head.GoneAt()
}

// evict takes an eighth of a publisher's blobs, so that looking for the next is rare.
func (c *Cache) evict(id peer.ID) {
	p := c.markDirty(id)
	keep := p.bytes - p.bytes/8
	for hash := range p.sizes {
		c.remove(p, hash)
		if p.bytes <= keep {
			break
		}
	}
	c.dropOrphans(p)
}

// SetUnreachable records whether a publisher has been tried in vain, which counts as gone until its next head.
func (c *Cache) SetUnreachable(id peer.ID, unreachable bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch p := c.publishers[id]; {
	case p == nil:
	case !unreachable:
		p.unreachableAt = time.Time{}
	case p.goneAt().After(c.now()):
		p.unreachableAt = c.now()
	}
}

// Delete drops a blob, if it is held.
func (c *Cache) Delete(id peer.ID, hash tree.Hash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.publishers[id] != nil {
		p := c.markDirty(id)
		c.remove(p, hash)
		c.dropOrphans(p)
	}
}

func (c *Cache) remove(p *publisher, hash tree.Hash) {
	size, held := p.sizes[hash]
	if !held {
		return
	}
	p.bytes, c.used, c.inMemory = p.bytes-size, c.used-size, c.inMemory-len(p.unsaved[hash])
	p.files.dropManifest(hash)
	delete(p.sizes, hash)
	delete(p.unsaved, hash)
	if c.disk != nil {
		if p.deleted == nil {
			p.deleted = map[tree.Hash]bool{}
		}
		p.deleted[hash] = true
	}
}
