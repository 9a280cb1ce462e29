package agentskills

import (
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"

	"github.com/skillnode/skillnode/internal/base/git"
	"github.com/skillnode/skillnode/skill"
)

const gitignoreFile = ".gitignore"

// ignoreRules are the rules of git that hold in one folder: those of one file, and then those further out.
// They hold outside a work tree too. Nil ignores nothing.
type ignoreRules struct {
	dir     string // where the patterns start
	text    string
	matcher *gitignore.Matcher
	outer   *ignoreRules
	// tracked, at the top of a work tree, gives the files that git has though a pattern matches them, and the folders of those.
	tracked func() map[string]bool
}

func newIgnoreRules(dir, text string, outer *ignoreRules) *ignoreRules {
	rules := &ignoreRules{dir: dir, text: text, matcher: gitignore.New(""), outer: outer}
	rules.matcher.AddPatterns([]byte(text), "")
	return rules
}

// ignores takes a path with links resolved.
func (r *ignoreRules) ignores(path string, isDir bool) bool {
	for ; r != nil; r = r.outer {
		if found := r.match(path, isDir); found.Matched {
			return found.Ignored && !r.tracks(path)
		}
	}
	return false
}

func (r *ignoreRules) tracks(path string) bool {
	return r != nil && (r.tracked != nil && r.tracked()[path] || r.outer.tracks(path))
}

func (r *ignoreRules) match(path string, isDir bool) gitignore.MatchResult {
	if !Within(path, r.dir) || path == r.dir {
		return gitignore.MatchResult{}
	}
	relative := strings.TrimPrefix(filepath.ToSlash(path[len(r.dir):]), "/")
	if isDir {
		relative += "/"
	}
	return r.matcher.MatchDetail(relative)
}

// sparing returns the rules without the patterns from above a skill that ignore its SKILL.md.
// A skill that git ignores whole was still chosen to be followed, and the other patterns still hold in it.
func (r *ignoreRules) sparing(skillFile string) *ignoreRules {
	if r == nil {
		return nil
	}
	spared := *r
	spared.outer = r.outer.sparing(skillFile)
	for found := r.match(skillFile, false); found.Ignored && r.dir != filepath.Dir(skillFile); found = spared.match(skillFile, false) {
		if r.text == "" { // the library read the patterns
			return spared.outer
		}
		lines := strings.Split(spared.text, "\n")
		lines[found.Line-1] = ""
		spared = *newIgnoreRules(r.dir, strings.Join(lines, "\n"), spared.outer)
	}
	return &spared
}

// rulesIn returns the rules that hold in a folder.
func (t *tree) rulesIn(dir string) *ignoreRules {
	rules, known := t.rules[dir]
	if known {
		return rules
	}
	switch parent := filepath.Dir(dir); {
	case t.has(dir, ".git"):
		rules = t.workTreeRules(dir)
	case parent != dir:
		rules = t.rulesIn(parent)
	}
	if t.has(dir, gitignoreFile) {
		text, _ := skill.ReadFile(filepath.Join(dir, gitignoreFile)) // as git does, it passes over one that it cannot read
		text, _ = skill.Text(text)
		rules = newIgnoreRules(dir, string(text), rules)
	}
	t.rules[dir] = rules
	return rules
}

// workTreeRules returns the user's own rules and the clone's.
func (t *tree) workTreeRules(top string) *ignoreRules {
	rules := &ignoreRules{dir: top, matcher: gitignore.New(top)}
	rules.tracked = sync.OnceValue(func() map[string]bool {
		t.has(filepath.Join(top, ".git"), "index") // so that it is watched
		tracked := map[string]bool{}
		listed, _ := git.Output(top, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard") // without git, the patterns decide
		for name := range strings.SplitSeq(listed, "\x00") {
			for path := filepath.Join(top, name); path != top; path = filepath.Dir(path) {
				tracked[path] = true
			}
		}
		return tracked
	})
	if info, err := os.Stat(filepath.Join(top, ".git")); err == nil && !info.IsDir() { // a linked work tree, or a submodule
		exclude, _ := git.Output(top, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude")
		rules.matcher.AddFromFile(strings.TrimSpace(exclude), "")
	}
	return rules
}

// has reports whether a folder has an entry. Outside the folders that were searched, it notes the path for watching.
func (t *tree) has(dir, name string) bool {
	if entries, read := t.entries[dir]; read {
		return has(entries, name)
	}
	path := filepath.Join(dir, name)
	exists, known := t.outside[path]
	if !known {
		_, err := os.Lstat(path)
		exists = err == nil
		t.outside[path] = exists
	}
	return exists
}
