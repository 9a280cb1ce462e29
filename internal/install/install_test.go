package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node/listing"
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

// An order is what a publisher says of a skill, and where it goes.
type order struct {
	ID, Publisher, Member string
	Access                skill.Access
	Native                []byte
	Fetch                 func(ctx context.Context, path string) ([]byte, error)
	To                    string
	Force, Exact          bool
}

func request(t *testing.T, to string, tree files, edits ...func(*skill.Native)) order {
	native := skill.Native{Protocol: skill.AgentSkills, Name: "notes"}
	for _, path := range slices.Sorted(maps.Keys(tree)) {
		text := tree[path]
		native.Files = append(native.Files, skill.File{
			Path: path, Size: len(text), SHA256: sha256.Sum256([]byte(text)), Executable: strings.HasPrefix(text, "#!"),
		})
	}
	for _, edit := range edits {
		edit(&native)
	}
	data, err := json.Marshal(native)
	must(t, err)
	return order{ID: "skills.notes-v1", Publisher: "A", Access: skill.Public, Native: data, To: to,
		Fetch: func(_ context.Context, path string) ([]byte, error) { return []byte(tree[path]), nil }}
}

func (o order) record() (*Record, string, error) {
	publisher := listing.Publisher{PeerID: o.Publisher, Member: o.Member}
	return NewRecord(listing.Skill{Entry: skill.Entry{ID: o.ID}, Publisher: publisher}, o.Native)
}

func run(ctx context.Context, o order) (Result, error) {
	record, name, err := o.record()
	if err != nil {
		return Result{}, err
	}
	dir, err := OpenToWrite(ctx, o.To)
	if err != nil {
		return Result{}, err
	}
	defer dir.Close()
	fetch := func(ctx context.Context, f skill.File) ([]byte, error) { return o.Fetch(ctx, f.Path) }
	outcome, err := dir.Put(ctx, Request{Name: name, Record: record, Access: o.Access, Fetch: fetch, Force: o.Force, Exact: o.Exact})
	return Result{Outcome: outcome, Folder: dir.Folder(name)}, err
}

func onlyEntry(t *testing.T, to string) Entry {
	t.Helper()
	entries, err := Open(to).List()
	must(t, err)
	testkit.WantEqual(t, "the number of entries", len(entries), 1)
	return entries[0]
}

func wantOutcome(t *testing.T, req order, want Outcome, tree files) {
	t.Helper()
	result, err := run(t.Context(), req)
	must(t, err)
	if got := testkit.ReadTree(t, result.Folder); result.Outcome != want || !maps.Equal(got, testkit.ReadTree(t, tree.Write(t, t.TempDir()))) {
		t.Fatalf("%s, want %s; the folder has %q", result.Outcome, want, got)
	}
}

