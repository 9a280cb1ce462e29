package importer

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/skill"
)

// identity is what a caller knows a tool or an A2A skill by, whichever source described it.
type identity struct{ endpoint, item string }

// mover finds the files that skills were given when their source had another
// name, so that renaming it or downloading it again changes no id.
type mover struct {
	*output
	files   map[identity][]string
	claimed map[string]bool    // the files that belong to a draft of this run
	copies  map[[2]string]bool // an origin of this run, and a recorded one that gave the same skill
	sources map[string]string  // the digests of recorded sources, as they are now
}

// followMoves must see all of a run's drafts before the first is put.
func (o *output) followMoves(drafts []convert.Draft) {
	m := mover{output: o, claimed: map[string]bool{}, copies: map[[2]string]bool{}, sources: map[string]string{}}
	var unplaced []convert.Draft
	for _, d := range drafts {
		if name := o.bySlot[d.Slot()]; name != "" {
			m.claimed[name] = true
		} else if d.Release == nil { // a registry's server has one slot, whatever its source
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
		if tags := descriptor.Tags; len(tags) > 1 {
			id := identity{descriptor.Endpoint.URL, tags[1]}
			files[id] = append(files[id], name)
		}
	}
	return files
}

func (m mover) filesLike(d convert.Draft) []string { return m.files[identity{d.Endpoint.URL, d.Item}] }

// keepPrivate makes all of a new source private if one of its skills was imported so before.
func (m mover) keepPrivate(drafts []convert.Draft) {
	isPrivate := func(name string) bool { return m.record.Files[name].Access == skill.Private }
	for _, d := range drafts {
		if _, known := m.access[d.Origin]; !known && slices.ContainsFunc(m.filesLike(d), isPrivate) {
			m.access[d.Origin] = skill.Private
		}
	}
}

func (m mover) claimUnchanged(d convert.Draft) bool {
	// An edit may have changed what the file under the plain id seems to describe.
	for _, name := range slices.Concat(m.filesLike(d), []string{fileName(d.NthID(0))}) {
		file := m.record.Files[name]
		if m.claimed[name] || !d.MayKeep(file.ID) || !d.IsTool() && !m.replaces(d, file) {
			continue
		}
		if content, err := render(d, file.ID, file.Access); err == nil && convert.Digest(content) == file.SHA256 {
			m.copies[[2]string{d.Origin, file.Origin}] = true
			m.claim(d, name)
			return true
		}
	}
	return false
}

func (m mover) claimChanged(d convert.Draft) {
	for _, name := range m.filesLike(d) {
		file := m.record.Files[name]
		if m.claimed[name] || !strings.HasPrefix(file.ID, d.Stem()+"-") {
			continue
		}
		// An edited file is claimed so that it is kept, and no copy undoes the edit.
		if m.replaces(d, file) || m.copies[[2]string{d.Origin, file.Origin}] || m.usersVersion(name, "") != "" {
			m.claim(d, name)
			return
		}
	}
}

func (m mover) claim(d convert.Draft, name string) { m.bySlot[d.Slot()], m.claimed[name] = name, true }

// replaces reports whether the source of a file is that of d, has the same content, or is gone.
func (m mover) replaces(d convert.Draft, file written) bool {
	const gone = "gone"
	if file.Source == d.Source.Location || !filepath.IsAbs(file.Source) { // the latter is a URL
		return file.Source == d.Source.Location
	}
	if m.sources[file.Source] == "" {
		content, err := skill.ReadFile(file.Source)
		m.sources[file.Source] = convert.Digest(content)
		if errors.Is(err, fs.ErrNotExist) {
			m.sources[file.Source] = gone
		}
	}
	return m.sources[file.Source] == gone || m.sources[file.Source] == d.Source.Digest
}
