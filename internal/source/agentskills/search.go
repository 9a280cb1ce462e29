package agentskills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/skill"
)

// maxFolders stops a search that was started far too high, as at a home folder.
const maxFolders = 50_000

var errTooManyFolders = fmt.Errorf("it has over %d folders; name the one that holds the skills", maxFolders)

// kubernetesData is the link to where the files of a mounted volume really are.
const kubernetesData = "..data"

// isPassedOver is true of hidden names, of what tools generate, and of the folder that only root can read on a volume.
func isPassedOver(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__" || name == "lost+found"
}

// A tree is the folders that a search has read, by path with links resolved.
type tree struct {
	root    string
	dirs    map[string]fs.FileInfo
	entries map[string][]fs.DirEntry
	count   int // of all entries
	rules   map[string]*ignoreRules
	locks   map[string]clientLock
	outside map[string]bool // the paths beyond those folders that were looked for, and whether each is there

	places            places
	unreadable, notes []Remark
}

func newTree(root string) tree {
	return tree{
		root: root, dirs: map[string]fs.FileInfo{}, entries: map[string][]fs.DirEntry{},
		rules: map[string]*ignoreRules{}, locks: map[string]clientLock{}, outside: map[string]bool{},
	}
}

// A place is a folder with a SKILL.md.
type place struct {
	file   string // the SKILL.md, by the way that led to it
	dir    string // with links resolved
	nested bool
	// linksTo is where the SKILL.md really is, if it is a link that leads out of dir, as Stow and Nix make it.
	linksTo string
}

func newPlace(at, dir string, entry fs.DirEntry, nested bool) place {
	p := place{file: filepath.Join(at, entry.Name()), dir: dir, nested: nested}
	if entry.Type()&fs.ModeSymlink != 0 {
		if target := resolve(filepath.Join(dir, entry.Name())); !Within(target, dir) {
			p.linksTo = target
		}
	}
	return p
}

type places []place

// hold reports whether a path, with links resolved, is in one of them.
func (all places) hold(path string) bool {
	return slices.ContainsFunc(all, func(p place) bool { return Within(path, p.dir) })
}

func (t *tree) read(dir string) ([]fs.DirEntry, error) {
	if entries, ok := t.entries[dir]; ok {
		return entries, nil
	}
	if len(t.dirs) >= maxFolders {
		return nil, errTooManyFolders
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	t.dirs[dir], t.entries[dir], t.count = info, entries, t.count+len(entries)
	return entries, nil
}

// search finds the places in a folder, which at leads to.
func (t *tree) search(at, dir string, inSkill bool) error {
	if _, seen := t.dirs[dir]; seen {
		return nil
	}
	entries, err := t.read(dir)
	if err != nil {
		return err
	}
	if has(entries, kubernetesData) {
		if data := resolve(filepath.Join(dir, kubernetesData)); filepath.Dir(data) == dir {
			return t.search(at, data, inSkill)
		}
	}
	if entry := skillFileIn(entries); entry != nil {
		t.places = append(t.places, newPlace(at, dir, entry, inSkill))
		inSkill = true
	}
	for _, entry := range entries {
		subAt := filepath.Join(at, entry.Name())
		sub := t.subfolder(subAt, dir, entry, inSkill)
		if sub == "" {
			continue
		}
		err := t.search(subAt, sub, inSkill)
		if errors.Is(err, errTooManyFolders) {
			return err
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // one that has vanished since it was named is simply gone
			t.unreadable = append(t.unreadable, Remark{subAt, fmt.Sprintf("it cannot be searched: %v", err)})
		}
	}
	return nil
}

const hiddenNote = "it is hidden, so it is not searched; to publish it, follow it by its own path"

// subfolder returns where an entry of dir is, if it is a folder to search.
func (t *tree) subfolder(at, dir string, entry fs.DirEntry, inSkill bool) string {
	name, parent := entry.Name(), filepath.Base(dir)
	onDisk := filepath.Join(dir, name)
	switch {
	case slices.Contains(clientFolders, parent) && name != "skills": // the rest is the client's own
		if entry.IsDir() && !slices.Contains(clientCopies, name) && holdsSkills(onDisk) {
			t.notes = append(t.notes, Remark{at, hiddenNote})
		}
	case name == guard.RecordsFolder, name == pluginFolder:
		_, _ = t.read(onDisk) // only so that it is watched
	case isPassedOver(name) && (inSkill || !slices.Contains(clientFolders, name)):
		if entry.IsDir() && !inSkill && name[0] == '.' && name != ".git" && (parent == "skills" || holdsSkills(onDisk)) {
			t.notes = append(t.notes, Remark{at, hiddenNote})
		}
	case entry.IsDir() && inSkill && t.rulesIn(dir).ignores(onDisk, true) && !t.rulesIn(dir).ignores(dir, true):
	case entry.IsDir():
		return onDisk
	case entry.Type()&fs.ModeSymlink != 0 && !inSkill:
		return t.linkedSkill(at, onDisk)
	}
	return ""
}

// holdsSkills reports whether a folder looks like a skill's, a folder of skills, or that of a client which is not in clientFolders.
func holdsSkills(dir string) bool {
	for _, pattern := range []string{"SKILL.md", "*/SKILL.md", "skills/*/SKILL.md", "*/skills/*/SKILL.md"} {
		if found, _ := fs.Glob(os.DirFS(dir), pattern); len(found) > 0 { // the patterns are valid
			return true
		}
	}
	return false
}

// linkedSkill returns where a link leads, if that is a skill's own folder. Any other link could publish a whole tree by accident.
func (t *tree) linkedSkill(at, link string) string {
	target := resolve(link)
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		return ""
	}
	if entries, _ := os.ReadDir(target); skillFileIn(entries) != nil {
		return target
	}
	if !Within(target, t.root) {
		t.notes = append(t.notes, Remark{at, "it is a link to a folder without a SKILL.md, so it is not searched; to publish it, follow it by its own path"})
	}
	return ""
}

