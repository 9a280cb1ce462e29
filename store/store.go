package store

import (
	"errors"
	"path/filepath"
	"sync"
)

// Store is an open data folder. It is safe for concurrent use.
type Store struct {
	dir   string
	node  *database
	cache *cache
	close func() error
}

// Open makes the folder if need be, locks it and opens its databases. It fails
// with [ErrInUse], [ErrDamaged] or [ErrNewerFormat], but never because of the cache.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir) // the cache is reopened later, perhaps from another working folder
	if err != nil {
		return nil, err
	}
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, nodeFile)
	node, err := openNodeDB(path)
	if err != nil {
		lock.Close()
		return nil, nodeError(path, err)
	}
	cache := openCache(filepath.Join(dir, cacheFile))
	closeAll := sync.OnceValue(func() error { return errors.Join(cache.close(), node.close(), lock.Close()) })
	return &Store{dir: dir, node: node, cache: cache, close: closeAll}, nil
}

// Close waits for transactions in progress and releases the folder. Calling it again is harmless.
func (s *Store) Close() error { return s.close() }
