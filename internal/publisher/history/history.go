// Package history keeps the last versions of a node's own Agent Skills on disk, so that a record of one can be restored.
// It copies each version while that is listed, since the source will have only the next.
package history

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/skillnode/skillnode/skill"
)

const (
	// MaxEarlier versions of each skill are kept, besides the present one.
	MaxEarlier = 10
	// Budget bounds the bytes that only earlier versions need, of all skills together.
	Budget = 256 << 20
)

// A Skill is an Agent Skill as it is listed now.
type Skill struct {
	ID     string
	Access skill.Access
	Files  []skill.File
	// Read returns a file's contents, or nil if the source no longer has them.
	Read func(skill.File) []byte
}

// History is the folder of all versions. Find and Read may be called at any time, and the rest by one goroutine.
type History struct {
	dir    string
	budget int
	now    func() time.Time

	kept      map[string]summary // by id; nil until the folder has been read
	unclaimed map[string]bool    // ids that are kept and not listed: of an earlier run, or suspended
	suspended map[string]bool    // lineages
}

// summary is what stays in memory of a skill's index.
type summary struct {
	earlierBytes int
	oldest       time.Time
}

// New returns the history in dir, which it makes when there is something to keep.
func New(dir string, budget int, now func() time.Time) *History {
	return &History{dir: dir, budget: budget, now: now}
}

// Find returns the file with that hash, if a version that had this access lists it. A nil History has none.
func (h *History) Find(id string, access skill.Access, hash skill.Digest) (skill.File, bool) {
	if h == nil {
		return skill.File{}, false
	}
	folder := h.folderOf(id)
	if _, err := os.Stat(folder.pathOf(hash)); err != nil { // so that a guess costs no more than this
		return skill.File{}, false
	}
	x, err := folder.readIndex()
	if err != nil || x.Access != access {
		return skill.File{}, false
	}
	f, listed := filesOf(x.Versions)[hash]
	return f, listed
}

// Read returns the contents of what Find would, or nil.
func (h *History) Read(id string, access skill.Access, hash skill.Digest) []byte {
	f, found := h.Find(id, access, hash)
	if !found {
		return nil
	}
	data, err := os.ReadFile(h.folderOf(id).pathOf(hash))
	if err != nil || !f.Matches(data) {
		return nil
	}
	return data
}

// Suspend says which lineages are not withdrawn though they are not listed. It replaces what it said before.
func (h *History) Suspend(lineages []string) {
	h.suspended = map[string]bool{}
	for _, lineage := range lineages {
		h.suspended[lineage] = true
	}
}

// Apply takes one change to the list. An id that is both removed and added has changed.
// A new major version inherits the versions of the id that it replaces.
func (h *History) Apply(removed []string, added []Skill) error {
	errs := []error{h.load()}
	gone := map[string]bool{}
	for _, id := range removed {
		gone[id] = true
	}
	for _, s := range added {
		delete(gone, s.ID)
		delete(h.unclaimed, s.ID)
	}
	forebears := byLineage(gone, h.unclaimed)
	for _, s := range added {
		if forebear, found := forebears[skill.Lineage(s.ID)]; found {
			errs = append(errs, h.inherit(s, forebear))
		}
		errs = append(errs, h.add(s))
	}
	for id := range gone {
		errs = append(errs, h.unlist(id))
	}
	return errors.Join(append(errs, h.trim())...)
}

// ForgetUnlisted deletes the skills that were withdrawn while the node was stopped, or while they were suspended.
// It is for when all sources have answered.
func (h *History) ForgetUnlisted() error {
	errs := []error{h.load()}
	for id := range h.unclaimed {
		errs = append(errs, h.unlist(id))
	}
	return errors.Join(errs...)
}

func (h *History) unlist(id string) error {
	if _, isKept := h.kept[id]; isKept && h.suspended[skill.Lineage(id)] {
		h.unclaimed[id] = true
		return nil
	}
	return h.forget(id)
}

// load reads the folder once, and deletes what it cannot read.
func (h *History) load() error {
	if h.kept != nil {
		return nil
	}
	h.kept, h.unclaimed = map[string]summary{}, map[string]bool{}
	entries, err := os.ReadDir(h.dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	errs := []error{err}
	for _, entry := range entries {
		found := folder(filepath.Join(h.dir, entry.Name()))
		x, err := found.readIndex()
		if err != nil || found != h.folderOf(x.ID) {
			errs = append(errs, os.RemoveAll(string(found)))
			continue
		}
		h.kept[x.ID] = x.summary()
		h.unclaimed[x.ID] = true
	}
	return errors.Join(errs...)
}

func byLineage(sets ...map[string]bool) map[string]string {
	ids := map[string]string{}
	for _, set := range sets {
		for id := range set {
			ids[skill.Lineage(id)] = id
		}
	}
	return ids
}

func (h *History) inherit(heir Skill, forebear string) error {
	theirs, exists := h.kept[forebear]
	if _, hasOwn := h.kept[heir.ID]; hasOwn || !exists {
		return nil
	}
	if err := os.Rename(string(h.folderOf(forebear)), string(h.folderOf(heir.ID))); err != nil {
		return err
	}
	h.kept[heir.ID] = theirs
	return h.forget(forebear)
}

// add makes a skill's files its present version. If they have changed again already, the next edit brings those.
func (h *History) add(s Skill) error {
	folder := h.folderOf(s.ID)
	x, err := folder.readIndex()
	if err != nil || x.Access != s.Access {
		x = index{Format: format, Access: s.Access}
		if err := h.forget(s.ID); err != nil {
			return err
		}
	}
	isPresent := func(v version) bool { return slices.Equal(v.Files, s.Files) }
	if x.ID == s.ID && isPresent(x.Versions[len(x.Versions)-1]) {
		return nil
	}
	x.ID = s.ID
	whole, err := folder.copyIn(s, filesOf(x.Versions))
	if whole {
		x.Versions = append(slices.DeleteFunc(x.Versions, isPresent), version{At: h.now().UTC(), Files: s.Files})
		x.Versions = x.Versions[max(0, len(x.Versions)-MaxEarlier-1):]
	}
	return errors.Join(err, h.save(x))
}

func (h *History) save(x index) error {
	if len(x.Versions) == 0 {
		return h.forget(x.ID)
	}
	h.kept[x.ID] = x.summary()
	return h.folderOf(x.ID).writeIndex(x)
}

func (h *History) forget(id string) error {
	delete(h.kept, id)
	delete(h.unclaimed, id)
	return os.RemoveAll(string(h.folderOf(id)))
}

// trim drops earlier versions, the oldest of any skill first, until they fit the budget.
func (h *History) trim() error {
	used := 0
	for _, s := range h.kept {
		used += s.earlierBytes
	}
	for used > h.budget {
		ids := slices.DeleteFunc(slices.Collect(maps.Keys(h.kept)), func(id string) bool { return h.kept[id].earlierBytes == 0 })
		id := slices.MinFunc(ids, func(a, b string) int { return h.kept[a].oldest.Compare(h.kept[b].oldest) })
		used -= h.kept[id].earlierBytes
		if err := h.dropOldest(id); err != nil {
			return err
		}
		used += h.kept[id].earlierBytes
	}
	return nil
}

func (h *History) dropOldest(id string) error {
	x, err := h.folderOf(id).readIndex()
	if err != nil || x.ID != id {
		return h.forget(id)
	}
	x.Versions = x.Versions[1:]
	return h.save(x)
}
