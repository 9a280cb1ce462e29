package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// maxPublisherID is what the length byte of a key can say.
const maxPublisherID = math.MaxUint8

// Publisher is what the cache holds of one publisher.
type Publisher struct {
	ID          string // opaque bytes
	Head        []byte // nil if only descriptors were stored
	Pages       map[[32]byte][]byte
	Descriptors map[[32]byte]int // hash to size
}

func publisherKey(id string) []byte { return append([]byte{byte(len(id))}, id...) }

func blobKey(publisherKey []byte, hash [32]byte) []byte { return slices.Concat(publisherKey, hash[:]) }

// LoadCache hands each cached publisher to visit, which may keep it and may use
// the Store. If the file is damaged, or visit returns an error, the cache is
// emptied and the error wraps [ErrCacheReset]; what was visited is then no
// longer stored.
func (s *Store) LoadCache(visit func(Publisher) error) error {
	defer s.cache.unmap()
	for from := []byte{}; ; {
		var next *Publisher
		err := s.cache.view(func(tx *bolt.Tx) (err error) {
			next, err = readPublisher(tx, from)
			return err
		})
		if err != nil || next == nil {
			return err
		}
		err = visit(*next)
		if errors.Is(err, ErrCacheReset) {
			return err
		}
		if err != nil {
			return s.cache.use(func() error { return fmt.Errorf("%w: %w", damage("a publisher in it was refused"), err) })
		}
		from = append(publisherKey(next.ID), 0)
	}
}

// readPublisher returns the first publisher whose key is from or later, if there is one.
func readPublisher(tx *bolt.Tx, from []byte) (*Publisher, error) {
	prefix, value := tx.Bucket([]byte(publishersBucket)).Cursor().Seek(from)
	if prefix == nil {
		return nil, nil
	}
	head, err := unseal(prefix, value)
	if err != nil {
		return nil, err
	}
	if bytes.Compare(prefix, from) < 0 || int(prefix[0]) != len(prefix)-1 {
		return nil, damage("its publishers are out of order")
	}
	p := &Publisher{ID: string(prefix[1:]), Pages: map[[32]byte][]byte{}, Descriptors: map[[32]byte]int{}}
	if len(head) > 0 {
		p.Head = bytes.Clone(head)
	}
	for key, page := range withPrefix(tx.Bucket([]byte(pagesBucket)), prefix) {
		hash := sha256.Sum256(page)
		if !bytes.Equal(key[len(prefix):], hash[:]) {
			return nil, damage("a page of entries does not match its hash")
		}
		p.Pages[hash] = bytes.Clone(page)
	}
	for key, value := range withPrefix(tx.Bucket([]byte(sizesBucket)), prefix) {
		size, err := unseal(key, value)
		if err != nil || len(size) != 4 || len(key) != len(prefix)+sha256.Size {
			return nil, damage("the size of a descriptor is unreadable")
		}
		p.Descriptors[[32]byte(key[len(prefix):])] = int(binary.BigEndian.Uint32(size))
	}
	return p, nil
}

// Descriptor returns a cached descriptor that matches hash, or [ErrNotFound].
func (s *Store) Descriptor(publisher string, hash [32]byte) ([]byte, error) {
	key := blobKey(publisherKey(publisher), hash)
	reads := s.cache.reads.Add(1)
	var descriptor []byte
	err := s.cache.view(func(tx *bolt.Tx) error {
		stored := tx.Bucket([]byte(descriptorsBucket)).Get(key)
		if stored == nil && tx.Bucket([]byte(sizesBucket)).Get(key) == nil {
			return nil
		}
		if sha256.Sum256(stored) != hash {
			return damage("a descriptor does not match its hash")
		}
		descriptor = append([]byte{}, stored...)
		return nil
	})
	if reads%readsPerUnmap == 0 || len(descriptor) > maxMappedRead {
		s.cache.unmap()
	}
	if err == nil && descriptor == nil {
		return nil, ErrNotFound
	}
	return descriptor, err
}
