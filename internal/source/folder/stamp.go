package folder

import "io/fs"

// A stamp is what tells, without reading a file, that it has changed. The zero stamp matches no file.
type stamp struct {
	size, modified int64
	inode          uint64
	mode           fs.FileMode
	known          bool
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{size: info.Size(), modified: info.ModTime().UnixNano(), inode: inodeOf(info), mode: info.Mode(), known: true}
}
