// Package catalog is the in-memory list of skills that answers every query.
//
// Records lie in two layers, the private ones and the rest, and are read through two views.
// The public view is the public layer alone. The private view is both layers, and where a
// publisher has one id in both, the private record stands for it.
//
// The text index takes about as much memory as the entries' own bytes, and under five times as
// much for the costliest text that we know how to make. BenchmarkIndexMemory measures both.
package catalog

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/skillnode/skillnode/internal/tree"
)

// Publisher is a peer that lists skills. Those that a Catalog hands out are never modified.
type Publisher struct {
	ID, Name, URL        string
	RenewedAt, ExpiresAt time.Time
	VerifiedOrigin       string
}

// Skill is a record and whose it is. Both are shared, and must not be modified.
type Skill struct {
	*tree.Record
	Publisher *Publisher
}

// Catalog lists the skills of many publishers. It is safe for concurrent use.
type Catalog struct {
	revisions [scopes]struct{ content, withRenewals atomic.Uint64 }
	text      textIndex
	closed    atomic.Bool // set under mu
	indexers  sync.WaitGroup

	mu         sync.RWMutex
	members    *btree.BTreeG[member]
	lastFacet  facetID
	all        facet
	verified   facet
	types      [typeCount]facet
	tags       map[string]*facet // by tagKey
	publishers map[string]*publisher
	watches    map[*watch]struct{}
	backlog    backlog
}

// New returns an empty catalog. It runs no goroutine while it is idle.
func New() *Catalog {
	c := &Catalog{
		members:    btree.NewBTreeGOptions(member.less, btree.Options{NoLocks: true}),
		tags:       map[string]*facet{},
		publishers: map[string]*publisher{},
		watches:    map[*watch]struct{}{},
	}
	c.all, c.verified = c.newFacet(), c.newFacet()
	for i := range c.types {
		c.types[i] = c.newFacet()
	}
	return c
}

// Close ends every watch and stops indexing. Queries without text still answer afterwards.
func (c *Catalog) Close() {
	c.mu.Lock()
	c.closed.Store(true)
	for w := range c.watches {
		c.endWatch(w)
	}
	c.mu.Unlock()
	c.indexers.Wait()
}

// Revision returns a number that grows whenever an answer in that view could differ.
// Unless renewals is set, it ignores changes to RenewedAt and ExpiresAt alone.
// A query made after the call reflects every change that the number counts.
func (c *Catalog) Revision(private, renewals bool) uint64 {
	revision := &c.revisions[viewOf(private)]
	if renewals {
		return revision.withRenewals.Load()
	}
	return revision.content.Load()
}
