package agentskills

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/skillnode/skillnode/skill"
)

const gitignoreFile = ".gitignore"

var (
	backupName      = regexp.MustCompile(`(?i)(~|^#.*#|\.(bak|orig|rej|save|sw[op]))$`)
	environmentName = regexp.MustCompile(`(?i)\.env(rc)?(\.(local|dev\w*|prod\w*|stag\w*|test))*$`)
	keyName         = regexp.MustCompile(`(?i)(^id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.(key|p12|pfx|jks|keystore|ppk))$`)
	// keyText matches a PEM key with a body, also inside JSON, and the keys of age and of a closed network.
	keyText  = regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[\w-]+: .*)*[A-Za-z0-9+/]{40}|AGE-SECRET-KEY-1\w{58}|^/key/swarm/psk/`)
	keyHints = [][]byte{[]byte("PRIVATE KEY"), []byte("AGE-SECRET"), []byte("/key/swarm/")}
)

const isKey = "it is a private key"

// whyUnshared says why a file of that name is never published, or nothing.
func whyUnshared(name string) string {
	switch {
	case backupName.MatchString(name):
		return "it is an editor's backup"
	case environmentName.MatchString(name):
		return "it is an environment file"
	case keyName.MatchString(name):
		return isKey
	}
	return ""
}

func holdsKey(data []byte) bool {
	return slices.ContainsFunc(keyHints, func(hint []byte) bool { return bytes.Contains(data, hint) }) && keyText.Match(data)
}

// ignoreRules are the rules of git that hold in one folder: those of one file, and then those further out.
// They hold outside a work tree too. Nil ignores nothing.
type ignoreRules struct {
	dir     string // where the patterns start
	text    string
	matcher *gitignore.Matcher
	outer   *ignoreRules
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
			return found.Ignored
		}
	}
	return false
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

// sparing returns the rules without the patterns that ignore a SKILL.md.
// A skill that git ignores whole was still chosen to be followed, and the other patterns still hold in it.
func (r *ignoreRules) sparing(skillFile string) *ignoreRules {
	if r == nil {
		return nil
	}
	spared := *r
	spared.outer = r.outer.sparing(skillFile)
	for found := r.match(skillFile, false); found.Ignored; found = spared.match(skillFile, false) {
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
	case t.has(dir, ".git"): // the top of a work tree also has the user's and the clone's own rules
		rules = &ignoreRules{dir: dir, matcher: gitignore.New(dir)}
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
