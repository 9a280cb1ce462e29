// Package cache makes what peers published survive a restart. It writes the
// replica's trees to the store in the background, and holds the
// blobs that those trees refer to, within a budget of their own.
package cache

import (
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/store"
)

// Cache is safe for concurrent use.
type Cache struct {
	disk    *store.Store // nil keeps everything in memory
	budget  int
	now     func() time.Time
	changed loop.Signal

	writing sync.Mutex // held for the whole of a write

	mu         sync.Mutex
	publishers map[peer.ID]*publisher
	dirty      map[peer.ID]*publisher
	used       int // bytes of blobs
	inMemory   int // those of them not yet on disk
	writeErr   error
}

type publisher struct {
	tree, savedTree *tree.Tree
	unreachableAt   time.Time         // zero unless it has been tried in vain since its last head
	sizes           map[tree.Hash]int // every blob held
	bytes           int
	unsaved         map[tree.Hash][]byte
	deleted         map[tree.Hash]bool // still on disk
	files           *fileIndex         // nil if no manifest is held
}

// New returns an empty cache that may hold budget bytes of blobs.
func New(disk *store.Store, budget int, now func() time.Time) *Cache {
	return &Cache{
		disk: disk, budget: budget, now: now, changed: loop.NewSignal(),
		publishers: map[peer.ID]*publisher{}, dirty: map[peer.ID]*publisher{},
	}
}

// markDirty returns the publisher's state, and marks it to be written.
func (c *Cache) markDirty(id peer.ID) *publisher {
	p := c.publishers[id]
	if p == nil {
		p = &publisher{}
		c.publishers[id] = p
	}
	if c.disk != nil {
		c.dirty[id] = p
		c.changed.Raise()
	}
	return p
}

// SetTree follows the replica, and drops the blobs that t no longer refers to. A nil t forgets the publisher.
func (c *Cache) SetTree(id peer.ID, t *tree.Tree) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.markDirty(id)
	if p.bytes > 0 {
		for hash := range droppedBlobs(p.tree, t) {
			c.remove(p, hash)
		}
	}
	before := p.tree
	p.tree, p.unreachableAt = t, time.Time{}
	c.reviewFiles(p, before)
	if t == nil && c.disk == nil {
		delete(c.publishers, id)
	}
}

// droppedBlobs returns those that after does not name as before did, against which they were checked.
func droppedBlobs(before, after *tree.Tree) map[tree.Hash]tree.Blob {
	dropped := blobsByHash(before.BlobsNotIn(after))
	if len(dropped) == 0 {
		return nil
	}
	for b := range after.Blobs() { // on any page, since records may share a blob
		if was, ok := dropped[b.Hash]; ok && was.Equal(b) {
			delete(dropped, b.Hash)
		}
	}
	return dropped
}

func blobsByHash(blobs iter.Seq[tree.Blob]) map[tree.Hash]tree.Blob {
	byHash := map[tree.Hash]tree.Blob{}
	for b := range blobs {
		byHash[b.Hash] = b
	}
	return byHash
}

// Load passes each stored tree to restore, which returns the tree as the node
// now holds it, or nil. A cache that is damaged is set aside, which is no error.
func (c *Cache) Load(restore func(*tree.Head, map[tree.Hash]*tree.Page) *tree.Tree) error {
	if c.disk == nil {
		return nil
	}
	err := c.disk.LoadCache(func(stored store.Publisher) error {
		head, pages, err := decode(stored)
		if err != nil {
			return err
		}
		var restored *tree.Tree
		if head != nil {
			restored = restore(head, pages)
		}
		manifests, err := c.storedManifests(stored, restored)
		if err == nil {
			c.addStored(stored, restored, manifests)
		}
		return err
	})
	if errors.Is(err, store.ErrCacheReset) {
		c.afterReset()
		return nil
	}
	return err
}

// decode trusts the disk no more than a peer.
func decode(stored store.Publisher) (*tree.Head, map[tree.Hash]*tree.Page, error) {
	if stored.Head == nil {
		return nil, nil, nil
	}
	head, err := tree.DecodeHead(stored.Head)
	if err != nil {
		return nil, nil, err
	}
	if head.Version.Publisher != peer.ID(stored.ID) {
		return nil, nil, errors.New("a head is stored under another publisher")
	}
	pages := make(map[tree.Hash]*tree.Page, len(stored.Pages))
	for hash, data := range stored.Pages {
		pages[hash], err = tree.DecodePage(data)
		if err != nil {
			return nil, nil, err
		}
	}
	return head, pages, nil
}

// storedManifests returns the files of each of the tree's manifests that is on disk.
func (c *Cache) storedManifests(stored store.Publisher, restored *tree.Tree) (map[tree.Hash][]tree.Blob, error) {
	manifests := map[tree.Hash][]tree.Blob{}
	for b := range restored.Blobs() {
		if b.IsManifest() && stored.Descriptors[b.Hash] > 0 {
			data, err := c.disk.Descriptor(stored.ID, b.Hash)
			if err != nil {
				return nil, err
			}
			manifests[b.Hash] = tree.FilesIn(data)
		}
	}
	return manifests, nil
}

// addStored accounts for what is on disk of one publisher, and marks for deletion what is no longer wanted.
func (c *Cache) addStored(stored store.Publisher, restored *tree.Tree, manifests map[tree.Hash][]tree.Blob) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.markDirty(peer.ID(stored.ID))
	p.tree, p.sizes = restored, stored.Descriptors
	if restored != nil && len(restored.Pages) == len(stored.Pages) {
		p.savedTree = restored
	}
	if len(p.sizes) == 0 {
		return
	}
	for hash, files := range manifests {
		p.addManifest(hash, files)
	}
	wanted := blobsByHash(restored.Blobs())
	for hash, size := range p.sizes {
		p.bytes, c.used = p.bytes+size, c.used+size
		if wanted[hash].Size == 0 && !p.files.names(hash) || c.used > c.budget {
			c.remove(p, hash)
		}
	}
	c.dropOrphans(p)
}
