// Package tree is the hash tree that carries one publisher's skills: a signed
// head names pages of records by hash, and each record names its blobs.
// Anyone may relay a tree, and anyone can check one.
//
// Every value here is immutable once built, and so is shared without locks.
package tree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"time"
)

// Limits of the format. Every node must agree on them.
const (
	MaxHeadSize = 64 << 10
	MaxPageSize = 64 << 10
	// MaxRecordSize is the most that fits on a page.
	MaxRecordSize = MaxPageSize - 1
	// MaxKeywordsSize is small because every full node holds every record in memory.
	MaxKeywordsSize = 512

	MaxSkills     = 50_000
	MaxEntryBytes = 32 << 20
	MaxBlobBytes  = 128 << 20 // of descriptors and native descriptions
	MaxFileBytes  = 256 << 20

	// MaxTTL caps a head's life, and is how long it is remembered to stop replays.
	MaxTTL = 168 * time.Hour
)

// ErrInvalid marks a head, page or tree that breaks the format's rules.
var ErrInvalid = errors.New("invalid tree")

// ErrUnknown marks a record of a type or edition that only a later release knows. It is nobody's fault.
var ErrUnknown = errors.New("a record of an unknown type or edition")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Hash is the SHA-256 of a page, a blob or a head's payload.
type Hash = [sha256.Size]byte

// Sum returns the hash of data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

// Tree is a head with its pages: all of them, or none once it has expired,
// or in a light node those that it has fetched.
type Tree struct {
	Head  *Head
	Pages map[Hash]*Page
	Size  Size
}

// Assemble checks that pages, each already valid alone, fit together under head.
func Assemble(head *Head, pages map[Hash]*Page) (*Tree, error) {
	t := &Tree{Head: head, Pages: pages}
	for capability, hash := range head.PageHashes() {
		if page := pages[hash]; page != nil {
			if len(page.Records) > 0 && page.Type != capability {
				return nil, invalid("a page of type %s is listed under %.20q", page.Type, capability)
			}
			t.Size = t.Size.Plus(page.Size)
		}
	}
	if err := t.Size.Check(); err != nil {
		return nil, invalid("%v", err)
	}
	ids, descriptors := make(map[string]struct{}, t.Size.Skills), make(map[Hash]struct{}, t.Size.Skills)
	for record := range t.Records() {
		if _, repeated := ids[record.ID]; repeated {
			return nil, invalid("id %q is listed twice", record.ID)
		}
		if _, repeated := descriptors[record.Descriptor]; repeated && record.HasDescriptor() {
			return nil, invalid("id %q has another's descriptor", record.ID) // a descriptor has its id inside
		}
		ids[record.ID], descriptors[record.Descriptor] = struct{}{}, struct{}{}
	}
	// Skills may share a native description. It is checked only once, so they must say the same of it.
	natives := map[Hash]*Native{}
	for record := range t.Records() {
		if native := record.Native; native != nil && native.Size > 0 {
			_, isDescriptor := descriptors[native.Hash]
			if other := natives[native.Hash]; isDescriptor || other != nil && *other != *native {
				return nil, invalid("id %q has a native description that is listed as something else", record.ID)
			}
			natives[native.Hash] = native
		}
	}
	return t, nil
}

// Records yields every record, in no particular order. A nil tree has none.
func (t *Tree) Records() iter.Seq[*Record] { return t.RecordsNotIn(nil) }

// RecordsNotIn yields the records on the pages that other lacks. Either tree may be nil.
func (t *Tree) RecordsNotIn(other *Tree) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		if t == nil {
			return
		}
		for hash, page := range t.Pages {
			if other.Page(hash) != nil {
				continue
			}
			for _, record := range page.Records {
				if !yield(record) {
					return
				}
			}
		}
	}
}

// Page returns the page with that hash, or nil. A nil tree has none.
func (t *Tree) Page(hash Hash) *Page {
	if t == nil {
		return nil
	}
	return t.Pages[hash]
}
