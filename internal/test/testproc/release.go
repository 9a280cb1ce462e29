package testproc

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

const firstRelease = "3c59c8a"

// FirstRelease builds the first release from git history, and also returns a folder with its source.
func FirstRelease(t testing.TB) (release Program, source string) {
	t.Helper()
	archive, source := filepath.Join(t.TempDir(), "release.tar"), t.TempDir()
	output, err := exec.Command("git", "-C", testkit.Root(), "archive", "-o", archive, firstRelease).CombinedOutput()
	if err != nil {
		testkit.Missing(t, "needs git, and a clone with the commit %s: %v %s", firstRelease, err, output)
	}
	if output, err := exec.Command("tar", "-C", source, "-xf", archive).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, output)
	}
	if release.Path, err = compile(source, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	return release, source
}
