package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/skill"
)

const notesID = "skills.notes-v1"

// notesAt returns the files of one version of a skill. All of them differ from any other version's.
func notesAt(minor int) testkit.Tree {
	return testkit.Tree{
		"SKILL.md":    fmt.Sprintf("---\nname: notes\ndescription: Writes notes.\nversion: 1.%d.0\n---\n", minor),
		"scripts/run": fmt.Sprintf("#!step %d\n", minor),
	}
}

// publishNotes writes the skill into a folder that n follows, and waits until n has all of it.
func publishNotes(t *testing.T, n *testproc.Node, source string, files testkit.Tree) {
	t.Helper()
	files.Write(t, filepath.Join(source, "notes"))
	testkit.Eventually(t, func() error {
		for path, want := range files {
			if got, err := n.Client("").File(t.Context(), skillOf(n, notesID), path); string(got) != want {
				return fmt.Errorf("%s is %q: %w", path, got, err)
			}
		}
		return nil
	})
}

func holdsNotes(t *testing.T, to string, want testkit.Tree) bool {
	t.Helper()
	folder := filepath.Join(to, "notes")
	_, err := os.Stat(folder)
	return err == nil && maps.Equal(testkit.ReadTree(t, folder), testkit.ReadTree(t, want.Write(t, t.TempDir())))
}

func wantNotes(t *testing.T, to string, want testkit.Tree) {
	t.Helper()
	if !holdsNotes(t, to, want) {
		t.Fatalf("the skills are %q, want %q", testkit.ReadTree(t, to), want)
	}
}

func commitAll(t *testing.T, repository string) {
	t.Helper()
	testkit.Git(t, repository, "add", "--all")
	testkit.Git(t, repository, "commit", "--message", "Change the skills")
}

func cloneOf(t *testing.T, repository string, options ...string) string {
	t.Helper()
	clone := t.TempDir()
	testkit.Git(t, clone, append([]string{"clone", repository, "."}, options...)...)
	return clone
}

func TestARepositoryPinsItsSkills(t *testing.T) {
	t.Parallel()
	source := t.TempDir()
	n := skillnode.Serve(t, "--follow", source)
	ticket := n.Run("invite", "ci", "--reusable")
	nodeless := func(dir string, args ...string) testproc.Result {
		return skillnode.Try(t, append(args, "--to", dir, "--join", ticket)...)
	}
	succeeds := func(dir string, args ...string) string {
		t.Helper()
		result := nodeless(dir, args...)
		testkit.WantEqual(t, result.Stderr, result.Status, 0)
		return result.Stdout
	}
	publishNotes(t, n, source, notesAt(1))
	repository := testkit.Tree{".gitignore": "/notes\n"}.Write(t, t.TempDir())
	testkit.Git(t, repository, "init")
	succeeds(repository, "install", "--all")
	commitAll(t, repository)
	pinned := readFile(t, filepath.Join(repository, ".skillnode", "notes"))
	listed := skillOf(n, notesID)
	listed.Native = skill.AgentSkills
	manifest, err := n.Client("").Native(t.Context(), listed)
	must(t, err)
	testkit.WantEqual(t, "the manifest's hash", decode[install.Record](t, pinned).Manifest, sha256.Sum256(manifest))

	clone := cloneOf(t, repository)
	testkit.WantEqual(t, "what git carries", filesHolding(t, filepath.Join(clone, ".skillnode"), ""),
		[]string{filepath.Join(clone, ".skillnode", "notes")})
	succeeds(clone, "sync")
	wantNotes(t, clone, notesAt(1))

	publishNotes(t, n, source, notesAt(2))
	publishNotes(t, n, source, notesAt(3))
	late := cloneOf(t, repository)
	wantMention(t, succeeds(late, "installed"), "missing")
	succeeds(late, "sync")
	wantNotes(t, late, notesAt(1))
	testkit.WantEqual(t, "the record", readFile(t, filepath.Join(late, ".skillnode", "notes")), pinned)

	wantMention(t, succeeds(clone, "update", "--dry-run"), "changed: scripts/run (a script)", "-#!step 1\n+#!step 3\n")
	wantNotes(t, clone, notesAt(1))
	wantMention(t, succeeds(clone, "update"), "was version 1.1.0", "changed: SKILL.md")
	wantNotes(t, clone, notesAt(3))
	commitAll(t, clone)

	testkit.Git(t, repository, "pull", clone)
	testkit.WantEqual(t, "the check after a pull", n.Try("sync", "--check", "--to", repository).Status, 1)
	n.Run("sync", "--to", repository)
	wantNotes(t, repository, notesAt(3))

	testkit.Git(t, clone, "checkout", "HEAD~", "--", ".skillnode")
	succeeds(clone, "sync")
	wantNotes(t, clone, notesAt(1))
	testkit.WantEqual(t, "the record", readFile(t, filepath.Join(clone, ".skillnode", "notes")), pinned)
}

