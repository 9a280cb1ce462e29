package watch

import (
	"io/fs"
	"syscall"
)

// inodeOf returns the creation time, since a file's index is not known without opening it.
func inodeOf(info fs.FileInfo) uint64 {
	if data, ok := info.Sys().(*syscall.Win32FileAttributeData); ok {
		return uint64(data.CreationTime.Nanoseconds())
	}
	return 0
}
