//go:build unix

package agentskills

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
)

func TestPipesAreNotRead(t *testing.T) {
	dir := files{"a/SKILL.md": named("a"), "b/page": ""}.Write(t, t.TempDir())
	must(t, syscall.Mkfifo(filepath.Join(dir, "a", "pipe"), 0o600))
	must(t, syscall.Mkfifo(filepath.Join(dir, "b", "SKILL.md"), 0o600))
	c := Read(Folder{Path: dir})
	if got := summary(c); got != "a[SKILL.md]" {
		t.Fatalf("got %s", got)
	}
	wantRemark(t, c.Notes, "it is a pipe")
	wantRemark(t, c.Problems, "b/SKILL.md")
	if _, err := fs.ReadFile(c.Skills[0].Files, "pipe"); err == nil {
		t.Error("a pipe was opened for the node")
	}
}
