package store

import (
	"bytes"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	format     = 1
	metaBucket = "meta"
	formatKey  = "format"

	// copyBatch bounds the memory that copying a database takes.
	copyBatch = 8 << 20
)

// database is a bbolt file that reports damage as an error, where bbolt alone would panic or fault.
type database struct {
	bolt *bolt.DB
	file *os.File

	// One transaction runs at a time: a panic in Begin leaves bbolt's locks
	// held, and any other transaction would wait on them for ever.
	mu        sync.Mutex
	stuck     bool // a transaction can never end, after a panic in Begin or a cycle of pages
	closed    bool
	lastWrite int // a transaction id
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
	_ = os.Remove(scratch) // a killed process may have left one
	defer os.Remove(scratch)
	db, err := bolt.Open(scratch, 0o600, &bolt.Options{Timeout: lockTimeout, NoSync: true}) // synced once, when it is full
	if err != nil {
		return err
	}
	db.AllocSize = 0
	err = fill(db)
	if err == nil {
		err = db.Update(writeNothing)
	}
	if err := errors.Join(err, db.Sync(), db.Close()); err != nil {
		return err
	}
	keepOwner(scratch, path)
	if err := os.Rename(scratch, path); err != nil {
		return err
	}
	return syncDir(dir)
}

// writeNothing follows a write that must never be undone. bbolt has two meta
// pages, for the last two transactions, and silently uses the older if the newer
// is bad. After an empty transaction both lead to the same records.
func writeNothing(*bolt.Tx) error { return nil }

// openDatabase opens an existing file, as os.O_RDONLY or os.O_RDWR, without writing to it.
func openDatabase(path string, flag int) (*database, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	db := &database{file: file}
	err = catchFaults(func() error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if info.Size() == 0 {
			return damage("it is empty") // bbolt would make it a new database
		}
		db.bolt, err = bolt.Open(path, 0o600, &bolt.Options{
			ReadOnly:     flag == os.O_RDONLY,
			Timeout:      lockTimeout,
			FreelistType: bolt.FreelistMapType,
			OpenFile:     func(string, int, os.FileMode) (*os.File, error) { return file, nil },
		})
		if err != nil && !errors.Is(err, bolterrors.ErrTimeout) && !errors.As(err, new(syscall.Errno)) {
			return damagef("its header is unreadable: %v", err)
		}
		return err
	})
	if err != nil {
		file.Close()
		return nil, err
	}
	db.bolt.AllocSize = 0 // grow by what is needed, not by 16 MiB
	return db, nil
}

func (db *database) view(read func(*bolt.Tx) error) error { return db.transact(false, read) }

func (db *database) update(write func(*bolt.Tx) error) error {
	return db.transact(true, func(tx *bolt.Tx) error {
		id := tx.ID()
		if id <= db.lastWrite {
			return damage("its header was overwritten while in use")
		}
		if err := write(tx); err != nil {
			return err
		}
		if err := tx.Commit(); err != nil {
			return err
		}
		db.lastWrite = id
		return nil
	})
}

func (db *database) transact(writable bool, work func(*bolt.Tx) error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return os.ErrClosed
	}
	if db.stuck {
		return damage("it was overwritten or cut short while in use")
	}
	return catchFaults(func() error {
		db.stuck = true
		tx, err := db.bolt.Begin(writable)
		db.stuck = false
		if err != nil {
			return err
		}
		defer func() {
			if !db.stuck {
				_ = tx.Rollback() // fails only after a commit
			}
		}()
		return work(tx)
	})
}

// copyTo copies every bucket and record, and no free page.
func (db *database) copyTo(to *bolt.DB) error {
	return db.view(func(*bolt.Tx) error { return bolt.Compact(to, db.bolt, copyBatch) })
}

func (db *database) close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.closed = true
	if db.stuck {
		return db.file.Close()
	}
	return db.bolt.Close()
}

// catchFaults turns a panic, or a fault in the memory map, into damage.
func catchFaults(work func() error) (err error) {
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
// Seek panics on a small bucket that was zeroed, where First would never return.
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
