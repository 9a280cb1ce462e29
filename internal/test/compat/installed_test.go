package compat

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// testdata/installed/record.json is as e78f23f wrote it for these files. Only the publisher is replaced, by a running one.
func TestARecordOfAnEarlierReleaseIsKeptInStep(t *testing.T) {
	source := testkit.Tree{
		"notes/SKILL.md": "---\nname: notes\ndescription: Writes notes.\n---\nOne.\n", "notes/scripts/run": "#!one\n",
	}.Write(t, t.TempDir())
	n := current.Serve(t, "--follow", source)
	testproc.AwaitAll(t, []*testproc.Node{n}, "skills.notes-v1")
	record := regexp.MustCompile(`12D3\w+`).ReplaceAll(readFile(t, "testdata", "installed", "record.json"), []byte(n.PeerID))
	to := t.TempDir()
	path := writeFile(t, to, ".skillnode/notes", record)
	wantSource := func() {
		t.Helper()
		if got := testkit.ReadTree(t, filepath.Join(to, "notes")); !maps.Equal(got, testkit.ReadTree(t, filepath.Join(source, "notes"))) {
			t.Fatalf("the folder has %q", got)
		}
	}

	n.Run("sync", "--to", to)
	wantSource()
	if !bytes.Equal(readFile(t, path), record) {
		t.Error("sync changed the record")
	}
	must(t, os.RemoveAll(filepath.Join(to, ".skillnode", ".local"))) // which that release did not write
	n.Run("sync", "--check", "--to", to)
	testkit.WantMention(t, n.Run("installed", "--to", to, "--json"), `"version":"1.0.0"`, `"state":"current"`)

	replaceIn(t, source, "notes/SKILL.md", "One.", "Two.")
	testkit.Eventually(t, func() error {
		if out := n.Run("installed", "--to", to); !strings.Contains(out, "outdated") {
			return errors.New(out)
		}
		return nil
	})
	testkit.WantMention(t, n.Run("update", "--to", to), "changed: SKILL.md")
	wantSource()
	testkit.WantMention(t, string(readFile(t, path)), `"version": 1,`, `"manifest"`)
}
