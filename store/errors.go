package store

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrInUse is returned by Open and Restore while another Store has the folder.
	ErrInUse = errors.New("in use by another node")
	// ErrDamaged is returned for user's data that cannot be trusted: node.db, a
	// key, the owner token or a backup. It is never returned for the cache.
	ErrDamaged = errors.New("damaged")
	// ErrNewerFormat is returned for a node.db that a later version wrote.
	ErrNewerFormat = errors.New("written by a newer skillnode")
	// ErrDiskFull is returned by a write that found no space and changed nothing.
	ErrDiskFull = errors.New("the disk is full")
	// ErrNotFound is returned by Descriptor for one that is not in the cache.
	ErrNotFound = errors.New("not in the cache")
	// ErrCacheReset is returned by the call that found the cache damaged and emptied it.
	ErrCacheReset = errors.New("the cache was set aside")
)

// damage says what is wrong inside a file. What follows from that, a refusal or
// a reset, is up to the file's owner.
type damage string

func (d damage) Error() string { return string(d) }

func damagef(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

func isDamage(err error) bool {
	_, ok := errors.AsType[damage](err)
	return ok
}

// fileError names the file in err, and marks a full disk.
func fileError(path string, err error) error {
	if err == nil {
		return nil
	}
	for _, full := range diskFullErrors() {
		// bbolt flattens some causes into text, out of the reach of errors.Is.
		if strings.HasSuffix(err.Error(), full.Error()) {
			return fmt.Errorf("cannot write %s: %w (%w); free some space and try again", path, ErrDiskFull, err)
		}
	}
	return fmt.Errorf("%s: %w", path, err)
}
