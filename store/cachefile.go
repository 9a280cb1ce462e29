package store

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

const (
	publishersBucket  = "publishers"
	pagesBucket       = "pages"
	descriptorsBucket = "descriptors"
	sizesBucket       = "sizes"

	// minFreeToCompact is the least free space that is worth rewriting the file for.
	minFreeToCompact = 1 << 20
	// readsPerUnmap bounds the memory that reading descriptors maps in: up to maxMappedRead each.
	readsPerUnmap = 128
	maxMappedRead = 64 << 10
)

func cacheBuckets() []string {
	return []string{publishersBucket, pagesBucket, descriptorsBucket, sizesBucket}
}

// cache keeps a usable file at path, replacing it whenever it proves damaged.
type cache struct {
	path            string
	checking, inUse marker
	reads           atomic.Int64

	mu        sync.Mutex
	db        *database // nil while no file can be made
	closed    bool
	resets    int
	lastCause error
}

func openCache(path string) *cache {
	c := &cache{path: path, checking: marker(path + checkingSuffix), inUse: marker(path + inUseSuffix)}
	if !missing(path) {
		if err := c.openExisting(); err != nil {
			c.setAside(err)
		}
	}
	c.checking.clear()
	c.inUse.set()
	_ = c.ensureOpen() // the next write tries again, and reports why it cannot
	return c
}

// openExisting checks the file that the last run left, and rewrites it if it is
// mostly free space, since bbolt never shrinks one.
func (c *cache) openExisting() (err error) {
	if c.checking.isSet() {
		return damage("the last start ended while checking it")
	}
	c.checking.set()
	c.db, err = openDatabase(c.path, os.O_RDWR)
	if err != nil {
		return err
	}
	free := int64(c.db.bolt.Stats().FreePageN) * int64(c.db.bolt.Info().PageSize)
	compact := false
	err = c.db.view(func(tx *bolt.Tx) error {
		compact = free >= minFreeToCompact && free >= tx.Size()/2
		// Descriptors are the bulk of the file, and each is checked when it is read.
		// But reading one may be what ended the last run.
		if compact || c.inUse.isSet() {
			return checkFile(tx, cacheBuckets(), "")
		}
		return checkFile(tx, cacheBuckets(), descriptorsBucket)
	})
	if err != nil {
		return err
	}
	switch {
	case compact:
		err = replaceDatabase(c.path, func(compacted *bolt.DB) error {
			return errors.Join(c.db.copyTo(compacted), c.release()) // Windows cannot replace an open file
		})
	case c.inUse.isSet():
		// A bad list of free pages ends the process at the first write, so write while the marker is set.
		err = c.db.update(writeNothing)
	}
	if isDamage(err) {
		return err
	}
	return nil // after any other failure the old file still serves
}

func (c *cache) ensureOpen() (err error) {
	if c.db != nil {
		return nil
	}
	if missing(c.path) {
		if err := createDatabase(c.path, cacheBuckets()); err != nil {
			return err
		}
	}
	c.db, err = openDatabase(c.path, os.O_RDWR)
	return err
}

func (c *cache) release() error {
	if c.db == nil {
		return nil
	}
	db := c.db
	c.db = nil
	return db.close()
}

func (c *cache) setAside(cause error) {
	c.resets++
	c.lastCause = fmt.Errorf("%s: %w", c.path, cause)
	_ = c.release()
	if err := os.Rename(c.path, c.path+".damaged"); err != nil {
		_ = os.Remove(c.path) // the copy is only for the curious
	}
}

// view does not call read while there is no file, which is as good as an empty one.
func (c *cache) view(read func(*bolt.Tx) error) error {
	return c.use(func() error {
		if c.db == nil {
			return nil
		}
		return c.db.view(read)
	})
}

func (c *cache) update(write func(*bolt.Tx) error) error {
	return c.use(func() error {
		if err := c.ensureOpen(); err != nil {
			return err
		}
		return c.db.update(write)
	})
}

// use runs work under the lock, and starts a new file if it finds damage.
func (c *cache) use(work func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return fileError(c.path, os.ErrClosed)
	}
	err := work()
	if !isDamage(err) {
		return fileError(c.path, err)
	}
	c.setAside(err)
	_ = c.ensureOpen()
	return fmt.Errorf("%w: %w", ErrCacheReset, c.lastCause)
}

// unmap keeps the file from becoming resident. Whatever is wrong, the next real use will find.
func (c *cache) unmap() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.db != nil {
		_ = c.db.view(unmapPages)
	}
}

func (c *cache) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.db != nil {
		_ = c.db.update(writeNothing) // it only guards the last write
	}
	c.closed = true
	c.inUse.clear()
	return c.release()
}

// CacheResets returns how often the cache was set aside since Open began, and the latest reason.
func (s *Store) CacheResets() (count int, lastCause error) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	return s.cache.resets, s.cache.lastCause
}
