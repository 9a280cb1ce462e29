package install

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/skill"
)

// maxNamed is how many edited files a refusal names.
const maxNamed = 5

// examine returns what installing would do to the folder, or why it may not.
func (t target) examine() (Outcome, error) {
	info, err := os.Lstat(t.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return Installed, nil
	}
	if err != nil {
		return "", err
	}
	current := info.IsDir() && len(differences(t.folder, t.next.Files)) == 0
	obstacle := t.obstacle(info, current)
	switch {
	case obstacle != "" && !t.force:
		return "", fmt.Errorf("%s %s; %w", t.folder, obstacle, ErrInTheWay)
	case current:
		return Unchanged, nil
	}
	return Updated, nil
}

// obstacle says what would be lost with the folder, or is empty.
func (t target) obstacle(info fs.FileInfo, current bool) string {
	if !info.IsDir() {
		return "is a link or a file"
	}
	was, err := readRecord(t.folder)
	switch {
	case err != nil:
		return fmt.Sprintf("may have edits: %v", err)
	case was == nil && current:
		return ""
	case was == nil:
		return "was not installed by skillnode"
	case was.Publisher != t.next.Publisher:
		return fmt.Sprintf("is from another publisher, %s", was.Publisher)
	case skill.Lineage(was.ID) != skill.Lineage(t.next.ID):
		return fmt.Sprintf("holds another skill, %q", was.ID)
	case current:
		return ""
	}
	edits := differences(t.folder, was.Files)
	if len(edits) > maxNamed {
		edits = append(edits[:maxNamed], fmt.Sprintf("and %d more", len(edits)-maxNamed))
	}
	if len(edits) > 0 {
		return "has your edits: " + strings.Join(edits, ", ")
	}
	return ""
}

// refreshRecord brings the record and the mark of an unchanged folder up to date. One that has
// no record is the user's own, and may be the very folder that is published.
func (t target) refreshRecord() error {
	was, err := readRecord(t.folder)
	if err == nil && was == nil {
		return nil
	}
	mark := filepath.Join(t.folder, guard.PrivateMark)
	switch _, err = os.Lstat(mark); {
	case t.public:
		err = os.RemoveAll(mark)
	case err != nil:
		err = os.WriteFile(mark, []byte(privateMarkText), 0o666)
	}
	if err != nil || reflect.DeepEqual(was, t.next) {
		return err
	}
	return t.next.write(t.folder)
}

// differences returns the paths at which a folder is not as listed. It passes over
// what running a script or opening the folder leaves there.
func differences(folder string, files []skill.File) (paths []string) {
	unseen := map[string]skill.File{}
	for _, f := range files {
		unseen[f.Path] = f
	}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error { // it returns no error
		f, listed := unseen[path]
		delete(unseen, path)
		switch {
		case err != nil:
			paths = append(paths, path+" (unreadable)")
		case listed && !isFile(filepath.Join(folder, filepath.FromSlash(path)), f):
			paths = append(paths, path+" (changed)")
		case !listed && !entry.IsDir() && entry.Name() != ".DS_Store" && path != guard.PrivateMark &&
			!strings.Contains("/"+path, "/__pycache__/"):
			paths = append(paths, path+" (added)")
		}
		return nil
	})
	for _, path := range slices.Sorted(maps.Keys(unseen)) {
		paths = append(paths, path+" (deleted)")
	}
	return paths
}

func isFile(path string, f skill.File) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || runtime.GOOS != "windows" && (info.Mode()&0o100 != 0) != f.Executable {
		return false
	}
	data, err := skill.ReadFile(path)
	return err == nil && f.Matches(data)
}
