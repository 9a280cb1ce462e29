package store

import (
	"bytes"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// vectorsBucket is made by the first write, so a cache may lack it.
const vectorsBucket = "vectors"

// VectorKey names a text under one model.
type VectorKey [16]byte

// LoadVectors hands each cached vector to visit, which must neither keep it nor use the Store.
func (s *Store) LoadVectors(visit func(VectorKey, []byte)) error {
	defer s.cache.unmap()
	return s.cache.view(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(vectorsBucket))
		if b == nil {
			return nil
		}
		for key, value := range withPrefix(b, nil) {
			vector, err := unseal(key, value)
			if err != nil || len(key) != len(VectorKey{}) {
				return damage("a vector is unreadable")
			}
			visit(VectorKey(key), vector)
		}
		return nil
	})
}

// UpdateVectors stores vectors, and deletes those that are nil, in one transaction.
func (s *Store) UpdateVectors(vectors map[VectorKey][]byte) error {
	defer s.cache.unmap()
	return s.cache.update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(vectorsBucket))
		for _, key := range slices.SortedFunc(maps.Keys(vectors), func(a, b VectorKey) int { return bytes.Compare(a[:], b[:]) }) {
			switch vector := vectors[key]; {
			case err != nil:
				return err
			case vector == nil:
				err = b.Delete(key[:])
			default:
				err = b.Put(key[:], seal(key[:], vector))
			}
		}
		return err
	})
}

// ClearVectors deletes every vector.
func (s *Store) ClearVectors() error {
	defer s.cache.unmap()
	return s.cache.update(func(tx *bolt.Tx) error {
		if tx.Bucket([]byte(vectorsBucket)) == nil {
			return nil
		}
		return tx.DeleteBucket([]byte(vectorsBucket))
	})
}
