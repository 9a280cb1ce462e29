package convert

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

// identity is what a caller knows a tool or an A2A skill by, whichever source described it.
type identity struct{ endpoint, item string }

// mover finds the files that skills were given when their source had another
// name, so that renaming it or downloading it again changes no id.
type mover struct {
	*output
	prefix  string
	files   map[identity][]string
	claimed map[string]bool    // the files that belong to a draft of this run
	copies  map[[2]string]bool // an origin of this run, and a recorded one that gave the same skill
	sources map[string]string  // the digests of recorded sources, as they are now
}

// followMoves must see all of a run's drafts before the first is put.
func (o *output) followMoves(drafts []draft, prefix string) {
	m := mover{output: o, prefix: prefix, claimed: map[string]bool{}, copies: map[[2]string]bool{}, sources: map[string]string{}}
	var unplaced []draft
	for _, d := range drafts {
		if name := o.bySlot[d.slot()]; name != "" {
			m.claimed[name] = true
		} else if d.release == nil { // a registry's server has one slot, whatever its source
			unplaced = append(unplaced, d)
		}
	}
	if len(unplaced) == 0 {
		return
	}
	m.files = o.byIdentity()
	m.keepPrivate(unplaced)
	// Skills that have not changed choose first, since theirs is no guess.
	unplaced = slices.DeleteFunc(unplaced, m.claimUnchanged)
	for _, d := range unplaced {
		m.claimChanged(d)
	}
}

// byIdentity reads the recorded files, since the record does not say what they describe.
func (o *output) byIdentity() map[identity][]string {
	files := map[identity][]string{}
	for _, name := range slices.Sorted(maps.Keys(o.record.Files)) {
		if o.record.Files[name].Release != nil {
			continue
		}
		descriptor := o.read(cmp.Or(o.usersVersion(name, ""), name))
		if tags := descriptor["tags"].texts(); len(tags) > 1 {
			id := identity{descriptor["endpoint"].object()["url"].text(), tags[1]}
			files[id] = append(files[id], name)
		}
	}
	return files
}

func (m mover) filesLike(d draft) []string { return m.files[identity{d.endpoint.url, d.item}] }

// keepPrivate makes all of a new source private if one of its skills was imported so before.
func (m mover) keepPrivate(drafts []draft) {
	isPrivate := func(name string) bool { return m.record.Files[name].Access == skill.Private }
	for _, d := range drafts {
		if _, known := m.access[d.origin]; !known && slices.ContainsFunc(m.filesLike(d), isPrivate) {
			m.access[d.origin] = skill.Private
		}
	}
}

func (m mover) claimUnchanged(d draft) bool {
	// An edit may have changed what the file under the plain id seems to describe.
	for _, name := range slices.Concat(m.filesLike(d), []string{fileName(d.id(m.prefix, 0))}) {
		file := m.record.Files[name]
		if m.claimed[name] || !d.mayKeep(m.prefix, file.ID) || !d.isTool() && !m.replaces(d, file) {
			continue
		}
		if content, err := d.render(file.ID, file.Access); err == nil && digest(content) == file.SHA256 {
			m.copies[[2]string{d.origin, file.Origin}] = true
			m.claim(d, name)
			return true
		}
	}
	return false
}

func (m mover) claimChanged(d draft) {
	for _, name := range m.filesLike(d) {
		file := m.record.Files[name]
		if m.claimed[name] || !strings.HasPrefix(file.ID, d.stem(m.prefix)+"-") {
			continue
		}
		// An edited file is claimed so that it is kept, and no copy undoes the edit.
		if m.replaces(d, file) || m.copies[[2]string{d.origin, file.Origin}] || m.usersVersion(name, "") != "" {
			m.claim(d, name)
			return
		}
	}
}

func (m mover) claim(d draft, name string) { m.bySlot[d.slot()], m.claimed[name] = name, true }

// replaces reports whether the source of a file is that of d, has the same content, or is gone.
func (m mover) replaces(d draft, file written) bool {
	const gone = "gone"
	if file.Source == d.src.location || !filepath.IsAbs(file.Source) { // the latter is a URL
		return file.Source == d.src.location
	}
	if m.sources[file.Source] == "" {
		content, err := skill.ReadFile(file.Source)
		m.sources[file.Source] = digest(content)
		if errors.Is(err, fs.ErrNotExist) {
			m.sources[file.Source] = gone
		}
	}
	return m.sources[file.Source] == gone || m.sources[file.Source] == d.src.digest
}
