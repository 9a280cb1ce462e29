package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testproc"
)

var current testproc.Program

func TestMain(m *testing.M) { testproc.Main(m, &current) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

// replaceIn edits a file that must have the old text.
func replaceIn(t *testing.T, dir, name, old, text string) {
	t.Helper()
	content := string(readFile(t, dir, name))
	if !strings.Contains(content, old) {
		t.Fatalf("%s lacks %q", name, old)
	}
	writeFile(t, dir, name, []byte(strings.ReplaceAll(content, old, text)))
}
