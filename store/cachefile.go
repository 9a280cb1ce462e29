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

	// worthCompacting is the least free space that is worth rewriting the file for.
	worthCompacting = 1 << 20
	// compactionBatch bounds the memory that compaction takes.
	compactionBatch = 8 << 20
	// readsPerShed bounds the memory that reading descriptors maps in: up to 64 KiB each.
	readsPerShed = 128
)

func cacheBuckets() []string {
	return []string{publishersBucket, pagesBucket, descriptorsBucket, sizesBucket}
}

// cache keeps a usable file at path, replacing it whenever it proves damaged.
type cache struct {
	path  string
	reads atomic.Int64

	mu        sync.RWMutex // held for reading by every transaction
	db        *database    // nil while no file can be made
	closed    bool
	resets    int
	lastCause error
}

func openCache(path string) *cache {
	c := &cache{path: path}
	if c.open() == nil {
		c.compact()
	}
	return c
}

// open opens the file, or failing that an empty one. Its error may be ignored,
// because the next write tries again and reports it.
func (c *cache) open() (err error) {
	// Descriptors are the bulk of the file, and each is checked when it is read.
	if !missing(c.path) {
		if c.db, err = openDatabase(c.path, cacheBuckets(), descriptorsBucket); err == nil {
			return nil
		}
		c.setAside(err)
	}
	if err := createDatabase(c.path, cacheBuckets()); err != nil {
		return err
	}
	c.db, err = openDatabase(c.path, cacheBuckets(), descriptorsBucket)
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
	if os.Rename(c.path, c.path+".damaged") != nil {
		_ = os.Remove(c.path) // the copy is only for the curious
	}
}

// compact rewrites a file that is mostly free space, since bbolt never shrinks one.
func (c *cache) compact() {
	info, err := c.db.file.Stat()
	free := int64(c.db.bolt.Stats().FreePageN) * c.db.pageSize
	if err != nil || free < worthCompacting || free < info.Size()/2 {
		return
	}
	err = replaceDatabase(c.path, func(compacted *bolt.DB) error {
		err := contain(func() error { return bolt.Compact(compacted, c.db.bolt, compactionBatch) })
		return errors.Join(err, c.release()) // Windows cannot replace an open file
	})
	if isDamage(err) {
		c.setAside(err)
	}
	if c.db == nil { // after any other failure the old file still serves
		_ = c.open()
	}
}

// reopen gives back the memory that reading the file mapped in.
func (c *cache) reopen() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.db == nil {
		return nil
	}
	before := c.resets
	_ = c.release()
	_ = c.open()
	if c.resets != before {
		return c.resetError()
	}
	return nil
}

// shed keeps the file from becoming resident. Whatever is wrong, the next real use will find.
func (c *cache) shed() {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.db != nil {
		_ = c.db.view(unmapPages)
	}
}

// view does not call read while there is no file, which is as good as an empty one.
func (c *cache) view(read func(*bolt.Tx) error) error {
	return c.use(func(db *database) error {
		if db == nil {
			return nil
		}
		return db.view(read)
	})
}

func (c *cache) update(write func(*bolt.Tx) error) error {
	if err := c.ensureOpen(); err != nil {
		return fileError(c.path, err)
	}
	return c.use(func(db *database) error {
		if db == nil {
			return fmt.Errorf("%w, and no new one could be made", ErrCacheReset)
		}
		return db.update(write)
	})
}

func (c *cache) ensureOpen() error {
	c.mu.RLock()
	settled := c.db != nil || c.closed
	c.mu.RUnlock()
	if settled {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.db != nil || c.closed {
		return nil
	}
	return c.open()
}

// use runs work on the current file, and resets the cache if it finds damage.
func (c *cache) use(work func(*database) error) error {
	c.mu.RLock()
	resets, err := c.resets, os.ErrClosed
	if !c.closed {
		err = work(c.db)
	}
	c.mu.RUnlock()
	if isDamage(err) {
		return c.reset(resets, err)
	}
	return fileError(c.path, err)
}

// reset replaces the file, unless that was done since the caller saw the count of resets.
func (c *cache) reset(seen int, cause error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return fileError(c.path, cause)
	}
	if c.resets == seen {
		c.setAside(cause)
		_ = c.open()
	}
	return c.resetError()
}

func (c *cache) resetError() error { return fmt.Errorf("%w: %w", ErrCacheReset, c.lastCause) }

func (c *cache) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	return c.release()
}

// CacheResets returns how often the cache was set aside since Open began, and the latest reason.
func (s *Store) CacheResets() (count int, lastCause error) {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	return s.cache.resets, s.cache.lastCause
}
