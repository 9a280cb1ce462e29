package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

// A listing names what is in a skills folder. Paths are slash-separated and
// under the folder, which itself is ".".
type listing struct {
	files      map[string]bool
	folders    map[string]bool
	dirs       map[string]fs.FileInfo // by path on disk, with links resolved
	dirPaths   map[string]string      // likewise
	links      []string               // the files that are links, on disk
	entries    int                    // of all the folders
	skillMD    string                 // the first SKILL.md
	unreadable []string
	err        error // why the first of the unreadable ones is
}

func list(root string) *listing {
	l := &listing{files: map[string]bool{}, folders: map[string]bool{}, dirs: map[string]fs.FileInfo{}, dirPaths: map[string]string{}}
	onDisk, err := filepath.EvalSymlinks(root)
	if err == nil {
		err = l.add(".", onDisk)
	}
	if err != nil {
		l.fail(".", err)
	}
	return l
}

func (l *listing) add(at, onDisk string) error {
	if _, seen := l.dirs[onDisk]; seen {
		return nil // a loop of links
	}
	info, err := os.Stat(onDisk)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a folder; name the folder that holds the descriptors", onDisk)
	}
	l.dirs[onDisk], l.dirPaths[onDisk], l.folders[at] = info, at, true
	entries, err := os.ReadDir(onDisk)
	if err != nil {
		return err
	}
	l.entries += len(entries)
	for _, entry := range entries {
		if isPassedOver(entry.Name()) {
			continue
		}
		child := path.Join(at, entry.Name())
		if sub, ok := subfolder(onDisk, entry); ok {
			// One that has vanished since it was named is simply gone.
			if err := l.add(child, sub); err != nil && !errors.Is(err, fs.ErrNotExist) {
				l.fail(child, err)
			}
		} else if isSkillFile(entry.Name()) {
			l.files[child] = true
			if entry.Type()&fs.ModeSymlink != 0 {
				l.links = append(l.links, filepath.Join(onDisk, entry.Name()))
			}
		} else if isSkillMD(entry.Name()) {
			l.skillMD = cmp.Or(l.skillMD, child)
		}
	}
	return nil
}

// subfolder returns where entry is on disk, if it is a folder to read. Of links
// to folders it follows only those of a Kubernetes volume, which lead into
// ..data; any other could publish a whole tree by accident.
func subfolder(parent string, entry fs.DirEntry) (string, bool) {
	if entry.IsDir() {
		return filepath.Join(parent, entry.Name()), true
	}
	if entry.Type()&fs.ModeSymlink == 0 {
		return "", false
	}
	link := filepath.Join(parent, entry.Name())
	if target, _ := os.Readlink(link); !strings.HasPrefix(filepath.ToSlash(target), "..data/") {
		return "", false
	}
	if info, err := os.Stat(link); err != nil || !info.IsDir() {
		return "", false
	}
	onDisk, err := filepath.EvalSymlinks(link)
	return onDisk, err == nil
}

func (l *listing) paths() []string { return slices.Collect(maps.Keys(l.files)) }

// locate returns the path under the skills folder of a path on disk, or else that of the folder itself.
func (l *listing) locate(onDisk string) string {
	if parent, ok := l.dirPaths[filepath.Dir(onDisk)]; ok {
		return path.Join(parent, filepath.Base(onDisk))
	}
	return cmp.Or(l.dirPaths[onDisk], ".")
}

func (l *listing) fail(at string, err error) {
	l.unreadable = append(l.unreadable, at)
	if l.err == nil {
		l.err = fmt.Errorf("cannot read the skills folder: %w", err)
	}
}

// hides reports whether a file is in a folder that could not be read.
func (l *listing) hides(file string) bool {
	return slices.ContainsFunc(l.unreadable, func(at string) bool {
		return at == "." || strings.HasPrefix(file, at+"/")
	})
}

// isPassedOver is true of hidden names, and of the folder that only root can
// read at the top of a mounted volume.
func isPassedOver(name string) bool { return strings.HasPrefix(name, ".") || name == "lost+found" }

func isSkillFile(name string) bool {
	return !isPassedOver(name) && (strings.EqualFold(path.Ext(name), ".json") || isNativeFile(name))
}

func isSkillMD(name string) bool { return strings.EqualFold(name, "SKILL.md") }

func isNativeFile(name string) bool { return path.Ext(name) == skill.NativeExt }
