// Package watch has what the sources that follow folders share: the operating system's
// events, stamps that show a change without a read, and a grace for what vanishes in a move.
package watch

import (
	"io/fs"
	"os"
	"runtime"

	"github.com/fsnotify/fsnotify"
)

const (
	// maxKqueueFiles keeps a large folder from using up the process's file
	// descriptors on macOS and the BSDs, where watching holds each file open.
	maxKqueueFiles = 2000
	// maxFolders leaves some of a user's inotify watches to other programs.
	maxFolders = 10_000
)

// A Notifier passes on the operating system's events for some folders.
// Where the system has no watches to give, it stays silent, as its zero value does.
type Notifier struct {
	Events   <-chan fsnotify.Event
	Errors   <-chan error
	Complete bool // every folder is watched

	watcher *fsnotify.Watcher
	dirs    map[string]fs.FileInfo
}

// NewNotifier returns a notifier that watches nothing yet.
func NewNotifier() *Notifier {
	watcher, err := fsnotify.NewBufferedWatcher(1024)
	if err != nil {
		return &Notifier{}
	}
	return &Notifier{Events: watcher.Events, Errors: watcher.Errors, watcher: watcher}
}

// Follow watches dirs, which hold that many entries between them, and no other folders. It reports
// whether any is new, since a file may have come between listing that one and watching it.
func (n *Notifier) Follow(dirs map[string]fs.FileInfo, entries int) (added bool) {
	if n.watcher == nil {
		return false
	}
	n.Complete = len(dirs) <= maxFolders && (runtime.GOOS == "linux" || runtime.GOOS == "windows" || entries <= maxKqueueFiles)
	if !n.Complete {
		dirs = nil
	}
	for dir, was := range n.dirs {
		if now, ok := dirs[dir]; !ok || !os.SameFile(was, now) {
			_ = n.watcher.Remove(dir) // fails if the watch went with its folder
			delete(n.dirs, dir)
		}
	}
	for dir := range dirs {
		// Add even a known one: a folder made anew can have its old inode number.
		if n.watcher.Add(dir) != nil {
			n.Complete = false
		}
		if _, known := n.dirs[dir]; !known {
			added = true
		}
	}
	n.dirs = dirs
	return added
}

// Close releases the watches.
func (n *Notifier) Close() error {
	if n.watcher == nil {
		return nil
	}
	return n.watcher.Close()
}