// wantRefusal also checks that nothing under dir has changed.
func wantRefusal(t *testing.T, dir string, req order, words string) {
	t.Helper()
	before := testkit.ReadTree(t, dir)
	_, err := run(t.Context(), req)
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
	if left, _ := os.ReadDir(filepath.Join(to, guard.StagingFolder)); len(left) != 0 {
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
	write := func(tree files) func(string, *order) { return func(to string, _ *order) { tree.Write(t, to) } }
	for words, change := range map[string]func(to string, req *order){
		"SKILL.md (changed)":      write(files{"notes/SKILL.md": "One\r\n"}),
		".env (added)":            write(files{"notes/.env": "mine"}),
		"from a later release":    write(files{".skillnode/notes": `{"version": 2}`}),
		"old/page (deleted)":      func(to string, _ *order) { must(t, os.RemoveAll(filepath.Join(to, "notes", "old"))) },
		"another publisher, A":    func(_ string, req *order) { req.Publisher = "B" },
		`skill, "skills.notes-v1`: func(_ string, req *order) { req.ID = "other.notes-v1" },
		"is a link": func(to string, _ *order) {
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
	if _, err := run(t.Context(), req); !errors.Is(err, ErrInTheWay) {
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

func TestLinksAmongTheRecordsLeadNowhereElse(t *testing.T) {
	for _, link := range []string{guard.RecordsFolder, guard.LocalFolder, guard.StagingFolder, guard.LocalFolder + "/.lock"} {
		dir := files{"outside/notes/old/kept": ""}.Write(t, t.TempDir())
		files{"skills/" + link: "-> " + filepath.Join(dir, "outside")}.Write(t, dir)
		wantRefusal(t, dir, request(t, filepath.Join(dir, "skills"), first), "could lead out of the folder")
	}
	outside := files{"old/kept": "", "file": "kept"}.Write(t, t.TempDir())
	before := testkit.ReadTree(t, outside)
	to := files{
		guard.StagingFolder + "/notes": "-> " + outside, guard.LocalFolder + "/notes": "-> " + filepath.Join(outside, "file"),
		guard.RecordsFolder + "/notes": "-> " + filepath.Join(outside, "new"),
	}.Write(t, t.TempDir())
	wantOutcome(t, request(t, to, first), Installed, first)
	testkit.WantEqual(t, "outside", testkit.ReadTree(t, outside), before)
}

func TestARecordWithAnUnsafePathIsDamaged(t *testing.T) {
	for _, path := range []string{"../x", "/x", ".git/hooks/x", `a\b`, "SKILL.md"} {
		record, _, err := request(t, "", first).record()
		must(t, err)
		record.Files = append(record.Files, skill.File{Path: path, SHA256: sha256.Sum256(nil)})
		text, err := record.encode()
		must(t, err)
		e := onlyEntry(t, files{".skillnode/notes": string(text)}.Write(t, t.TempDir()))
		if e.Record != nil || !strings.Contains(fmt.Sprint(e.Err), "is damaged") {
			t.Errorf("%s: got %+v", path, e)
		}
	}
}

func TestConvertedLineEndsAreNoEdits(t *testing.T) {
	published := files{"SKILL.md": "a\nb\n", "windows": "a\r\n", "binary": "\x00\n"}
	to := t.TempDir()
	req := request(t, to, published)
	wantOutcome(t, req, Installed, published)
	checkout := files{"SKILL.md": "a\r\nb\r\n", "windows": "a\n", "binary": "\x00\n"}
	checkout.Write(t, filepath.Join(to, "notes"))
	testkit.WantEqual(t, "the condition", onlyEntry(t, to).Condition, Converted)
	req.Fetch = nil
	wantOutcome(t, req, Unchanged, checkout)
	req.Exact = true
	wantOutcome(t, req, Updated, published)
	wantOutcome(t, request(t, to, checkout), Updated, checkout) // the publisher's own change of line ends counts
	files{"notes/binary": "\x00\r\n"}.Write(t, to)
	wantRefusal(t, to, request(t, to, second), "has your edits: binary (changed);")
}

func TestAFolderWhoseRecordWasCheckedOutIsNotEdited(t *testing.T) {
	to := t.TempDir()
	wantOutcome(t, request(t, to, first), Installed, first)
	older, err := os.ReadFile(filepath.Join(to, guard.RecordsFolder, "notes"))
	must(t, err)
	wantOutcome(t, request(t, to, second), Updated, second)
	files{".skillnode/notes": string(older)}.Write(t, to)
	testkit.WantEqual(t, "the condition", onlyEntry(t, to).Condition, Stale)
	files{"notes/mine": ""}.Write(t, to)
	wantRefusal(t, to, request(t, to, first), "has your edits: mine (added);")
	must(t, os.Remove(filepath.Join(to, "notes", "mine")))
	wantOutcome(t, request(t, to, first), Updated, first)
}

func TestAFolderStaysWithItsMember(t *testing.T) {
	req := request(t, t.TempDir(), first)
	req.Member = "docs"
	wantOutcome(t, req, Installed, first)
	req = request(t, req.To, second)
	req.Publisher, req.Member = "B", "ops"
	wantRefusal(t, req.To, req, "another publisher")
	req.Member = "docs"
	wantOutcome(t, req, Updated, second)
}

// A file system that cannot exchange two folders leaves a moment with neither.
func TestAFolderThatWasSetAsideIsPutBack(t *testing.T) {
	req := request(t, t.TempDir(), first)
	wantOutcome(t, req, Installed, first)
	s := Open(req.To).stage("notes")
	second.Write(t, s.built())
	must(t, os.Rename(s.folder(), s.setAside()))
	req.Fetch = nil
	wantOutcome(t, req, Unchanged, first)
}

func TestOfTwoFirstInstallsOneWinsWhole(t *testing.T) {
	to := t.TempDir()
	trees := map[string]files{"A": {"SKILL.md": "A"}, "B": {"SKILL.md": "B"}}
	var fetching, running sync.WaitGroup
	fetching.Add(len(trees))
	refusals := make(chan error, len(trees))
	for publisher, tree := range trees {
		req := request(t, to, tree)
		req.Publisher = publisher
		req.Fetch = func(context.Context, string) ([]byte, error) { // both have found the place free
			fetching.Done()
			fetching.Wait()
			return []byte(publisher), nil
		}
		running.Go(func() {
			if _, err := run(t.Context(), req); err != nil {
				refusals <- err
			}
		})
	}
	running.Wait()
	testkit.WantEqual(t, "refusals", len(refusals), 1)
	e := onlyEntry(t, to)
	testkit.WantEqual(t, "the condition", e.Condition, Intact)
	testkit.WantMention(t, <-refusals, "another publisher, "+e.Record.Publisher)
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
	files{"notes/SKILL.md": "one\n"}.Write(t, req.To)
	req.Access, req.Exact = "", true
	wantOutcome(t, req, Updated, marked)
}
