package agentskills

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

type files = testkit.Tree

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func named(name string) string { return "---\nname: " + name + "\ndescription: Helps.\n---\n" }

func manifestOf(s *Skill) *skill.Native {
	native, _, err := skill.ParseNative(s.Native)
	if err != nil {
		panic(err)
	}
	return native
}

// summary has each skill's folder name and files, as in "a[SKILL.md run.sh*]".
func summary(c Contents) string {
	var words []string
	for _, s := range c.Skills {
		var paths []string
		for _, f := range manifestOf(s).Files {
			paths = append(paths, f.Path+map[bool]string{true: "*"}[f.Executable])
		}
		words = append(words, fmt.Sprint(manifestOf(s).Name, paths))
	}
	return strings.Join(words, " ")
}

func TestWhatAFolderPublishes(t *testing.T) {
	many := files{"in/a/SKILL.md": named("a")}
	for i := range skill.MaxSkillFiles {
		many[fmt.Sprint("in/a/", i)] = ""
	}
	for name, test := range map[string]struct {
		files         files
		path          string
		only          []string
		want          string
		problem, note string
	}{
		"any depth":  {files: files{"in/x/y/a/SKILL.md": named("a"), "in/x/y/a/s/run": "#!", "in/b/skill.md": named("b"), "in/README.md": ""}, want: "a[SKILL.md s/run*] b[skill.md]"},
		"the folder": {files: files{"in/SKILL.md": named(""), "in/.git/x": "", "in/.env": "", "in/.claude/skills/b/SKILL.md": named("b")}, want: "in[SKILL.md]", note: "no name"},
		"nested":     {files: files{"in/a/SKILL.md": named("a"), "in/a/b/SKILL.md": named("b"), "in/a/c/skill.md": "A page."}, want: "a[SKILL.md b/SKILL.md c/skill.md] b[SKILL.md]"},
		"one file":   {files: files{"in/a/SKILL.md": named("a"), "in/a/b/SKILL.md": named("b")}, path: "a/SKILL.md", want: "a[SKILL.md b/SKILL.md]"},
		"only":       {files: files{"in/a/SKILL.md": named("a"), "in/b/SKILL.md": ""}, only: []string{"a", "c"}, want: "a[SKILL.md]", problem: `names ["c"]`},
		"a repository": {files: files{
			"in/.agents/skills/a/SKILL.md": named("a"), "in/.claude/skills/a": "-> ../../.agents/skills/a", "in/.cursor/skills/a/SKILL.md": named("a"),
			"in/.claude/plugins/b/SKILL.md": named("b"), "in/node_modules/c/SKILL.md": named("c"), "in/.git/d/SKILL.md": named("d"), "in/skills/.old/e/SKILL.md": named("e"),
		}, want: "a[SKILL.md]", note: ".old: it is hidden"},
		"linked folders": {files: files{"in/a": "-> ../out/a", "in/all": "-> ../out", "in/loop": "-> .", "out/a/SKILL.md": named("a"), "out/b/SKILL.md": named("b")}, want: "a[SKILL.md]", note: "all: it is a link"},
		"links in a skill": {files: files{
			"in/a/SKILL.md": named("a"), "in/a/d/f": "f", "in/a/same": "-> d/f", "in/a/e": "-> d", "in/a/d/up": "-> ..", "in/a/self": "-> self", "in/a/gone": "-> nothing",
			"in/a/.env": "secret", "in/a/env": "-> .env", "in/a/key": "-> ../a2/key", "in/a2/key": "secret", "in/a/b": "-> ../../out/b", "out/b/SKILL.md": named("b"),
		}, want: "a[SKILL.md d/f e/f same]", note: "key: it is left out, since it is a link that leads out"},
		"a linked SKILL.md": {files: files{"in/a/SKILL.md": "-> ../../out.md", "out.md": named("a")}, problem: "link the whole folder"},
		"a ConfigMap":       {files: files{"in/..2027/SKILL.md": named("a"), "in/..data": "-> ..2027", "in/SKILL.md": "-> ..data/SKILL.md"}, want: "a[SKILL.md]", note: "installed as a"},
		"one name twice":    {files: files{"in/a copy/SKILL.md": named("a"), "in/a copy/x": "", "in/z/a/SKILL.md": named("a")}, want: "a[SKILL.md]", problem: "has the same id, skills.a-v1", note: "installed as a"},
		"odd names":         {files: files{"in/a/SKILL.md": named("../../Up"), "in/b/SKILL.md": named("B_b")}, want: "B_b[SKILL.md] up[SKILL.md]", note: "some clients refuse"},
		"installed": {files: files{"in/a/SKILL.md": named("a"), "in/a/n/SKILL.md": named("n"), "in/.skillnode/a": "", "in/b/SKILL.md": named("b"), "in/b/c/f": "", "in/b/.skillnode/c": ""},
			want: "b[SKILL.md]", note: "skillnode install wrote it"},
		"a data folder":   {files: files{"in/SKILL.md": named("in"), "in/data/identity.key": "", "in/data/node.db": ""}, problem: "holds its keys"},
		"a spelling":      {files: files{"in/a/Skill.MD": named("a")}, problem: "rename it to SKILL.md"},
		"a reserved name": {files: files{"in/a/SKILL.md": named("a"), "in/a/GIT~1": ""}, problem: "reserved on Windows; rename it"},
		"too many files":  {files: many, problem: "over 512 files"},
		"too many bytes":  {files: files{"in/a/SKILL.md": named("a"), "in/a/big": strings.Repeat("a", skill.MaxSkillBytes)}, problem: "over 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			c := Read(Folder{Path: filepath.Join(test.files.Write(t, t.TempDir()), "in", test.path), Only: test.only})
			must(t, c.Err)
			if got := summary(c); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
			wantRemark(t, c.Problems, test.problem)
			wantRemark(t, c.Notes, test.note)
			for _, s := range c.Skills {
				for _, f := range manifestOf(s).Files {
					if data, err := fs.ReadFile(s.Files, f.Path); err != nil || !f.Matches(data) {
						t.Errorf("%s holds %q, %v", f.Path, data, err)
					}
				}
			}
		})
	}
}

