package folder

import (
	"os"
	"path"
	"path/filepath"
	"runtime"

	"github.com/fsnotify/fsnotify"
)

// maxKqueueFiles keeps a large folder from using up the process's file
// descriptors on macOS and the BSDs, where watching holds each file open.
const maxKqueueFiles = 2000

// A notifier passes on the operating system's events for the folders of a
// listing. Where the system has no watches to give, it stays silent.
type notifier struct {
	events <-chan fsnotify.Event
	errors <-chan error

	watcher  *fsnotify.Watcher
	dirs     map[string]dir
	complete bool // every folder is watched
}

func newNotifier() *notifier {
	watcher, err := fsnotify.NewBufferedWatcher(1024)
	if err != nil {
		return &notifier{}
	}
	return &notifier{events: watcher.Events, errors: watcher.Errors, watcher: watcher}
}

// follow watches the folders of l and no others. It reports whether any is new,
// since a file may have come between listing that one and watching it.
func (n *notifier) follow(l *listing) (added bool) {
	if n.watcher == nil {
		return false
	}
	dirs := l.dirs
	n.complete = runtime.GOOS == "linux" || runtime.GOOS == "windows" || len(l.files) <= maxKqueueFiles
	if !n.complete {
		dirs = nil
	}
	for onDisk, was := range n.dirs {
		if now, ok := dirs[onDisk]; !ok || !os.SameFile(was.info, now.info) {
			_ = n.watcher.Remove(onDisk) // fails if the watch went with its folder
			delete(n.dirs, onDisk)
		}
	}
	for onDisk := range dirs {
		// Add even a known one: a folder made anew can have its old inode number.
		if n.watcher.Add(onDisk) != nil {
			n.complete = false
		}
		if _, known := n.dirs[onDisk]; !known {
			added = true
		}
	}
	n.dirs = dirs
	return added
}

// locate returns the path under the skills folder that an event is about.
func (n *notifier) locate(event fsnotify.Event) (string, bool) {
	name := filepath.Clean(event.Name)
	if parent, ok := n.dirs[filepath.Dir(name)]; ok {
		return path.Join(parent.path, filepath.Base(name)), true
	}
	self, ok := n.dirs[name]
	return self.path, ok
}

func (n *notifier) close() error {
	if n.watcher == nil {
		return nil
	}
	return n.watcher.Close()
}
