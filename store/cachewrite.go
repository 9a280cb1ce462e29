package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// CacheUpdate changes what is cached of one publisher. Its parts apply in the
// order of its fields. Every hash is the SHA-256 of the bytes that it names.
type CacheUpdate struct {
	Publisher         string              // 1 to 255 opaque bytes
	Forget            bool                // drop everything of it first
	Head              []byte              // nil: unchanged
	Pages             map[[32]byte][]byte // with Head: the whole new set
	PutDescriptors    map[[32]byte][]byte
	DeleteDescriptors [][32]byte
}

// UpdateCache applies the updates in order, in one transaction. If the error
// wraps [ErrCacheReset] the cache is now empty; after any other it is unchanged.
func (s *Store) UpdateCache(updates []CacheUpdate) error {
	for _, u := range updates {
		if n := len(u.Publisher); n == 0 || n > maxPublisherID {
			return fmt.Errorf("a publisher's id has 1 to %d bytes, not %d", maxPublisherID, n)
		}
	}
	// bbolt splits pages only when it commits, so any order but that of the keys takes quadratic time.
	updates = slices.SortedStableFunc(slices.Values(updates), func(a, b CacheUpdate) int {
		return bytes.Compare(publisherKey(a.Publisher), publisherKey(b.Publisher))
	})
	defer s.cache.unmap()
	return s.cache.update(func(tx *bolt.Tx) error {
		tables := openTables(tx)
		for _, u := range updates {
			err := tables.apply(u)
			if errors.Is(err, bolterrors.ErrIncompatibleValue) {
				return damage("a record is marked as a bucket")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

type tables struct{ publishers, pages, descriptors, sizes *bolt.Bucket }

func openTables(tx *bolt.Tx) tables {
	open := func(name string) *bolt.Bucket {
		b := tx.Bucket([]byte(name))
		b.FillPercent = 0.9 // a publisher's keys mostly arrive together
		return b
	}
	return tables{open(publishersBucket), open(pagesBucket), open(descriptorsBucket), open(sizesBucket)}
}

func (t tables) apply(u CacheUpdate) error {
	publisher := publisherKey(u.Publisher)
	if u.Forget {
		for _, b := range []*bolt.Bucket{t.publishers, t.pages, t.descriptors, t.sizes} {
			if err := deleteExcept(b, publisher, nil); err != nil {
				return err
			}
		}
	}
	if u.Head != nil {
		if err := t.replaceHead(publisher, u.Head, u.Pages); err != nil {
			return err
		}
	}
	for _, hash := range sortedHashes(u.PutDescriptors) {
		descriptor := u.PutDescriptors[hash]
		key, size := blobKey(publisher, hash), binary.BigEndian.AppendUint32(nil, uint32(len(descriptor)))
		if err := errors.Join(putBlob(t.descriptors, publisher, hash, descriptor), t.sizes.Put(key, seal(key, size))); err != nil {
			return err
		}
	}
	for _, hash := range u.DeleteDescriptors {
		key := blobKey(publisher, hash)
		if err := errors.Join(t.descriptors.Delete(key), t.sizes.Delete(key)); err != nil {
			return err
		}
	}
	return t.listIfHeadless(publisher)
}

func (t tables) replaceHead(publisher, head []byte, pages map[[32]byte][]byte) error {
	if err := deleteExcept(t.pages, publisher, pages); err != nil {
		return err
	}
	for _, hash := range sortedHashes(pages) {
		if err := putBlob(t.pages, publisher, hash, pages[hash]); err != nil {
			return err
		}
	}
	return t.publishers.Put(publisher, seal(publisher, head))
}

// listIfHeadless keeps a publisher that has no head listed for as long as it has descriptors.
func (t tables) listIfHeadless(publisher []byte) error {
	headless := seal(publisher, nil)
	if len(t.publishers.Get(publisher)) > len(headless) {
		return nil
	}
	for range withPrefix(t.sizes, publisher) {
		return t.publishers.Put(publisher, headless)
	}
	return t.publishers.Delete(publisher)
}

// putBlob writes a blob that is not there yet. It refuses a wrong hash, which
// would later be taken for damage and cost the whole cache.
func putBlob(b *bolt.Bucket, publisher []byte, hash [32]byte, blob []byte) error {
	key := blobKey(publisher, hash)
	if b.Get(key) != nil {
		return nil
	}
	if sha256.Sum256(blob) != hash {
		return fmt.Errorf("the bytes to be cached as %x have another hash", hash)
	}
	return b.Put(key, blob)
}

// deleteExcept deletes a publisher's records, but for those whose hash is in keep.
func deleteExcept(b *bolt.Bucket, publisher []byte, keep map[[32]byte][]byte) error {
	var unwanted [][]byte
	for key := range withPrefix(b, publisher) {
		var hash [32]byte
		copy(hash[:], key[len(publisher):])
		if _, kept := keep[hash]; !kept {
			unwanted = append(unwanted, key)
		}
	}
	for _, key := range unwanted {
		if err := b.Delete(key); err != nil {
			return err
		}
	}
	return nil
}

func sortedHashes(blobs map[[32]byte][]byte) [][32]byte {
	return slices.SortedFunc(maps.Keys(blobs), func(a, b [32]byte) int { return bytes.Compare(a[:], b[:]) })
}