func TestEarlierVersionsOutlastARestartButNotAWithdrawal(t *testing.T) {
	t.Parallel()
	source, data, repository := t.TempDir(), t.TempDir(), testkit.Tree{".gitignore": "/notes\n"}.Write(t, t.TempDir())
	n := skillnode.Serve(t, "--follow", source, "--data", data)
	publishNotes(t, n, source, notesAt(1))
	testkit.Git(t, repository, "init")
	n.Run("install", "notes", "--to", repository)
	commitAll(t, repository)
	restart := func(args ...string) {
		n.Stop()
		n = skillnode.Serve(t, append(args, "--data", data)...)
	}

	restart("--follow", source)
	publishNotes(t, n, source, notesAt(2))
	restart("--follow", source)
	publishNotes(t, n, source, notesAt(3))
	clone := cloneOf(t, repository)
	n.Run("sync", "--to", clone)
	wantNotes(t, clone, notesAt(1))
	if log := n.Run("log"); strings.Contains(log, "withdrawn") {
		t.Errorf("a restart is logged as a withdrawal:\n%s", log)
	}

	restart()
	restart("--follow", source)
	publishNotes(t, n, source, notesAt(3))
	clone = cloneOf(t, repository)
	wantMention(t, n.Try("sync", "--to", clone).Stderr, "notes: ", "the recorded version is not to be had", "skillnode update")
	wantMention(t, n.Run("update", "--dry-run", "--to", clone), "is not to be had", "+#!step 3")
}

func TestEarlierVersionsOutlastAMistakeAndANewMajorVersion(t *testing.T) {
	t.Parallel()
	source, data, to := t.TempDir(), t.TempDir(), t.TempDir()
	n := skillnode.Serve(t, "--follow", source, "--data", data)
	publishNotes(t, n, source, notesAt(1))
	n.Run("install", "notes", "--to", to)
	save := func(frontMatter, wantListed string) {
		t.Helper()
		testkit.Tree{"notes/SKILL.md": "---\nname: notes\n" + frontMatter + "\n---\n"}.Write(t, source)
		testkit.Eventually(t, func() error {
			listed := strings.Join(regexp.MustCompile(`skills\.notes-v\d`).FindAllString(n.Try("find").Stdout, -1), " ")
			if listed != wantListed {
				return fmt.Errorf("%q is listed, want %q", listed, wantListed)
			}
			return nil
		})
	}
	restart := func() {
		n.Stop()
		n = skillnode.Serve(t, "--follow", source, "--data", data)
	}

	save("summary: No description.", "")
	restart()
	save("description: Mended.", notesID)
	save("description: New.\nversion: 2.0.0", "skills.notes-v2")
	restart() // so that the versions are on disk
	must(t, os.RemoveAll(filepath.Join(to, "notes")))
	n.Run("sync", "--to", to)
	wantNotes(t, to, notesAt(1))

	save("summary: No description.", "")
	must(t, os.RemoveAll(filepath.Join(source, "notes")))
	testkit.Eventually(t, func() error {
		if kept, _ := os.ReadDir(filepath.Join(data, "versions")); len(kept) > 0 {
			return errors.New("the versions of a broken skill outlast its folder")
		}
		return nil
	})
}

func TestCommittedSkillsAreNobodysEdits(t *testing.T) {
	t.Parallel()
	source, repository := t.TempDir(), t.TempDir()
	n := skillnode.Serve(t, "--follow", source)
	testkit.Git(t, repository, "init")
	for minor := range 2 {
		publishNotes(t, n, source, notesAt(minor))
		n.Run("install", "notes", "--to", repository)
		commitAll(t, repository)
	}

	olderRecord := cloneOf(t, repository)
	testkit.Git(t, olderRecord, "checkout", "HEAD~", "--", ".skillnode")
	if said := n.Try("sync", "--to", olderRecord).Stderr; strings.Contains(said, "edits") {
		t.Errorf("sync said: %s", said)
	}

	synced, updated := cloneOf(t, repository, "--config", "core.autocrlf=true"), cloneOf(t, repository, "--config", "core.autocrlf=true")
	wantMention(t, string(readFile(t, filepath.Join(synced, "notes", "SKILL.md"))), "\r\n")
	wantMention(t, n.Run("installed", "--to", synced), "current")
	skillnode.Run(t, "sync", "--check", "--to", synced)
	skillnode.Run(t, "sync", "--to", synced)
	wantNotes(t, synced, notesAt(1))
	publishNotes(t, n, source, notesAt(2))
	n.Run("update", "--to", updated)
	wantNotes(t, updated, notesAt(2))
}

func TestADiffStaysText(t *testing.T) {
	t.Parallel()
	source, to := t.TempDir(), t.TempDir()
	n := skillnode.Serve(t, "--follow", source)
	publishNotes(t, n, source, notesAt(1))
	n.Run("install", "notes", "--to", to)
	publishNotes(t, n, source, testkit.Tree{"scripts/run": "#!a\x1b[2K\rb\u202e\tc\n", "image": "\x00\x1b"})
	for _, args := range [][]string{{}, {"--json"}} {
		out := n.Run(append([]string{"update", "--dry-run", "--to", to}, args...)...)
		wantMention(t, out, "Binary files /dev/null and b/notes/image differ", `[2K\rb\u202e`)
		if strings.ContainsAny(out, "\x00\x1b\r\u202e") {
			t.Errorf("it printed %q", out)
		}
	}
}

func TestInstallsSideBySide(t *testing.T) {
	t.Parallel()
	source, to := t.TempDir(), t.TempDir()
	n := skillnode.Serve(t, "--follow", source)
	for minor := range 2 {
		publishNotes(t, n, source, notesAt(minor))
		var racers []*testproc.Process
		for range 6 {
			racers = append(racers, skillnode.Start(t, "install", "notes", "--to", to, "--bridge", n.Bridge))
		}
		for _, racer := range racers {
			result := racer.Wait()
			testkit.WantEqual(t, result.Stderr, result.Status, 0)
		}
		wantNotes(t, to, notesAt(minor))
		skillnode.Run(t, "sync", "--check", "--to", to)
	}
}
