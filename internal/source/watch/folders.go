package watch

import (
	"hash/maphash"
	"io/fs"
	"os"
	"runtime"

	"github.com/fsnotify/fsnotify"
)

// maxKqueueFiles keeps a large folder from using up the process's file
// descriptors on macOS and the BSDs, where watching holds each file open.
const maxKqueueFiles = 2000

func canWatch(entries int) bool {
	return runtime.GOOS == "linux" || runtime.GOOS == "windows" || entries <= maxKqueueFiles
}

// folders notices changes to the entries of some folders.
type folders struct {
	all     map[string]*folder
	watcher *fsnotify.Watcher // nil until it is needed, or if the system has none to give
	events  <-chan fsnotify.Event
	errors  <-chan error
}

type folder struct {
	info    fs.FileInfo
	watched bool
	sum     uint64 // of its entries, at the last poll
}

func (f *folders) replace(dirs map[string]fs.FileInfo, useEvents bool, touch func(string)) {
	if f.all == nil {
		f.all = map[string]*folder{}
	}
	if f.watcher == nil && useEvents && len(dirs) > 0 {
		f.watcher, _ = fsnotify.NewBufferedWatcher(1024) // without one, all are polled
		if f.watcher != nil {
			f.events, f.errors = f.watcher.Events, f.watcher.Errors
		}
	}
	for dir, was := range f.all {
		if now, ok := dirs[dir]; !ok || !os.SameFile(was.info, now) || was.watched && !useEvents {
			f.forget(dir)
		}
	}
	for dir, info := range dirs {
		if f.all[dir] == nil {
			watched := useEvents && f.watcher != nil && f.watcher.Add(dir) == nil
			f.all[dir] = &folder{info: info, watched: watched, sum: sumOf(dir)}
			touch(dir)
		}
	}
}

func (f *folders) forget(dir string) {
	if f.all[dir].watched {
		_ = f.watcher.Remove(dir) // fails if the watch went with its folder
	}
	delete(f.all, dir)
}

// notice reports whether an event is about one of the folders itself. One that
// has gone is forgotten, since a folder made in its place can have its inode number.
func (f *folders) notice(event fsnotify.Event) bool {
	if f.all[event.Name] == nil {
		return false
	}
	if event.Has(fsnotify.Remove | fsnotify.Rename) {
		f.forget(event.Name)
	}
	return true
}

func (f *folders) poll(watchedToo bool, touch func(string)) {
	for dir, was := range f.all {
		if was.watched && !watchedToo {
			continue
		}
		if sum := sumOf(dir); sum != was.sum {
			was.sum = sum
			touch(dir)
		}
	}
}

func (f *folders) close() {
	if f.watcher != nil {
		f.watcher.Close()
	}
}

var seed = maphash.MakeSeed()

// sumOf changes with any entry of a folder. What cannot be read counts as absent.
func sumOf(dir string) (sum uint64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			sum += maphash.Comparable(seed, sightingOf(info))
		}
	}
	return sum
}

// A sighting of a file changes with its stamp, and once more when that stamp can be trusted.
// A folder's changes only when it is replaced.
type sighting struct {
	name  string
	stamp Stamp
	fresh bool
}

func sightingOf(info fs.FileInfo) sighting {
	if info.IsDir() {
		return sighting{name: info.Name(), stamp: Stamp{inode: inodeOf(info), mode: info.Mode()}}
	}
	return sighting{name: info.Name(), stamp: StampOf(info), fresh: Fresh(info)}
}

// paths are polled, which sees alike a save in place, a rename and a swapped link. A missing one has no sighting.
type paths map[string]sighting

func sight(path string) sighting {
	info, err := os.Stat(path)
	if err != nil {
		return sighting{}
	}
	return sightingOf(info)
}

func (p *paths) replace(all []string, touch func(string)) {
	next := make(paths, len(all))
	for _, path := range all {
		was, known := (*p)[path]
		if !known {
			was = sight(path)
			touch(path)
		}
		next[path] = was
	}
	*p = next
}

func (p *paths) poll(touch func(string)) {
	for path, was := range *p {
		if now := sight(path); now != was {
			(*p)[path] = now
			touch(path)
		}
	}
}
