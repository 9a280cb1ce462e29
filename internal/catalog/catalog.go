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

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/catalog/search"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

// item is a record and whose it is: a listing.Skill in two pointers. Neither target is ever modified.
type item struct {
	*tree.Record
	Publisher *listing.Publisher
}

func (c *Catalog) skillOf(i item) listing.Skill { return c.SkillOf(i.Record, *i.Publisher) }

// SkillOf returns a publisher's record as this node lists it.
func (c *Catalog) SkillOf(r *tree.Record, p listing.Publisher) listing.Skill {
	s := listing.Skill{
		Entry: r.Entry, Publisher: p, Tags: r.Tags, Edition: r.Edition, ReadOnly: r.ReadOnly, Destructive: r.Destructive,
		Link: r.IsLink(), Signed: r.Signed, Mirrored: r.Mirrored, Native: r.NativeProtocol(), HostOnly: r.HostOnly,
	}
	if r.Offer != nil && (p.PeerID == c.Self || c.isAmong(r.Offer.To)) {
		s.Callable = true
		s.Pin = r.Offer.Pin.String()
	}
	s.Publisher.OutOfReach = r.HostOnly && p.PeerID != c.Self && !s.Callable
	return s
}

func (c *Catalog) resultOf(page []item, total int, nextCursor string) listing.Result {
	return listing.Result{Total: total, NextCursor: nextCursor, Complete: true}.WithSkills(len(page), func(i int) listing.Skill { return c.skillOf(page[i]) })
}

// Catalog lists the skills of many publishers. It is safe for concurrent use.
type Catalog struct {
	// Self is the node's peer id, and is set before the first change. It also seeds the order
	// of replicas that rank the same, so that the nodes' searches do not all lead to one.
	Self string
	// Patience is how long a search works on the text index before it answers from a part of it.
	// Zero is as long as it takes. It too is set before the first change.
	Patience time.Duration

	names     atomic.Pointer[[]string] // see SetNames
	revisions [scopes][listing.Publishers + 1]atomic.Uint64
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
		text:       textIndex{index: search.New[textKey](indexed.compare)},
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

// Revision returns a number that grows whenever that aspect of a view changes.
// A query made after the call reflects every change that the number counts.
func (c *Catalog) Revision(aspect listing.Aspect, private bool) uint64 {
	return c.revisions[viewOf(private)][aspect].Load()
}

// revise moves the revision of an aspect, and of those that include it.
func (c *Catalog) revise(view scope, aspect listing.Aspect) {
	for ; aspect <= listing.Publishers; aspect++ {
		c.revisions[view][aspect].Add(1)
	}
}
