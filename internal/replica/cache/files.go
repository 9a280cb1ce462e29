package cache

import (
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree"
)

// orphanGrace is how long files wait for new manifests that fail to arrive.
const orphanGrace = time.Minute

// fileIndex says which of a publisher's blobs are wanted as files. A tree does not name
// those: its manifests do, and the new manifest of an edited skill comes after the tree.
type fileIndex struct {
	manifests map[tree.Hash][]tree.Blob // the files of each that is held
	named     map[tree.Hash]int         // how often those name each file
	// orphans have lost a manifest. They stay while new ones are awaited, which may name them again.
	orphans      map[tree.Hash]bool
	awaited      map[tree.Hash]tree.Blob
	awaitedSince time.Time
	documents    map[tree.Hash]bool // the blobs that the tree names; made on demand
}

// Files returns the files that travel with a record, if its manifest is held.
func (c *Cache) Files(id peer.ID, r *tree.Record) (files []tree.Blob) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.publishers[id]; p != nil && p.files != nil && r.HasPublicFiles() {
		files = slices.Clone(p.files.manifests[r.Native.Hash])
	}
	for i := range files {
		files[i].Record = r
	}
	return files
}

// Awaited returns the manifests that the cache needs to tell which of a publisher's files to drop.
func (c *Cache) Awaited(id peer.ID) []tree.Blob {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.publishers[id]; p != nil && p.files != nil {
		return slices.Collect(maps.Values(p.files.awaited))
	}
	return nil
}

func (p *publisher) addManifest(hash tree.Hash, files []tree.Blob) {
	if p.files == nil {
		p.files = &fileIndex{
			manifests: map[tree.Hash][]tree.Blob{}, named: map[tree.Hash]int{},
			orphans: map[tree.Hash]bool{}, awaited: map[tree.Hash]tree.Blob{},
		}
	}
	p.files.manifests[hash] = files
	for _, f := range files {
		p.files.named[f.Hash]++
	}
	delete(p.files.awaited, hash)
}

// dropManifest does nothing for the hash of another blob.
func (x *fileIndex) dropManifest(hash tree.Hash) {
	if x == nil {
		return
	}
	for _, f := range x.manifests[hash] {
		x.named[f.Hash]--
		if x.named[f.Hash] == 0 {
			delete(x.named, f.Hash)
			x.orphans[f.Hash] = true
		}
	}
	delete(x.manifests, hash)
}

func (x *fileIndex) names(hash tree.Hash) bool { return x != nil && x.named[hash] > 0 }

// wantsFile is false for a file that is also a descriptor or a native description.
// Those are held only once they have passed the checks of their kind.
func (p *publisher) wantsFile(hash tree.Hash) bool {
	return p.files.names(hash) && !p.hasDocument(hash)
}

func (p *publisher) hasDocument(hash tree.Hash) bool {
	if p.files.documents == nil {
		p.files.documents = map[tree.Hash]bool{}
		for b := range p.tree.Blobs() {
			p.files.documents[b.Hash] = true
		}
	}
	return p.files.documents[hash]
}

// reviewFiles follows a change from the tree before to the publisher's present one.
func (c *Cache) reviewFiles(p *publisher, before *tree.Tree) {
	x := p.files
	if x == nil {
		return
	}
	if len(x.awaited) == 0 || c.now().Sub(x.awaitedSince) > orphanGrace {
		x.awaited, x.awaitedSince = map[tree.Hash]tree.Blob{}, c.now()
	}
	x.documents = nil
	replaced := blobsByHash(before.BlobsNotIn(p.tree))
	for hash := range replaced {
		if _, awaited := x.awaited[hash]; awaited && !p.hasDocument(hash) {
			delete(x.awaited, hash)
		}
	}
	for b := range p.tree.BlobsNotIn(before) {
		if _, known := replaced[b.Hash]; known {
			continue
		}
		if x.names(b.Hash) || x.orphans[b.Hash] { // see wantsFile
			c.remove(p, b.Hash)
		}
		if b.IsManifest() && b.Record.HasPublicFiles() && p.sizes[b.Hash] == 0 && len(x.orphans) > 0 {
			x.awaited[b.Hash] = b
		}
	}
	c.dropOrphans(p)
}

func (c *Cache) dropOrphans(p *publisher) {
	x := p.files
	if x == nil || len(x.awaited) > 0 {
		return
	}
	for len(x.orphans) > 0 { // removing one may add others, if it is a manifest too
		orphans := x.orphans
		x.orphans = map[tree.Hash]bool{}
		for hash := range orphans {
			if !x.names(hash) {
				c.remove(p, hash)
			}
		}
	}
	if len(x.manifests) == 0 {
		p.files = nil
	}
}
