package folder

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// A file is the result of reading one path.
type file struct {
	skills []*source.Skill
	native *skill.NativeFile
	err    error
	claims []string // with err: the ids that it seems to be about

	// unfinished means that it could not be read or is not whole JSON, which is
	// also how a file looks in the middle of a save.
	unfinished bool
	link       bool
	stamp      watch.Stamp // zero if it must be read again whatever it looks like
}

// readFiles reads paths under root in parallel, leaving out those that do not
// exist. A known file that looks unchanged is returned as it is, unless touched.
func readFiles(root string, paths []string, known map[string]*file, touched map[string]bool) map[string]*file {
	results := make([]*file, len(paths))
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	for range min(runtime.GOMAXPROCS(0), len(paths)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(paths)); i = next.Add(1) - 1 {
				var previous *file
				if !touched[paths[i]] {
					previous = known[paths[i]]
				}
				results[i] = readFile(root, paths[i], previous)
			}
		})
	}
	workers.Wait()

	files := make(map[string]*file, len(paths))
	for i, f := range results {
		if f != nil {
			files[paths[i]] = f
		}
	}
	return files
}

func readFile(root, path string, previous *file) *file {
	name := filepath.Join(root, filepath.FromSlash(path))
	info, err := os.Lstat(name)
	link := err == nil && info.Mode()&fs.ModeSymlink != 0
	if link {
		info, err = os.Stat(name)
	}
	var data []byte
	var seen watch.Stamp
	if err == nil {
		if info.IsDir() {
			return nil
		}
		if previous != nil && previous.link == link && previous.stamp == watch.StampOf(info) {
			return previous
		}
		if !watch.Fresh(info) {
			seen = watch.StampOf(info)
		}
		data, err = skill.ReadFile(name)
	}
	if errors.Is(err, fs.ErrNotExist) && !link {
		return nil
	}
	if err != nil {
		return &file{err: err, unfinished: true, link: link}
	}
	f := parseFile(path, data)
	f.link, f.stamp = link, seen
	return f
}

func parseFile(path string, data []byte) *file {
	f := new(file)
	if isNativeFile(path) {
		f.native, f.err = skill.ParseNativeFile(data)
	} else {
		f.skills, f.err = source.Parse(data)
	}
	for _, s := range f.skills {
		s.Path = path
	}
	if f.err != nil {
		if text, err := skill.Text(data); err == nil {
			data = text
		}
		f.unfinished = !jsontext.Value(data).IsValid()
		if !isNativeFile(path) { // which cannot have been making a skill private
			f.claims = claimedIDs(data)
		}
	}
	return f
}

// succeed makes f the next version of old.
func (f *file) succeed(old *file) {
	for i := range min(len(f.skills), len(old.skills)) {
		if f.skills[i].Equal(old.skills[i]) {
			f.skills[i] = old.skills[i] // or two copies would stay in memory
		}
	}
	if f.native != nil && old.native != nil && bytes.Equal(f.native.JSON, old.native.JSON) {
		f.native.JSON = old.native.JSON
	}
	// Damage does not release the ids that the file was last known to have.
	if f.err != nil && (f.unfinished || len(f.claims) == 0) {
		f.claims = append(f.claims, old.claims...)
		for _, s := range old.skills {
			f.claims = append(f.claims, s.ID)
		}
		slices.Sort(f.claims)
		f.claims = slices.Compact(f.claims)
	}
}
