package store

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

const networkKey = "network"

// SetCacheNetwork notes which network the cache is of, and empties it if it was of another.
// A cache that does not say is taken to be of this one.
func (s *Store) SetCacheNetwork(fingerprint [32]byte) error {
	return s.cache.update(func(tx *bolt.Tx) error {
		meta := tx.Bucket([]byte(metaBucket))
		if was := meta.Get([]byte(networkKey)); was != nil && !bytes.Equal(was, fingerprint[:]) {
			for _, name := range cacheBuckets() {
				if err := tx.DeleteBucket([]byte(name)); err != nil {
					return err
				}
				if _, err := tx.CreateBucket([]byte(name)); err != nil {
					return err
				}
			}
		}
		return meta.Put([]byte(networkKey), fingerprint[:])
	})
}
