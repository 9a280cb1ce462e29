//go:build unix

package store

import (
	"os"
	"testing"
)

func TestFolderWithOnlyAKeyBecomesPrivate(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	_, err := Identity(IdentityPath(dir), true)
	must(t, err)
	s, err := Open(dir)
	must(t, err)
	defer s.Close()
	info, err := os.Stat(dir)
	must(t, err)
	if mode := info.Mode().Perm(); mode != 0o700 {
		t.Errorf("the folder has mode %o", mode)
	}
}
