package agentskills

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/skill"
)

// clientFolders are the hidden folders whose "skills" a repository keeps its skills in.
var clientFolders = []string{
	".agent", ".agents", ".augment", ".claude", ".cline", ".codex", ".continue", ".copilot", ".crush", ".cursor", ".factory", ".gemini",
	".github", ".goose", ".junie", ".kilocode", ".kiro", ".opencode", ".openhands", ".qwen", ".roo", ".trae", ".windsurf",
}

// clientCopies are the folders, in one of those, where a client keeps copies of what is published elsewhere.
var clientCopies = []string{"extensions", "plugins", "worktrees"}

// The lock files of the skills client, as in `npx skills add`: a project's, and a user's.
const (
	projectLock = "skills-lock.json"
	userLock    = ".skill-lock.json"
)

// maxClientDepth is how far above its "skills" a client's hidden folder can be, as in .config/kimchi/harness/skills.
const maxClientDepth = 3

var notInFolderName = regexp.MustCompile(`[^a-z0-9._]+`)

// A clientLock has the skills that the client installed, by the name of their folder.
type clientLock map[string]lockEntry

type lockEntry struct {
	Source     string `json:"source"`
	SourceType string `json:"sourceType"`
}

// copiedBy returns the lock file which shows that the skills client wrote a folder, or nothing.
// Only one in a client's hidden folder counts, since an author may install a skill beside its original.
func (t *tree) copiedBy(dir string) string {
	hidden := clientFolderOf(dir)
	if hidden == "" {
		return ""
	}
	base := filepath.Dir(hidden)
	locks := []string{filepath.Join(base, projectLock), filepath.Join(base, ".agents", userLock)}
	if home, _ := os.UserHomeDir(); os.Getenv("XDG_STATE_HOME") != "" && base == resolve(home) {
		locks = append(locks, filepath.Join(os.Getenv("XDG_STATE_HOME"), "skills", userLock))
	}
	for _, path := range locks {
		if entry, listed := t.lockAt(path)[filepath.Base(dir)]; listed && !entry.isFrom(base, hidden, dir) {
			return path
		}
	}
	return ""
}

// isFrom reports whether the client copied from dir, which is in the client folder hidden, and not to it.
func (e lockEntry) isFrom(base, hidden, dir string) bool {
	source := filepath.FromSlash(e.Source)
	if !filepath.IsAbs(source) {
		source = filepath.Join(base, source)
	}
	return e.SourceType == "local" && Within(resolve(source), hidden) && Within(dir, resolve(source))
}

// clientFolderOf returns ".claude" for ".claude/skills/NAME", with its path, and nothing for a skill that is elsewhere.
func clientFolderOf(dir string) string {
	above := filepath.Dir(dir)
	if filepath.Base(above) != "skills" {
		return ""
	}
	for range maxClientDepth {
		above = filepath.Dir(above)
		if strings.HasPrefix(filepath.Base(above), ".") {
			return above
		}
	}
	return ""
}

func (t *tree) lockAt(path string) clientLock {
	lock, known := t.locks[path]
	if known {
		return lock
	}
	var file struct {
		Skills clientLock `json:"skills"`
	}
	if t.has(filepath.Dir(path), filepath.Base(path)) {
		text, _ := skill.ReadFile(path)
		text, _ = skill.Text(text)
		_ = json.Unmarshal(text, &file) // the client too takes a damaged one for empty
	}
	lock = clientLock{}
	for name, entry := range file.Skills {
		lock[strings.Trim(notInFolderName.ReplaceAllString(strings.ToLower(name), "-"), ".-")] = entry
	}
	t.locks[path] = lock
	return lock
}
