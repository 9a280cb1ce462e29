//go:build unix

package store

import (
	"errors"
	"os"
	"syscall"
)

// syncDir makes the names in dir durable.
func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // some network file systems have no such operation
	}
	return err
}

// keepOwner gives a replacement the owner of the file that it replaces, so that
// one start as root does not lock a service's user out. Nobody else may, or needs to.
func keepOwner(replacement, path string) {
	var old syscall.Stat_t
	if syscall.Stat(path, &old) == nil {
		_ = os.Chown(replacement, int(old.Uid), int(old.Gid))
	}
}

func diskFullErrors() []error { return []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} }
