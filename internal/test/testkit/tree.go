package testkit

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Tree is files by slash-separated path. A text that starts with "#!" is of an
// executable file, and one that starts with "-> " is the target of a link.
type Tree map[string]string

// Write adds the files to dir, and returns dir.
func (tree Tree) Write(t testing.TB, dir string) string {
	t.Helper()
	for name, text := range tree {
		path := filepath.Join(dir, filepath.FromSlash(name))
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		target, isLink := strings.CutPrefix(text, "-> ")
		switch {
		case err != nil:
		case isLink:
			if err := os.Symlink(filepath.FromSlash(target), path); err != nil {
				Missing(t, "needs symbolic links: %v", err)
			}
		case strings.HasPrefix(text, "#!"):
			err = os.WriteFile(path, []byte(text), 0o755)
		default:
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// ReadTree describes all that is under dir, modes and empty folders included, for comparing.
func ReadTree(t testing.TB, dir string) map[string]string {
	t.Helper()
	all, files := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		var text []byte
		if err == nil && info.Mode().IsRegular() {
			text, err = fs.ReadFile(files, path)
		}
		if err == nil {
			all[path] = (info.Mode() &^ 0o077).String() + string(text) // the umask decides the rest
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// Git runs git in dir.
func Git(t testing.TB, dir string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		Missing(t, "needs git: %v", err)
	}
	settings := []string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}
	if output, err := exec.Command("git", append(settings, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}
