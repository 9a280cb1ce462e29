package tree

import (
	"maps"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

// splitSize is below MaxPageSize so that a page and its head, which is what
// one edit moves, stay under 64 KiB together. The largest publisher then has
// about 1,400 pages, whose hashes still fit in a head.
const splitSize = 48 << 10

// Builder keeps a publisher's records in pages. Records are bucketed by a
// prefix of their id's hash and only a full bucket splits, so an edit remakes
// one page, and the pages depend on the records alone, not on their history.
//
// The zero Builder is empty. It is not safe for concurrent use.
type Builder struct {
	roots map[skill.Type]*bucket
}

// Add inserts a record whose id is not there yet. A private record is left out.
func (b *Builder) Add(r *Record) {
	if r.Access == skill.Private {
		return
	}
	if b.roots == nil {
		b.roots = map[skill.Type]*bucket{}
	}
	if b.roots[r.CapabilityType] == nil {
		b.roots[r.CapabilityType] = &bucket{}
	}
	b.roots[r.CapabilityType].add(r, len(r.Encode()))
}

// Remove takes out a record that was added.
func (b *Builder) Remove(r *Record) {
	if r.Access != skill.Private {
		b.roots[r.CapabilityType].remove(r)
	}
}

// Pages returns the hashes for a head to list, and the pages that they name.
func (b *Builder) Pages() (map[skill.Type][]Hash, map[Hash]*Page) {
	hashes, pages := map[skill.Type][]Hash{}, map[Hash]*Page{}
	for capability, root := range b.roots {
		root.eachPage(func(page *Page) {
			hashes[capability] = append(hashes[capability], page.Hash)
			pages[page.Hash] = page
		})
	}
	return hashes, pages
}

// A bucket holds the records whose id hashes share their first depth bits,
// either itself or in two halves.
type bucket struct {
	depth   int
	bytes   int
	records map[*Record]int // to its encoded size
	halves  *[2]bucket
	page    *Page // nil until asked for, and after a change
}

func (b *bucket) half(r *Record) *bucket {
	hash := Sum([]byte(r.ID))
	return &b.halves[hash[b.depth/8]>>(7-b.depth%8)&1]
}

func (b *bucket) add(r *Record, size int) {
	b.bytes += size
	b.page = nil
	if b.halves != nil {
		b.half(r).add(r, size)
		return
	}
	if b.records == nil {
		b.records = map[*Record]int{}
	}
	b.records[r] = size
	if b.bytes > splitSize && len(b.records) > 1 {
		b.halves = &[2]bucket{{depth: b.depth + 1}, {depth: b.depth + 1}}
		for r, size := range b.records {
			b.half(r).add(r, size)
		}
		b.records = nil
	}
}

func (b *bucket) remove(r *Record) (size int) {
	b.page = nil
	if b.halves == nil {
		size = b.records[r]
		delete(b.records, r)
	} else {
		size = b.half(r).remove(r)
	}
	b.bytes -= size
	if b.halves != nil && b.bytes <= splitSize {
		// Each half is no larger, so neither is split any more.
		b.records = map[*Record]int{}
		maps.Copy(b.records, b.halves[0].records)
		maps.Copy(b.records, b.halves[1].records)
		b.halves = nil
	}
	return size
}

func (b *bucket) eachPage(visit func(*Page)) {
	switch {
	case b.halves != nil:
		b.halves[0].eachPage(visit)
		b.halves[1].eachPage(visit)
	case len(b.records) > 0:
		if b.page == nil {
			byID := func(x, y *Record) int { return strings.Compare(x.ID, y.ID) }
			b.page = newPage(slices.SortedFunc(maps.Keys(b.records), byID))
		}
		visit(b.page)
	}
}
