package store

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

const (
	format     = 1
	metaBucket = "meta"
	formatKey  = "format"
)

// database is a bbolt file that reports damage as an error, where bbolt alone
// would panic, fault or hang.
type database struct {
	bolt     *bolt.DB
	file     *os.File
	pageSize int64

	writing sync.Mutex   // held by the one writer, so that it never waits inside bbolt
	open    sync.RWMutex // held for reading by every transaction
	closed  bool
	wedged  atomic.Bool // bbolt panicked while holding its own locks

	latest atomic.Int64 // the id of the last transaction that committed
}

// createDatabase puts a new file with the given buckets at path.
func createDatabase(path string, buckets []string) error {
	return replaceDatabase(path, func(db *bolt.DB) error {
		return db.Update(func(tx *bolt.Tx) error {
			for _, name := range buckets {
				if _, err := tx.CreateBucket([]byte(name)); err != nil {
					return err
				}
			}
			meta, err := tx.CreateBucket([]byte(metaBucket))
			if err != nil {
				return err
			}
			return meta.Put([]byte(formatKey), []byte(strconv.Itoa(format)))
		})
	})
}

// replaceDatabase fills a new file and only then moves it to path.
func replaceDatabase(path string, fill func(*bolt.DB) error) error {
	dir := filepath.Dir(path)
	scratch := filepath.Join(dir, scratchPrefix+filepath.Base(path))
	defer os.Remove(scratch)
	db, err := bolt.Open(scratch, 0o600, &bolt.Options{Timeout: lockPatience})
	if err != nil {
		return err
	}
	db.AllocSize = 0
	if err := errors.Join(fill(db), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(scratch, path); err != nil {
		return err
	}
	return syncDir(dir)
}

// openDatabase opens an existing file, without writing to it, once its pages
// (but for those of the bucket named unchecked), format and buckets are in order.
func openDatabase(path string, buckets []string, unchecked string) (*database, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	db := &database{file: file}
	if db.pageSize, err = checkPages(file, unchecked); err != nil {
		file.Close()
		return nil, err
	}
	err = contain(func() (err error) {
		db.bolt, err = bolt.Open(path, 0o600, &bolt.Options{
			Timeout:      lockPatience,
			FreelistType: bolt.FreelistMapType,
			OpenFile:     func(string, int, os.FileMode) (*os.File, error) { return file, nil },
		})
		return err
	})
	if err != nil {
		file.Close()
		return nil, err
	}
	db.bolt.AllocSize = 0 // grow by what is needed, not by 16 MiB
	err = db.view(func(tx *bolt.Tx) error {
		db.latest.Store(int64(tx.ID()))
		return checkFormat(tx, buckets)
	})
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func checkFormat(tx *bolt.Tx, buckets []string) error {
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return damage("it has no format number")
	}
	text := string(meta.Get([]byte(formatKey)))
	found, err := strconv.Atoi(text)
	if err != nil || found < format {
		return damagef("its format number is %.20q", text)
	}
	if found > format {
		return fmt.Errorf("%w (format %d; this one reads format %d)", ErrNewerFormat, found, format)
	}
	for _, name := range buckets {
		if tx.Bucket([]byte(name)) == nil {
			return damagef("it has no %s", name)
		}
	}
	return nil
}

func (db *database) view(read func(*bolt.Tx) error) error { return db.transact(false, read) }

func (db *database) update(write func(*bolt.Tx) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	return db.transact(true, func(tx *bolt.Tx) error {
		if err := write(tx); err != nil {
			return err
		}
		id := tx.ID()
		if err := tx.Commit(); err != nil {
			return err
		}
		db.latest.Store(int64(id))
		return nil
	})
}

func (db *database) transact(writable bool, work func(*bolt.Tx) error) error {
	db.open.RLock()
	defer db.open.RUnlock()
	if db.closed {
		return os.ErrClosed
	}
	// A panic in Begin leaves bbolt locked for good, so look first at what it will read.
	if db.wedged.Load() || !hasMetaPage(db.file, db.pageSize) {
		return damage("it was overwritten or cut short while in use")
	}
	oldest := db.latest.Load()
	if writable {
		oldest++
	}
	var tx *bolt.Tx
	if err := contain(func() (err error) { tx, err = db.bolt.Begin(writable); return err }); err != nil {
		if isDamage(err) {
			db.wedged.Store(true)
		}
		return err
	}
	return contain(func() error {
		defer func() { _ = tx.Rollback() }() // fails only after a commit
		if int64(tx.ID()) < oldest {
			return damage("its last write was undone while in use")
		}
		return work(tx)
	})
}

func (db *database) close() error {
	db.open.Lock()
	defer db.open.Unlock()
	db.closed = true
	if db.wedged.Load() {
		return db.file.Close()
	}
	return db.bolt.Close()
}

// contain turns a panic, or a fault in the memory map, into damage.
func contain(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damagef("a page is unreadable: %v", cause)
		}
	}()
	return work()
}

// withPrefix yields the keys that start with prefix, and their values. Both are
// valid until the transaction ends, and the bucket must not change meanwhile.
func withPrefix(b *bolt.Bucket, prefix []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		c := b.Cursor()
		for key, value := c.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, value = c.Next() {
			if !yield(key, value) {
				return
			}
		}
	}
}
