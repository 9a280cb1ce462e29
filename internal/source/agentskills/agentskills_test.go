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

func pem(newline string) string {
	return "-----BEGIN OPENSSH PRIVATE KEY-----" + newline + strings.Repeat("QUJD", 16) + newline + "-----END OPENSSH PRIVATE KEY-----"
}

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
		"a linked SKILL.md": {files: files{"in/a/SKILL.md": "-> ../../out.md", "out.md": named("diary")}, problem: "link the whole folder"},
		"a ConfigMap":       {files: files{"in/..2027/SKILL.md": named("a"), "in/..data": "-> ..2027", "in/SKILL.md": "-> ..data/SKILL.md"}, want: "a[SKILL.md]", note: "installed as a"},
		"one name twice":    {files: files{"in/a copy/SKILL.md": named("a"), "in/a copy/x": "", "in/z/a/SKILL.md": named("a")}, want: "a[SKILL.md]", problem: "has the same id, skills.a-v1", note: "installed as a"},
		"odd names":         {files: files{"in/a/SKILL.md": named("../../Up"), "in/b/SKILL.md": named("B_b")}, want: "B_b[SKILL.md] up[SKILL.md]", note: "some clients refuse"},
		"installed": {files: files{"in/a/SKILL.md": named("a"), "in/a/n/SKILL.md": named("n"), "in/.skillnode/a": "", "in/b/SKILL.md": named("b"), "in/b/c/f": "", "in/b/.skillnode/c": ""},
			want: "b[SKILL.md]", note: "skillnode install wrote it"},
		"a linked SKILL.md that has the name": {files: files{"in/a/SKILL.md": "-> ../../out.md", "out.md": named("a"),
			"in/a/f": "-> ../../f", "f": ""},
			want: "a[SKILL.md]", note: "f: it is left out"},
		"a folder of links": {files: files{
			"in/a/SKILL.md": "-> ../../out/SKILL.md", "in/a/s": "-> ../../out/s", "in/a/d/f": "-> ../../../out/d/f", "in/a/own": "",
			"in/a/other": "-> ../../out/unlinked", "in/a/n/SKILL.md": named("n"),
			"out/SKILL.md": named("a"), "out/s/run": "#!", "out/d/f": "f", "out/unlinked": "secret",
		}, want: "a[SKILL.md d/f own s/run*] n[SKILL.md]", note: "other: it is left out, since it is a link that leads out"},
		"a link to an installed one": {files: files{"in/a/SKILL.md": "-> ../../out/a/SKILL.md", "out/a/SKILL.md": named("a"),
			"out/.skillnode/a": ""},
			note: "skillnode install wrote it"},
		"a link to nothing": {files: files{"in/a/SKILL.md": "-> ../../out/SKILL.md"}, problem: "not a file of its own folder"},
		"being installed":   {files: files{"in/a/SKILL.md": named("a"), "in/.skillnode/.local/.staging/a/record": ""}, note: "install wrote it"},
		"other clients": {files: files{
			"in/.kiro/skills/a/SKILL.md": named("a"), "in/.kiro/steering/b/SKILL.md": named("b"), "in/.novel/skills/c/SKILL.md": named("c"),
		}, want: "a[SKILL.md]", note: ".novel: it is hidden, so it is not searched"},
		"deeper in a client's folder": {files: files{"in/.gemini/antigravity/skills/a/SKILL.md": named("a")}, note: "antigravity: it is hidden"},
		"beside a client's skills":    {files: files{"in/.roo/skills-code/a/SKILL.md": named("a")}, note: "skills-code: it is hidden"},
		"a client's copies":           {files: files{"in/.claude/plugins/p/skills/a/SKILL.md": named("a"), "in/.claude/agents/a.md": ""}},
		"a hidden template": {files: files{"in/a/SKILL.md": named("a"), "in/a/templates/.editorconfig": ""},
			want: "a[SKILL.md]", note: ".editorconfig: it is left out, since it is hidden"},
		"what tools hide": {files: files{"in/a/SKILL.md": named("a"), "in/a/d/.gitkeep": "", "in/a/.DS_Store": "",
			"in/a/.SKILL.md.swp": "", "in/.cache/f": ""},
			want: "a[SKILL.md]"},
		"a description that is cut": {files: files{"in/a/SKILL.md": "---\nname: a\ndescription: Post to #kitchen\n---\n"},
			want: "a[SKILL.md]", note: `YAML cuts "#kitchen"`},
		"copies of the skills client": {files: files{
			"in/skills-lock.json":          `{"skills": {"a": {}, "My B": {}, "c": {"sourceType": "local", "source": "."}}}`,
			"in/.agents/skills/a/SKILL.md": named("a"), "in/.agents/skills/a/n/SKILL.md": named("n"), "in/skills/a": "-> ../.agents/skills/a",
			"in/.claude/skills/my-b/SKILL.md": named("b"), "in/.claude/skills/d/SKILL.md": named("d"),
			"in/.claude/skills/c/SKILL.md": named("c") + "Older.", "in/skills/c/SKILL.md": named("c"),
		}, want: "c[SKILL.md] d[SKILL.md]", note: "a copy that `npx skills add` wrote"},
		"a user's copies": {files: files{"in/.agents/.skill-lock.json": `{"skills": {"a": {}}}`,
			"in/.config/opencode/skills/a/SKILL.md": named("a")},
			path: ".config/opencode/skills", note: ".skill-lock.json"},
		"what the client copied from": {files: files{
			"in/skills-lock.json":          `{"skills": {"a": {"sourceType": "local", "source": "./.claude/skills"}}}`,
			"in/.claude/skills/a/SKILL.md": named("a"), "in/.claude/skills/a/new": "", "in/.agents/skills/a/SKILL.md": named("a"),
		}, want: "a[SKILL.md new]", note: "npx skills add"},
		"ignored by git": {files: files{
			".git/info/exclude": "notes\n", ".gitignore": "*.log\n!kept.log\n", "in/a/.gitignore": "\ufeffconfig.json\r\n/build/\r\n",
			"in/a/SKILL.md":    named("a"),
			"in/a/config.json": "", "in/a/s/config.json": "", "in/a/build/SKILL.md": named("b"), "in/a/s/build/f": "", "in/a/x.log": "",
			"in/a/kept.log": "", "in/a/notes": "", "in/a/link": "-> config.json",
		}, want: "a[SKILL.md kept.log s/build/f]", note: "config.json: it is left out, since git ignores it"},
		"ignored whole": {files: files{".git/HEAD": "", ".gitignore": "in/\n*.md\nconfig.json\n", "in/a/SKILL.md": named("a"),
			"in/a/f": "", "in/a/config.json": ""},
			want: "a[SKILL.md f]", note: "git ignores it"},
		"an allow list": {files: files{"in/a/.gitignore": "*\n!SKILL.md\n", "in/a/SKILL.md": named("a"), "in/a/f": ""},
			want: "a[SKILL.md]", note: "git ignores it"},
		"its own rules ignore all": {files: files{"in/a/.gitignore": "*\n", "in/a/SKILL.md": named("a"), "in/a/f": ""},
			want: "a[SKILL.md]", note: "git ignores it"},
		"backups": {files: files{"in/a/SKILL.md": named("a"), "in/a/SKILL.md~": "", "in/a/#f#": "", "in/a/f.bak": "",
			"in/a/f.orig": ""}, want: "a[SKILL.md]", note: "an editor's backup"},
		"environment files": {files: files{"in/a/SKILL.md": named("a"), "in/a/prod.env": "", "in/a/app.env.ci": "",
			"in/a/env.local": "", "in/a/vite.env.js": ""},
			want: "a[SKILL.md vite.env.js]", note: "prod.env: it is left out, since it is an environment file"},
		"private keys": {files: files{
			"in/a/SKILL.md": named("a"), "in/a/id_ed25519": "", "in/a/id_ed25519.pub": "", "in/a/deploy": pem("\n"), "in/a/account.json": pem(`\n`),
			"in/a/guide.md": "It starts with -----BEGIN PRIVATE KEY-----.",
		}, want: "a[SKILL.md guide.md id_ed25519.pub]", note: "deploy: it is left out, since it is a private key"},
		"a key in SKILL.md": {files: files{"in/a/SKILL.md": named("a") + pem("\n")}, problem: "holds a private key"},
		"a copy of a private one": {files: files{"in/copy/SKILL.md": named("a"), "in/copy/.skillnode-private": "",
			"in/b/SKILL.md": named("b"), "in/b/c/f": "", "in/b/c/.skillnode-private": ""},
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

func TestSkillsOfPluginsHaveTheirOwnIDs(t *testing.T) {
	dir := files{
		"mail/.claude-plugin/plugin.json": `{"name": "post"}`, "mail/skills/configure/SKILL.md": named("configure"),
		"plugins/chat/skills/configure/SKILL.md": named("configure") + "Chat.", "skills/configure/SKILL.md": named("configure") + "Neither.",
	}.Write(t, t.TempDir())
	for path, want := range map[string]string{
		".": "skills.chat.configure-v1 skills.configure-v1 skills.post.configure-v1", "mail/skills/configure": "skills.post.configure-v1",
	} {
		var ids []string
		for _, s := range Read(Folder{Path: filepath.Join(dir, path)}).Skills {
			ids = append(ids, s.ID)
		}
		testkit.WantEqual(t, path, strings.Join(ids, " "), want)
	}
}

func TestAUsersLockFileMayBeInTheStateFolder(t *testing.T) {
	home := files{".claude/skills/a/SKILL.md": named("a"), "state/skills/.skill-lock.json": `{"skills": {"a": {}}}`}.Write(t, t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_STATE_HOME", filepath.Join(home, "state"))
	testkit.WantEqual(t, "the skills", summary(Read(Folder{Path: home})), "")
}

// Package access goes by Dir, so a private entry for the original's folder covers the link too.
func TestALinkedSkillIsPlacedWithItsOriginal(t *testing.T) {
	dir := files{"in/a/SKILL.md": "-> ../../hr/a/SKILL.md", "hr/a/SKILL.md": named("a")}.Write(t, t.TempDir())
	if got := Read(Folder{Path: filepath.Join(dir, "in")}).Skills[0].Dir; !Within(got, resolve(filepath.Join(dir, "hr", "a"))) {
		t.Errorf("it is at %s", got)
	}
}

func TestWhatOnlyGitKnows(t *testing.T) {
	clone, linked := t.TempDir(), filepath.Join(t.TempDir(), "linked")
	files{".gitignore": "dist/", "a/SKILL.md": named("a"), "a/dist/run.js": ""}.Write(t, clone)
	testkit.Git(t, clone, "init")
	testkit.Git(t, clone, "add", "--force", ".")
	testkit.Git(t, clone, "commit", "--message", "Start")
	testkit.Git(t, clone, "worktree", "add", linked)
	files{".git/info/exclude": "config.json"}.Write(t, clone)
	for _, dir := range []string{clone, linked} {
		files{"a/config.json": "", "a/dist/built.js": ""}.Write(t, dir)
		testkit.WantEqual(t, dir, summary(Read(Folder{Path: dir})), "a[SKILL.md dist/run.js]")
	}
}

func TestInternalMeansPrivate(t *testing.T) {
	for front, want := range map[string]skill.Access{
		"metadata:\n  internal: true": skill.Private, `metadata: {internal: "yes"}`: skill.Private, "internal: True": skill.Private,
		"metadata:\n  internal: true\n  internal: false": skill.Private, "metadata:\n  internal: false": skill.Public,
		"metadata:\n\u00a0\u00a0internal: true": skill.Private, "metadata:\n  internal:\u00a0true": skill.Private,
	} {
		dir := files{"a/SKILL.md": named("a"), "b/a/SKILL.md": named("a\n" + front)}.Write(t, t.TempDir())
		c := Read(Folder{Path: dir, Options: upstream.Options{Access: skill.Public}})
		testkit.WantEqual(t, front, []any{len(c.Skills), c.Skills[0].Access}, []any{1, want})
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
	for touched, want := range map[string]bool{dir: false, page: true} {
		next := newScan(first.Folder, first, map[string]bool{resolve(touched): true})
		if reread := next.contents().Skills[0] != first.contents().Skills[0]; reread != want {
			t.Errorf("%s is touched, and read again is %v", touched, reread)
		}
	}
}
