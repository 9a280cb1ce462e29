package cache

import (
	"errors"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/store"
)

// maxInMemory bounds the descriptors that are not on disk, because there is no
// disk or it is full. It has room for the largest publisher's.
const maxInMemory = tree.MaxDescriptorBytes

// Has reports whether a descriptor is held.
func (c *Cache) Has(id peer.ID, hash tree.Hash) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.publishers[id]
	return p != nil && p.sizes[hash] > 0
}

// Get returns a descriptor, or nil.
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
		c.startOver()
	} else if err != nil {
		c.Delete(id, hash)
	}
	return data
}

// Put keeps a descriptor, at the cost of the publisher that has the most. It
// reports false if that is the descriptor's own.
func (c *Cache) Put(id peer.ID, hash tree.Hash, data []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.publishers[id]
	if p == nil || p.sizes[hash] > 0 {
		return p != nil
	}
	for c.used+len(data) > c.budget || (c.disk == nil && c.used+len(data) > maxInMemory) {
		if !c.evictFromLargerThan(p.bytes + len(data)) {
			return false
		}
	}
	if c.inMemory+len(data) > maxInMemory {
		return false
	}
	c.touch(id)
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

// evictFromLargerThan takes an eighth of the largest publisher's descriptors,
// so that finding it again is rare.
func (c *Cache) evictFromLargerThan(bytes int) bool {
	var largest peer.ID
	for id, p := range c.publishers {
		if p.bytes > bytes {
			largest, bytes = id, p.bytes
		}
	}
	if largest == "" {
		return false
	}
	p := c.touch(largest)
	for hash := range p.sizes {
		if c.remove(p, hash); p.bytes <= bytes-bytes/8 {
			break
		}
	}
	return true
}

// Delete drops a descriptor, if it is held.
func (c *Cache) Delete(id peer.ID, hash tree.Hash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.publishers[id] != nil {
		c.remove(c.touch(id), hash)
	}
}

func (c *Cache) remove(p *publisher, hash tree.Hash) {
	size, held := p.sizes[hash]
	if !held {
		return
	}
	p.bytes, c.used, c.inMemory = p.bytes-size, c.used-size, c.inMemory-len(p.unsaved[hash])
	delete(p.sizes, hash)
	delete(p.unsaved, hash)
	if c.disk != nil {
		if p.deleted == nil {
			p.deleted = map[tree.Hash]bool{}
		}
		p.deleted[hash] = true
	}
}
