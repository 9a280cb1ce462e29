package store

import (
	"errors"
	"os"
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
	node, err := openOrCreateNodeDB(path)
	if err != nil {
		lock.Close()
		return nil, nodeError(path, err)
	}
	return newStore(dir, lock, node), nil
}

func newStore(dir string, lock *os.File, node *database) *Store {
	cache := openCache(filepath.Join(dir, cacheFile))
	return &Store{dir: dir, node: node, cache: cache, close: sync.OnceValue(func() error {
		return errors.Join(cache.close(), node.close(), lock.Close())
	})}
}

// Close waits for transactions in progress and releases the folder. Calling it again is harmless.
func (s *Store) Close() error { return s.close() }
