package search

import (
	"bytes"
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// maxBlock is the size at which a block splits. Larger ones save memory and take longer to read.
const maxBlock = 1 << 10

// table is a sorted map that spends a few bytes on an entry, where a Go map beside a B-tree
// spends a hundred. Strangers choose the keys, and may make every one of them new.
// The zero value is empty.
type table struct {
	blocks btree.Map[string, *block] // each under the least key that belongs in it; "" for the first
}

// blockFor returns the block where a key belongs, which is nil in an empty table.
func (t *table) blockFor(key string) (least string, b *block) {
	t.blocks.Descend(key, func(k string, v *block) bool {
		least, b = k, v
		return false
	})
	return least, b
}

// get returns a key's value, or nil.
func (t *table) get(key string) []byte {
	_, b := t.blockFor(key)
	if b == nil {
		return nil
	}
	e, _, _ := b.seek([]byte(key))
	return e.value
}

// update gives a key the value that change makes of its old one, which is nil for a new key.
func (t *table) update(key string, change func(old []byte) []byte) {
	least, b := t.blockFor(key)
	if b == nil {
		b = new(block)
		t.blocks.Set("", b)
	}
	e, start, end := b.seek([]byte(key))
	e.value = change(e.value)
	written := make(block, 0, 256).append(e)
	before := len(*b)
	*b = slices.Replace(withRoom(*b, len(written)-(end-start)), start, end, written...)
	if len(*b)/maxBlock > before/maxBlock { // a block of long keys may find no place to split
		t.pack(least, len(*b)/2, b.all())
	}
}

// pack stores sorted entries in blocks of about size bytes. The first goes under least.
func (t *table) pack(least string, size int, entries iter.Seq2[[]byte, []byte]) {
	b, previous := make(block, 0, maxBlock), []byte(nil)
	store := func() { t.blocks.Set(least, new(slices.Clone(b))) }
	for key, value := range entries {
		shared := commonPrefix(previous, key)
		// A cut spells the shared bytes twice more, so it waits until they are little beside the block.
		if len(b) > 8*shared && (len(b) >= size || len(key)-shared > size) {
			store()
			least, b, shared = string(key[:shared+1]), b[:0], 0
		}
		b, previous = b.append(entry{shared, key[shared:], value}), append(previous[:0], key...)
	}
	store()
}

// withPrefix yields in order the entries whose keys start with prefix. A key is good until the next.
func (t *table) withPrefix(prefix string) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		least, _ := t.blockFor(prefix)
		wanted := []byte(prefix)
		t.blocks.Ascend(least, func(_ string, b *block) bool {
			for key, value := range b.all() {
				order := bytes.Compare(key[:min(len(key), len(wanted))], wanted)
				if order > 0 || order == 0 && !yield(key, value) {
					return false
				}
			}
			return true
		})
	}
}

// rewrite replaces every value, and drops the entries that change does not keep. It lets go of
// each old block as it is read, so the table is never in memory twice.
func (t *table) rewrite(change func(key, old []byte) (value []byte, keep bool)) {
	old := t.blocks
	t.blocks = btree.Map[string, *block]{}
	t.pack("", maxBlock*3/4, func(yield func(key, value []byte) bool) {
		for old.Len() > 0 {
			_, b, _ := old.PopMin()
			for key, value := range b.all() {
				value, keep := change(key, value)
				if keep && !yield(key, value) {
					return
				}
			}
		}
	})
}
