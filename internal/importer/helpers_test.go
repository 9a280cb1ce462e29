package importer

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/config"
	"github.com/skillnode/skillnode/skill"
)

const testEndpoint = "https://mcp.example.com/mcp"

// save writes a file, making its folder, and returns its path.
func save(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func mustRun(t testing.TB, opts Options, sources ...string) Report {
	t.Helper()
	report, err := Run(t.Context(), sources, opts)
	testkit.Must(t, err)
	return report
}

// files returns the content of every file under dir, hidden ones too.
func files(t testing.TB, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		all[name] = string(content)
		return err
	}))
	return all
}

// published returns what a node would publish from dir, which must have no problems.
func published(t testing.TB, dir string) []*skill.Descriptor {
	t.Helper()
	contents, err := folder.Read(dir)
	testkit.Must(t, err)
	if len(contents.Problems) > 0 {
		t.Fatalf("the folder has problems: %v", contents.Problems)
	}
	var all []*skill.Descriptor
	for _, s := range contents.Skills {
		d, err := skill.ParseDescriptor(s.Descriptor)
		testkit.Must(t, err)
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b *skill.Descriptor) int { return strings.Compare(a.ID, b.ID) })
	return all
}

// wantNoLeak checks all that a run leaves behind or says.
func wantNoLeak(t testing.TB, out string, report Report, runErr error) {
	t.Helper()
	said, err := json.Marshal(report)
	testkit.Must(t, err)
	if all := fmt.Sprint(files(t, out), string(said), runErr); strings.Contains(strings.ToLower(all), strings.ToLower(secret)) {
		t.Fatalf("%q leaked:\n%s", secret, all)
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func with(options upstream.Options) config.Loader { return config.Loader{Options: options} }
