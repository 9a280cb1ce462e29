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

	"github.com/tidwall/btree"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// item is a record and whose it is: a listing.Skill in two pointers. Neither target is ever modified.
type item struct {
	*tree.Record
	Publisher *listing.Publisher
}

func (i item) skill() listing.Skill {
	return listing.Skill{
		Entry: i.Entry, Publisher: *i.Publisher, Tags: i.Tags, Edition: i.Edition,
		Link: i.IsLink(), Signed: i.Signed, Mirrored: i.Mirrored,
	}
}

func resultOf(page []item, total int, nextCursor string) listing.Result {
	return listing.Result{Total: total, NextCursor: nextCursor}.WithSkills(len(page), func(i int) listing.Skill { return page[i].skill() })
}

// Catalog lists the skills of many publishers. It is safe for concurrent use.
type Catalog struct {
	revisions [scopes]struct{ content, withRenewals atomic.Uint64 }
	text      textIndex
	tasks     *loop.Group // indexers and watches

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

// New returns an empty catalog.
func New() *Catalog {
	c := &Catalog{
		tasks:      loop.NewGroup(),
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
func (c *Catalog) Close() { c.tasks.Stop() }

func (c *Catalog) closed() bool { return c.tasks.Context().Err() != nil }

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
