package watch

import (
	"io/fs"
	"time"
)

// coarsestClock is the longest that a file system leaves a modification time
// unchanged between two writes.
const coarsestClock = 2 * time.Second

// A Stamp is what tells, without reading a file, that it has changed. The zero Stamp matches no file.
type Stamp struct {
	size, modified int64
	inode          uint64
	mode           fs.FileMode
	known          bool
}

// StampOf returns a file's stamp.
func StampOf(info fs.FileInfo) Stamp {
	return Stamp{size: info.Size(), modified: info.ModTime().UnixNano(), inode: inodeOf(info), mode: info.Mode(), known: true}
}

// Fresh reports whether a file was written so recently that its stamp might survive another write.
func Fresh(info fs.FileInfo) bool { return time.Since(info.ModTime()).Abs() < coarsestClock }
