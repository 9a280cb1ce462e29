package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// The folders are third parties' data, which is only copied and compared.
func TestRealAgentSkillsAreInstalledAfterTheirPublisherStops(t *testing.T) {
	t.Parallel()
	const withFrontMatter = 31 // 29 folders, and two skills inside one of them
	dir, to := t.TempDir(), t.TempDir()
	if out, err := exec.Command("tar", "-xzf", testkit.Shared(t, "agent-skills.tar.gz"), "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	sources := map[string]string{} // from the text of a SKILL.md to its folder
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.EqualFold(entry.Name(), "SKILL.md") {
			sources[string(readFile(t, path))] = filepath.Dir(path)
		}
		return err
	}))

	a := skillnode.Serve(t, "--follow", dir)
	b := skillnode.Serve(t, "--peer", a.Addr())
	problems := decode[view.Status](t, a.Run("status", "--json")).Problems
	if len(problems) != 1 {
		t.Errorf("the problems are %v", problems)
	}
	wantMention(t, fmt.Sprint(problems), "pareto-optimization", "no front matter")
	var found node.Result
	testkit.Eventually(t, func() (err error) {
		found, err = b.Client("").Find(t.Context(), node.Query{Type: skill.Knowledge})
		if err == nil && found.Len() != withFrontMatter {
			err = fmt.Errorf("%d skills of %d", found.Len(), withFrontMatter)
		}
		return err
	})
	a.Stop()

	for s := range found.All() {
		result := decode[install.Result](t, b.Run("install", s.ID, "--to", to, "--json"))
		text := string(readFile(t, filepath.Join(result.Folder, (&skill.Native{Files: result.Files}).Instructions().Path)))
		if !maps.Equal(testkit.ReadTree(t, result.Folder), testkit.ReadTree(t, sources[text])) {
			t.Errorf("%s differs from %s", result.Folder, sources[text])
		}
		delete(sources, text)
	}
	if len(sources) != 1 {
		t.Errorf("%d folders were not installed", len(sources))
	}
}

func TestAnEditedAgentSkillReachesAPeer(t *testing.T) {
	t.Parallel()
	const id = "skills.notes-v1"
	dir, to := testkit.Tree{"notes/SKILL.md": "---\nname: notes\ndescription: Writes notes.\n---\n", "notes/run": "#!one"}.Write(t, t.TempDir()), t.TempDir()
	a := skillnode.Serve(t, "--follow", dir)
	b := skillnode.Serve(t, "--peer", a.Addr())
	testproc.AwaitAll(t, nodes{a, b}, id)
	b.Run("install", id, "--to", to)

	testkit.Tree{"notes/run": "#!two"}.Write(t, dir)
	testkit.Within(t, spreadTime, func() error {
		if _, text := get(t, b.HTTP(), b.Bridge+"/peers/"+a.PeerID+"/skills/"+id+"/files/run", ""); string(text) != "#!two" {
			return fmt.Errorf("the peer has %q", text)
		}
		return nil
	})
	wantMention(t, b.Run("install", id, "--to", to), "updated: ")
	if got := testkit.ReadTree(t, filepath.Join(to, "notes")); !maps.Equal(got, testkit.ReadTree(t, filepath.Join(dir, "notes"))) {
		t.Errorf("it installed %q", got)
	}
}
