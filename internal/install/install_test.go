package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

type files = testkit.Tree

var (
	first  = files{"SKILL.md": "one\r\n", "scripts/run": "#!one", "old/page": ""}
	second = files{"SKILL.md": "two", "scripts/run": "no longer a script", "old": "a file now"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func request(t *testing.T, to string, tree files, edits ...func(*skill.Native)) Request {
	native := skill.Native{Protocol: skill.AgentSkills, Name: "notes"}
	for path, text := range tree {
		native.Files = append(native.Files, skill.File{Path: path, Size: len(text), SHA256: sha256.Sum256([]byte(text)), Executable: strings.HasPrefix(text, "#!")})
	}
	for _, edit := range edits {
		edit(&native)
	}
	data, err := json.Marshal(native)
	must(t, err)
	return Request{ID: "skills.notes-v1", Publisher: "A", Access: skill.Public, Native: data, To: to,
		Fetch: func(_ context.Context, path string) ([]byte, error) { return []byte(tree[path]), nil }}
}

func wantOutcome(t *testing.T, req Request, want Outcome, tree files) {
	t.Helper()
	result, err := Run(t.Context(), req)
	must(t, err)
	if got := testkit.ReadTree(t, result.Folder); result.Outcome != want || !maps.Equal(got, testkit.ReadTree(t, tree.Write(t, t.TempDir()))) {
		t.Fatalf("%s, want %s; the folder has %q", result.Outcome, want, got)
	}
}

// wantRefusal also checks that nothing under dir has changed.
func wantRefusal(t *testing.T, dir string, req Request, words string) {
	t.Helper()
	before := testkit.ReadTree(t, dir)
	_, err := Run(t.Context(), req)
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
	if after := testkit.ReadTree(t, dir); !maps.Equal(before, after) {
		t.Errorf("%q became %q", before, after)
	}
}

func TestInstallAndUpdate(t *testing.T) {
	to := filepath.Join(t.TempDir(), "new", "skills")
	wantOutcome(t, request(t, to, first), Installed, first)
	again := request(t, to, first)
	again.Fetch = nil
	wantOutcome(t, again, Unchanged, first)
	files{"notes/.DS_Store": "", "notes/scripts/__pycache__/run.pyc": ""}.Write(t, to)
	next := request(t, to, second)
	next.ID = "skills.notes-v2"
	wantOutcome(t, next, Updated, second)
	wantOutcome(t, request(t, to, first), Updated, first)
	if left, _ := os.ReadDir(filepath.Join(to, guard.RecordsFolder)); len(left) != 1 {
		t.Errorf("it left %v", left)
	}
}

func TestARecordOfVersion1IsRead(t *testing.T) {
	to := files{"notes/SKILL.md": "one", ".skillnode/notes": `{"version": 1, "id": "skills.notes-v1", "publisher": "A",
		"files": [{"path": "SKILL.md", "size": 3, "sha256": "7692c3ad3540bb803c020b3aee66cd8887123234ea0c6e7143c0add73ff431ed"}]}`}.Write(t, t.TempDir())
	wantOutcome(t, request(t, to, second), Updated, second)
}

func TestTheUsersOwnCopyIsNotTakenOver(t *testing.T) {
	to := t.TempDir()
	wantOutcome(t, request(t, filepath.Dir(first.Write(t, filepath.Join(to, "notes"))), first), Unchanged, first)
	wantRefusal(t, to, request(t, to, second), "was not installed by skillnode")
}

func TestNothingIsReplacedUnasked(t *testing.T) {
	write := func(tree files) func(string, *Request) { return func(to string, _ *Request) { tree.Write(t, to) } }
	for words, change := range map[string]func(to string, req *Request){
		"SKILL.md (changed)":      write(files{"notes/SKILL.md": "One\r\n"}),
		".env (added)":            write(files{"notes/.env": "mine"}),
		"from a later release":    write(files{".skillnode/notes": `{"version": 2}`}),
		"old/page (deleted)":      func(to string, _ *Request) { must(t, os.RemoveAll(filepath.Join(to, "notes", "old"))) },
		"another publisher, A":    func(_ string, req *Request) { req.Publisher = "B" },
		`skill, "skills.notes-v1`: func(_ string, req *Request) { req.ID = "other.notes-v1" },
		"is a link": func(to string, _ *Request) {
			must(t, os.Rename(filepath.Join(to, "notes"), filepath.Join(to, "elsewhere")))
			files{"notes": "-> elsewhere"}.Write(t, to)
		},
	} {
		to := t.TempDir()
		wantOutcome(t, request(t, to, first), Installed, first)
		req := request(t, to, second)
		change(to, &req)
		wantRefusal(t, to, req, words)
		req.Force = true
		wantOutcome(t, req, Updated, second)
		req.Force = false
		wantOutcome(t, req, Unchanged, second)
		if text, err := os.ReadFile(filepath.Join(to, "elsewhere", "SKILL.md")); words == "is a link" && string(text) != first["SKILL.md"] {
			t.Errorf("behind the link is %q, %v", text, err)
		}
	}
}

func TestAFailedFetchChangesNothing(t *testing.T) {
	to := t.TempDir()
	wantOutcome(t, request(t, to, first), Installed, first)
	for words, failure := range map[string]error{"old: no peer has it": errors.New("no peer has it"), "old: it is not the file": nil} {
		req := request(t, to, second)
		req.Fetch = func(_ context.Context, path string) ([]byte, error) {
			if path == "old" {
				return []byte("something else"), failure
			}
			return []byte(second[path]), nil
		}
		wantRefusal(t, to, req, words)
	}
}

func TestAnEditDuringTheFetchIsKept(t *testing.T) {
	to := t.TempDir()
	wantOutcome(t, request(t, to, first), Installed, first)
	req := request(t, to, files{"SKILL.md": "two"})
	req.Fetch = func(context.Context, string) ([]byte, error) {
		return []byte("two"), os.WriteFile(filepath.Join(to, "notes", "SKILL.md"), []byte("mine"), 0o600)
	}
	if _, err := Run(t.Context(), req); !errors.Is(err, ErrInTheWay) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnsafeListIsRefusedWithNothingWritten(t *testing.T) {
	dir := t.TempDir()
	refused := func(words string, edit func(*skill.Native)) {
		t.Helper()
		req := request(t, filepath.Join(dir, "a", "skills"), files{"SKILL.md": "one"}, edit)
		req.Force = true
		wantRefusal(t, dir, req, words)
	}
	with := func(n *skill.Native, path string) {
		n.Files = append(n.Files, skill.File{Path: path, SHA256: sha256.Sum256(nil)})
	}
	for path, words := range map[string]string{
		"../x": `".."`, "a/../../x": `".."`, "/" + filepath.Base(dir): "absolute", `..\x`: "hidden", `a\b`: "Windows", "C:/x": "Windows", "NUL": "Windows",
		"skill.md": "only in case", ".git/config": "hidden", "SKILL.md/x": "both a file and a folder",
	} {
		refused(words, func(n *skill.Native) { with(n, path) })
	}
	for _, name := range []string{"", ".", "..", "../x", "a/b", `a\b`, guard.RecordsFolder} {
		refused("the name", func(n *skill.Native) { n.Name = name })
	}
	refused("16 MiB", func(n *skill.Native) { n.Files[0].Size = skill.MaxSkillBytes + 1 })
	refused("the limit is 512", func(n *skill.Native) {
		for i := range skill.MaxSkillFiles {
			with(n, fmt.Sprint(i))
		}
	})
}

func TestALinkedRecordsFolderLeadsNowhereElse(t *testing.T) {
	dir := files{"skills/.skillnode": "-> ../outside", "outside/kept": ""}.Write(t, t.TempDir())
	wantRefusal(t, dir, request(t, filepath.Join(dir, "skills"), first), "escapes")
}

func TestASkillThatIsNotPublicCarriesAMark(t *testing.T) {
	req := request(t, t.TempDir(), first)
	marked := maps.Clone(first)
	marked[guard.PrivateMark] = privateMarkText
	wantOutcome(t, req, Installed, first)
	req.Access = skill.Private
	wantOutcome(t, req, Unchanged, marked)
	req.Access = skill.Public
	wantOutcome(t, req, Unchanged, first)
	req.Access, req.To = skill.Restricted, t.TempDir()
	wantOutcome(t, req, Installed, marked)
}
