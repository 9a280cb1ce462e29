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
	given   map[[2]string][]string // by source and item
	claimed map[string]bool        // the files that belong to a draft of this run
	copies  map[[2]string]bool     // an origin of this run, and a recorded one that gave the same skill
	sources map[string]string      // the digests of recorded sources, as they are now
}

// followMoves must see all of a run's drafts before the first is put.
func (o *output) followMoves(drafts []convert.Draft) {
	m := mover{output: o, claimed: map[string]bool{}, copies: map[[2]string]bool{}, sources: map[string]string{}}
	var unplaced []convert.Draft
	for _, d := range drafts {
		if name := o.bySlot[d.Slot()]; name != "" {
			m.claimed[name] = true
		} else {
			unplaced = append(unplaced, d)
		}
	}
	if len(unplaced) == 0 {
		return
	}
	m.files, m.given = o.index()
	m.keepPrivate(unplaced)
	// Skills that have not changed choose first, since theirs is no guess.
	unplaced = slices.DeleteFunc(unplaced, m.claimUnchanged)
	unplaced = slices.DeleteFunc(unplaced, m.claimChanged)
	for _, d := range unplaced {
		m.claimSuperseded(d)
	}
}

// index reads the recorded files, since the record does not say what they describe.
func (o *output) index() (byIdentity map[identity][]string, bySource map[[2]string][]string) {
	byIdentity, bySource = map[identity][]string{}, map[[2]string][]string{}
	for _, name := range slices.Sorted(maps.Keys(o.record.Files)) {
		file, descriptor := o.record.Files[name], o.read(o.whereIs(name))
		if len(descriptor.Tags) < 2 {
			continue
		}
		id, given := identity{descriptor.Endpoint.URL, descriptor.Tags[1]}, [2]string{file.Source, descriptor.Tags[1]}
		bySource[given] = append(bySource[given], name)
		if file.Release == nil { // a registry's server has one slot, whatever its source
			byIdentity[id] = append(byIdentity[id], name)
		}
	}
	return byIdentity, bySource
}

// whereIs returns the path of a recorded file, which the user may have moved.
func (o *output) whereIs(name string) string {
	if o.digestOf(name) != "" {
		return name
	}
	return cmp.Or(o.userFiles()[name], name)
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
		if m.claimed[name] || d.Release != nil || !d.MayKeep(file.ID) || !d.IsTool() && !m.replaces(d, file) {
			continue
		}
		if content, _, err := render(d, file.ID, file.Access); err == nil && convert.Digest(content) == file.SHA256 {
			m.copies[[2]string{d.Origin, file.Origin}] = true
			m.claim(d, name)
			return true
		}
	}
	return false
}

func (m mover) claimChanged(d convert.Draft) bool {
	for _, name := range m.filesLike(d) {
		file := m.record.Files[name]
		if m.claimed[name] || !strings.HasPrefix(file.ID, d.Stem()+"-") && !d.MayKeep(file.ID) {
			continue
		}
		// An edited file is claimed so that it is kept, and no copy undoes the edit.
		if m.replaces(d, file) || m.copies[[2]string{d.Origin, file.Origin}] || m.usersVersion(name, written{}) != "" {
			m.claim(d, name)
			return true
		}
	}
	return false
}

// claimSuperseded finds the file that the same source gave under another prefix or endpoint.
func (m mover) claimSuperseded(d convert.Draft) {
	for _, name := range m.given[[2]string{d.Source.Location, d.Item}] {
		if !m.claimed[name] && m.sameServer(d, name) {
			m.superseded[m.record.Files[name].Origin] = true
			m.claim(d, name)
			return
		}
	}
}

// sameServer is in doubt only for a file, whose path may be used for
// another server's list, or for a second deployment under its own prefix and endpoint.
func (m mover) sameServer(d convert.Draft, name string) bool {
	old, origin := m.read(m.whereIs(name)), m.record.Files[name].Origin
	if d.Source.Digest == "" || d.Release != nil || old.Endpoint.URL == d.Endpoint.URL {
		return true
	}
	samePrefix := origin == d.OriginAt(old.Endpoint.URL) || origin == d.OriginAt("")
	return samePrefix && old.Description == d.Description
}

func (m mover) claim(d convert.Draft, name string) { m.bySlot[d.Slot()], m.claimed[name] = name, true }

// replaces reports whether the source of a file is that of d, has the same content, or is gone.
func (m mover) replaces(d convert.Draft, file written) bool {
	const gone = "gone"
	if file.Source == d.Source.Location || !filepath.IsAbs(file.Source) { // the latter is a URL, whose secrets may have changed
		return file.Source == d.Source.Location || strings.HasPrefix(file.Source, d.Source.Shown+"#")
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
