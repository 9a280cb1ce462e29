package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	nodeFile     = "node.db"
	cacheFile    = "cache.db"
	identityFile = "identity.key"
	tokenFile    = "token"
	lockFile     = "lock"

	// These end the names of a database's markers.
	checkingSuffix = ".checking"
	inUseSuffix    = ".in-use"

	// scratchPrefix starts the names of work in progress by the lock's holder.
	scratchPrefix = ".skillnode-scratch-"

	// lockTimeout lets a node that was just stopped finish leaving.
	lockTimeout = 500 * time.Millisecond
)

// makeFolder makes the data folder, for its owner alone.
func makeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fileError(dir, err)
	}
	// A folder that is empty, but for a key made ahead of the first start, was made for us; one with
	// other things in it is not ours to change. A volume may refuse, and each file is private anyway.
	if entries, err := os.ReadDir(dir); err == nil && (len(entries) == 0 || len(entries) == 1 && entries[0].Name() == identityFile) {
		_ = os.Chmod(dir, 0o700)
	}
	return nil
}

// lockFolder makes dir and holds it until the returned lock is closed.
func lockFolder(dir string) (*flock.Flock, error) {
	if err := makeFolder(dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDWR|os.O_CREATE)) // NFS locks only a writable file
	_, err := lock.TryLockContext(ctx, lockTimeout/20)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the data folder %s is %w; stop that node, or give this one a folder of its own", dir, ErrInUse)
	}
	if err != nil {
		return nil, fileError(dir, fmt.Errorf("cannot lock it: %w", err))
	}
	removeScratch(dir)
	return lock, nil
}

// removeScratch clears away what a killed process left half done.
func removeScratch(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// missing reports whether nothing has that name, not even a dangling link.
func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// createOnce gives path the content, whole, unless another process got there first.
func createOnce(path string, content []byte) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(content)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	// A link never replaces a file. A rename is the next best where there are no links.
	err = os.Link(f.Name(), path)
	if err != nil && missing(path) {
		if err := os.Rename(f.Name(), path); err != nil {
			return err
		}
	}
	return syncDir(dir)
}