// wantRemark wants none if words is empty.
func wantRemark(t *testing.T, remarks []Remark, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(remarks), words) || words == "" && len(remarks) > 0 {
		t.Errorf("got %v, want %q", remarks, words)
	}
}

func TestIDs(t *testing.T) {
	for _, test := range []struct{ name, prefix, publicURL, want string }{
		{"Release_Notes", "", "", "skills.release-notes-v1"},
		{"notes\nversion: v2.1", "", "http://10.0.0.7:7470", "skills.notes-v2"},
		{"notes", "", "https://example.com/node1", "com.example.notes-v1"},
		{"notes", "org.example.", "https://example.com", "org.example.notes-v1"},
	} {
		dir := files{"SKILL.md": named(test.name)}.Write(t, t.TempDir())
		c := Read(Folder{Path: dir, PublicURL: test.publicURL, Options: upstream.Options{Prefix: test.prefix}})
		if len(c.Skills) != 1 || c.Skills[0].ID != test.want || c.Skills[0].CapabilityType != skill.Knowledge || c.Skills[0].HostOnly {
			t.Errorf("%+v: got %s, %v", test, summary(c), c.Problems)
		}
	}
	if c := Read(Folder{Path: files{"a/SKILL.md": named("潮"), "b/SKILL.md": named("風")}.Write(t, t.TempDir())}); len(c.Skills) != 2 {
		t.Errorf("two names without a Latin letter gave %s", summary(c))
	}
}

func TestOnlyChangedFilesAreRead(t *testing.T) {
	dir := t.TempDir()
	page := filepath.Join(dir, "page")
	write := func(text string) { // leaves the stamp as it was
		files{"SKILL.md": named("a"), "page": text}.Write(t, dir)
		must(t, os.Chtimes(page, longAgo, longAgo))
	}
	write("one")
	first := newScan(Folder{Path: dir}, nil, nil)
	write("two")
	for _, touched := range []bool{false, true} {
		next := newScan(first.Folder, first, func(string) bool { return touched })
		if reread := next.contents().Skills[0] != first.contents().Skills[0]; reread != touched {
			t.Errorf("touched is %v, and read again is %v", touched, reread)
		}
	}
}
