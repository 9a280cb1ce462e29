package install

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/skill"
)

// A comparison says how a folder differs from a list of files.
type comparison struct {
	edits     []string // each a path, and what happened to it
	converted bool     // a file differs only in its line ends, which is no edit
}

func (c comparison) exact() bool { return len(c.edits) == 0 && !c.converted }

// compare passes over what running a script or opening the folder leaves there.
func compare(folder string, files []skill.File) (c comparison) {
	unseen := map[string]skill.File{}
	for _, f := range files {
		unseen[f.Path] = f
	}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error { // it returns no error
		f, listed := unseen[path]
		delete(unseen, path)
		switch {
		case err != nil:
			c.edits = append(c.edits, path+" (unreadable)")
		case listed:
			data, converted := readListed(folder, f)
			if data == nil {
				c.edits = append(c.edits, path+" (changed)")
			}
			c.converted = c.converted || converted
		case !entry.IsDir() && entry.Name() != ".DS_Store" && path != guard.PrivateMark && !strings.Contains("/"+path, "/__pycache__/"):
			c.edits = append(c.edits, path+" (added)")
		}
		return nil
	})
	for _, path := range slices.Sorted(maps.Keys(unseen)) {
		c.edits = append(c.edits, path+" (deleted)")
	}
	return c
}

// readListed returns a file's listed contents, or nil if the folder does not have it so.
// Git's core.autocrlf converts the line ends of text either way, and that is undone.
func readListed(folder string, f skill.File) (data []byte, converted bool) {
	path := filepath.Join(folder, filepath.FromSlash(f.Path))
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > 2*int64(f.Size) {
		return nil, false
	}
	if runtime.GOOS != "windows" && (info.Mode()&0o100 != 0) != f.Executable {
		return nil, false
	}
	data, err = os.ReadFile(path)
	if err == nil && f.Matches(data) {
		return data, false
	}
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, false
	}
	withLF := bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	withCRLF := bytes.ReplaceAll(withLF, []byte("\n"), []byte("\r\n"))
	for _, text := range [][]byte{withLF, withCRLF} {
		if f.Matches(text) {
			return text, true
		}
	}
	return nil, false
}

// Read returns a file's listed contents, or nil if the skill's folder does not have it so.
func (d *Dir) Read(name string, f skill.File) []byte {
	data, _ := readListed(d.Folder(name), f)
	return data
}

// Holds reports whether a skill's folder has these files and no others, whatever their line ends.
func (d *Dir) Holds(name string, files []skill.File) bool {
	info, err := os.Lstat(d.Folder(name))
	return err == nil && info.IsDir() && len(compare(d.Folder(name), files).edits) == 0
}
