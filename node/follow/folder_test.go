package follow

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func skillMD(name string) string { return "---\nname: " + name + "\ndescription: Helps.\n---\n" }

func TestANarrowerEntryKeepsItsSkillsFromAWiderOne(t *testing.T) {
	for name, test := range map[string]struct{ entry, want, problem string }{
		"a subfolder":     {`"from": "all/team"`, "open:public outer:private secret:private", ""},
		"a name":          {`"from": "all", "only": ["secret"]`, "open:public secret:private", ""},
		"a misspelt name": {`"from": "all", "only": ["secrte"]`, "", `names ["secrte"]`},
		"a faulty entry":  {`"from": "all/team", "type": "${UNSET}"`, "open:public", "UNSET"},
		"nested":          {`"from": "all/team/outer/inner"`, "open:public secret:private", ""},
		"one file":        {`"from": "all/team/outer/inner/SKILL.md"`, "open:public secret:private", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testkit.Tree{"all/open/SKILL.md": skillMD("open")}.Write(t, t.TempDir())
			r := record(t, never, filepath.Join(dir, "all"), save(t, dir, "sources.json", `{"sources": [{%s, "access": "private", "prefix": "com.example"}]}`, test.entry))
			testkit.Tree{"all/team/outer/inner/SKILL.md": skillMD("secret")}.Write(t, dir)
			testkit.Tree{"all/team/outer/SKILL.md": skillMD("outer")}.Write(t, dir)
			if !strings.Contains(test.want, "outer") {
				r.awaitProblem("skills.outer-v1 it is held back")
			}
			r.await(test.want)
			r.awaitProblem(test.problem)
			r.wantNever("secret:public")
			r.wantNever("outer:public")
		})
	}
}

func TestEditingAFoldersEntryWithdrawsNothing(t *testing.T) {
	t.Parallel()
	dir := testkit.Tree{"all/a/SKILL.md": skillMD("a"), "all/b/SKILL.md": skillMD("b")}.Write(t, t.TempDir())
	r := record(t, never, save(t, dir, "sources.json", `{"sources": [{"from": "all", "only": ["a"]}]}`))
	save(t, dir, "sources.json", `{"sources": [{"from": "all", "access": "restricted"}]}`)
	r.await("a:restricted b:restricted")
	r.wantHistory("a:public", "a:restricted b:restricted")
}

func TestAPrivateFolderThatIsRenamedStaysUnpublished(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := testkit.Tree{"all/open/SKILL.md": skillMD("open"), "all/hr/pay/SKILL.md": skillMD("pay")}.Write(t, t.TempDir())
	sources := save(t, dir, "sources.json", `{"sources": [{"from": "all"}, {"from": "all/hr", "access": "private", "prefix": "hr"}]}`)
	running := record(t, never, sources)
	running.await("open:public pay:private")
	must(t, os.Rename(filepath.Join(dir, "all/hr"), filepath.Join(dir, "all/people")))
	for _, r := range []*recording{running, record(t, never, sources)} {
		r.await("")
		r.awaitProblem("finds nothing there")
		r.wantNever("pay:public")
	}
	must(t, os.Rename(filepath.Join(dir, "all/people"), filepath.Join(dir, "all/hr")))
	running.await("open:public pay:private")
}
