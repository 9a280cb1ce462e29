package store

import (
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// unmapPages hands the pages that were read back to the kernel's file cache. Left
// mapped, they count as the process's memory until the whole file does.
func unmapPages(tx *bolt.Tx) error {
	// The transaction keeps the mapping in place. It is shared and read-only, so nothing is lost.
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
	return nil
}
