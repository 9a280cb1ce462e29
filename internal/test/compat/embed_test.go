package compat

import (
	"os"
	"os/exec"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

const module = "github.com/skillnode/skillnode"

// It builds in a module of its own, which can reach nothing internal.
func TestTheDocumentedAPICompiles(t *testing.T) {
	testkit.Slow(t)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/calls")))
	for _, name := range []string{"go.mod", "go.sum"} {
		writeFile(t, dir, name, readFile(t, testkit.Root(), name))
	}
	runGo(t, dir, "mod", "edit", "-module=embedder", "-require="+module+"@v0.0.0", "-replace="+module+"="+testkit.Root())
	runGo(t, dir, "build", "-race=false", "-buildvcs=false", ".")
}

func runGo(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0") // as testproc builds, so that the two share the build cache
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}
