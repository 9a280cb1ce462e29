package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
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

	// lockPatience lets a node that was just stopped finish leaving.
	lockPatience = 500 * time.Millisecond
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

// lockFolder makes dir and holds it until the returned file is closed.
func lockFolder(dir string) (*os.File, error) {
	if err := makeFolder(dir); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fileError(dir, err)
	}
	for deadline := time.Now().Add(lockPatience); time.Now().Before(deadline); time.Sleep(lockPatience / 20) {
		locked, err := tryLock(f)
		if err != nil {
			f.Close()
			return nil, fmt.Errorf("cannot lock %s: %w", f.Name(), err)
		}
		if locked {
			removeScratch(dir)
			return f, nil
		}
	}
	f.Close()
	return nil, fmt.Errorf("the data folder %s is %w; stop that node, or give this one a folder of its own", dir, ErrInUse)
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
	if _, err := f.Write(content); err != nil {
		f.Close()
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	// A link never replaces a file. A rename is the next best where there are no links.
	if os.Link(f.Name(), path) != nil && missing(path) {
		if err := os.Rename(f.Name(), path); err != nil {
			return err
		}
	}
	return syncDir(dir)
}
