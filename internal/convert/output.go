package convert

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/skill"
)

// output is the folder that descriptors are written to.
type output struct {
	root   *os.Root
	report *Report
	record record

	bySlot    map[string]string       // the file that each skill had before this run
	access    map[string]skill.Access // what the user last chose, by origin; private also by source
	current   map[string]bool         // the files that this run has accounted for
	userFiles func() map[string]string
}

func openOutput(dir string, report *Report) (*output, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("--out must be a folder that can be written to: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	rec, err := readRecord(root)
	if err != nil {
		root.Close()
		return nil, err
	}
	o := &output{root: root, report: report, record: rec, bySlot: map[string]string{}, access: map[string]skill.Access{}, current: map[string]bool{}}
	o.userFiles = sync.OnceValue(o.findUserFiles)
	for _, name := range slices.Sorted(maps.Keys(rec.Files)) {
		file := rec.Files[name]
		o.bySlot[file.Slot] = name
		o.access[file.Origin] = cmp.Or(file.Access, o.access[file.Origin])
		if file.Access == skill.Private {
			o.access[file.Source] = file.Access
		}
	}
	return o, nil
}

func (o *output) close() error { return errors.Join(o.record.save(o.root), o.root.Close()) }

// put writes a draft's file unless the user has made it their own. Its error ends the run.
func (o *output) put(d draft, opts Options) error {
	file := written{Source: d.src.location, Origin: d.origin, Slot: d.slot(), Release: d.release}
	previous := o.bySlot[file.Slot]
	if old := o.record.Files[previous]; old.Release != nil && d.release != nil && old.Source != file.Source && old.Release.compare(*d.release) > 0 {
		o.current[previous] = true
		return o.skip(d, "a later version is already in "+previous)
	}
	// Forgetting --access on a later run must not make a private skill public.
	file.Access = cmp.Or(opts.Access, o.access[file.Origin], o.access[file.Source], o.record.Files[previous].Access)
	file.ID = o.chooseID(d, opts.Prefix, previous)
	content, err := d.render(file.ID, file.Access)
	if err != nil {
		return o.skip(d, "it makes no valid descriptor: "+err.Error())
	}
	file.SHA256 = digest(content)
	name := fileName(file.ID)
	o.current[name] = true

	// An edit, to make a skill private for one, must not be undone by a copy under a new id.
	for _, holder := range []string{previous, name} {
		if kept := o.usersVersion(holder, file.SHA256); kept != "" {
			o.current[holder] = true
			o.report.Kept = append(o.report.Kept, terminal.Line(kept))
			if opts.Access == skill.Private && o.record.Files[holder].Access != skill.Private {
				o.report.Notes = append(o.report.Notes, d.src.remark(d.item, "--access private did not change "+kept+", which was edited"))
			}
			return nil
		}
	}
	if o.digestOf(name) == file.SHA256 {
		o.report.Unchanged = append(o.report.Unchanged, name)
	} else {
		if err := replaceFile(o.root, name, content); err != nil {
			return err
		}
		o.report.Written = append(o.report.Written, name)
	}
	o.record.Files[name] = file
	if previous == "" || previous == name || o.current[previous] {
		return nil
	}
	return o.removeReplaced(previous)
}

// skip returns nil, since one skill that cannot be written does not end the run.
func (o *output) skip(d draft, reason string) error {
	o.report.Skipped = append(o.report.Skipped, d.src.remark(d.item, reason))
	return nil
}

// chooseID keeps the id of a skill's previous file if it can, and else takes the first that no other skill has.
func (o *output) chooseID(d draft, prefix, previous string) string {
	if id := o.record.Files[previous].ID; d.mayKeep(prefix, id) {
		return id
	}
	for attempt := 0; ; attempt++ {
		id := d.id(prefix, attempt)
		if _, taken := o.record.Files[fileName(id)]; !taken && !o.current[fileName(id)] {
			return id
		}
	}
}

// digestOf returns nothing for a missing file, and no real digest for one that we cannot have written.
func (o *output) digestOf(name string) string {
	info, err := o.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	if err == nil && info.Mode().IsRegular() && info.Size() <= skill.MaxFileSize {
		if content, err := o.root.ReadFile(name); err == nil {
			return digest(content)
		}
	}
	return "foreign"
}

// usersVersion returns the path of the named file if the user edited, wrote or renamed it.
func (o *output) usersVersion(name, wanted string) string {
	if name == "" {
		return ""
	}
	switch o.digestOf(name) {
	case "":
		return o.userFiles()[name]
	case wanted, o.record.Files[name].SHA256:
		return ""
	}
	return name
}

// findUserFiles returns the descriptors in the folder that have no name of ours, by the name that we would give them.
func (o *output) findUserFiles() map[string]string {
	userFiles := map[string]string{}
	_ = fs.WalkDir(o.root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
		_, ours := o.record.Files[name]
		switch {
		case name == "." || ours:
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case !strings.HasPrefix(entry.Name(), ".") && path.Ext(name) == ".json":
			userFiles[fileName(o.read(name)["id"].exact())] = name
		}
		return nil
	})
	return userFiles
}

// read returns the members of a JSON file in the folder, or none.
func (o *output) read(name string) object {
	content, _ := skill.ReadFile(filepath.Join(o.root.Name(), filepath.FromSlash(name)))
	document, _ := parseJSON(content)
	return document.object()
}

// removeReplaced removes an unedited file whose skill now has another id.
func (o *output) removeReplaced(name string) error {
	err := o.root.Remove(name)
	switch {
	case err == nil:
		o.report.Replaced = append(o.report.Replaced, name)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	delete(o.record.Files, name)
	return nil
}

// reportStale lists the files that these origins gave before and did not give
// now. They stay, since a source may have been only a part of the whole.
func (o *output) reportStale(origins map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(o.record.Files)) {
		if origins[o.record.Files[name].Origin] && !o.current[name] && o.digestOf(name) != "" {
			o.report.Stale = append(o.report.Stale, name)
		}
	}
}