func has(entries []fs.DirEntry, name string) bool {
	_, found := slices.BinarySearchFunc(entries, name, func(entry fs.DirEntry, name string) int { return strings.Compare(entry.Name(), name) })
	return found
}

// skillFileIn takes SKILL.md before any other spelling, since entries are sorted.
func skillFileIn(entries []fs.DirEntry) fs.DirEntry {
	for _, entry := range entries {
		if !entry.IsDir() && IsSkillFile(entry.Name()) {
			return entry
		}
	}
	return nil
}

// pluginFolder holds a plugin's manifest.
const pluginFolder = ".claude-plugin"

// pluginOf names the plugin whose "skills" folder a skill is in, if any. One under "plugins" needs no manifest.
func (t *tree) pluginOf(dir string) string {
	for ; filepath.Base(dir) != "skills"; dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	root := filepath.Dir(dir)
	var manifest struct {
		Name string `json:"name"`
	}
	switch {
	case t.has(root, pluginFolder) && t.has(filepath.Join(root, pluginFolder), "plugin.json"):
		text, _ := skill.ReadFile(filepath.Join(root, pluginFolder, "plugin.json"))
		text, _ = skill.Text(text)
		_ = json.Unmarshal(text, &manifest) // without a name, it has its folder's
	case filepath.Base(filepath.Dir(root)) != "plugins":
		return ""
	}
	return cmp.Or(manifest.Name, filepath.Base(root))
}

// checkOriginal fails for a skill that is an installed copy of another.
func (t *tree) checkOriginal(dir string) error {
	if file := t.installGuard(dir); file != "" {
		return fmt.Errorf("%w skillnode install wrote it and it may be private; to publish it as your own, delete %s", errCopy, file)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if lock := t.copiedBy(dir); lock != "" {
			return fmt.Errorf("%w it is a copy that `npx skills add` wrote; to publish it as your own, take it out of %s", errCopy, lock)
		}
	}
	return nil
}

// installGuard returns the file which shows that skillnode install wrote a folder, or one around it.
func (t *tree) installGuard(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if file := t.ownGuard(dir); file != "" {
			return file
		}
	}
	return ""
}

func (t *tree) ownGuard(dir string) string {
	switch {
	case t.has(dir, guard.PrivateMark):
		return filepath.Join(dir, guard.PrivateMark)
	case t.has(filepath.Dir(dir), guard.RecordsFolder):
		return guard.FindRecord(dir)
	}
	return ""
}
