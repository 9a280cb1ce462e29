package importer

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

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/base/escape"
	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/skill"
)

// output is the folder that descriptors are written to.
type output struct {
	root   *os.Root
	report *Report
	record record

	bySlot     map[string]string       // the file that each skill had before this run
	access     map[string]skill.Access // what the user last chose, by origin; private also by source
	current    map[string]bool         // the files that this run has accounted for
	superseded map[string]bool         // the origins whose source was imported again with other options
	userFiles  func() map[string]string
}

func openOutput(dir string, sources []*convert.Source, report *Report) (*output, error) {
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
	rec.maskSources(sources)
	o := &output{root: root, report: report, record: rec, bySlot: map[string]string{}, access: map[string]skill.Access{}, current: map[string]bool{}, superseded: map[string]bool{}}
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
func (o *output) put(d convert.Draft, via string) error {
	file := written{Source: d.Source.Location, Via: via, Origin: d.Origin, Slot: d.Slot(), Release: d.Release}
	previous := o.bySlot[file.Slot]
	if old := o.record.Files[previous]; old.Release != nil && d.Release != nil && old.Source != file.Source && old.Release.Compare(*d.Release) > 0 {
		o.current[previous] = true
		return o.skip(d, "a later version is already in "+previous)
	}
	// Forgetting --access on a later run must not make a private skill public.
	file.Access = cmp.Or(d.Source.Access(), o.access[file.Origin], o.access[file.Source], o.record.Files[previous].Access)
	file.ID = o.chooseID(d, previous)
	access := file.Access
	if access == "" && previous != "" && o.read(previous).Access == skill.Restricted {
		access = skill.Restricted // only the user widens it
	}
	content, native, err := render(d, file.ID, access)
	if err != nil {
		return o.skip(d, err.Error())
	}
	file.SHA256, file.Native = convert.Digest(content), convert.Digest(native)
	name := fileName(file.ID)
	o.current[name] = true

	// An edit, to make a skill private for one, must not be undone by a copy under a new id.
	for _, holder := range []string{previous, name} {
		if kept := o.usersVersion(holder, file); kept != "" {
			o.current[holder] = true
			o.report.Kept = append(o.report.Kept, escape.Line(kept))
			if d.Source.Access() == skill.Private && o.record.Files[holder].Access != skill.Private {
				o.report.Notes = append(o.report.Notes, d.Source.Remark(d.Item, "--access private did not change "+kept+", which was edited"))
			}
			return nil
		}
	}
	if o.digestOf(name) == file.SHA256 && o.digestOf(skill.NativePath(name)) == file.Native {
		o.report.Unchanged = append(o.report.Unchanged, name)
	} else {
		// The native description goes first, so that a node never finds the descriptor without it.
		if err := replaceFile(o.root, skill.NativePath(name), native); err != nil {
			return err
		}
		if err := replaceFile(o.root, name, content); err != nil {
			return err
		}
		o.report.Written = append(o.report.Written, name)
	}
	o.record.Files[name] = file
	if previous == "" || previous == name || o.current[previous] {
		return nil
	}
	return o.remove(previous, &o.report.Replaced)
}

// skip returns nil, since one skill that cannot be written does not end the run.
func (o *output) skip(d convert.Draft, reason string) error {
	o.report.Skipped = append(o.report.Skipped, d.Source.Remark(d.Item, reason))
	return nil
}

// chooseID keeps the id of a skill's previous file if it can, and else takes the first that no other skill has.
func (o *output) chooseID(d convert.Draft, previous string) string {
	if id := o.record.Files[previous].ID; d.MayKeep(id) {
		return id
	}
	return d.FreeID(func(id string) bool {
		_, taken := o.record.Files[fileName(id)]
		return taken || o.current[fileName(id)]
	})
}

// render returns the text of a skill's two files.
func render(d convert.Draft, id string, access skill.Access) (descriptor, native []byte, err error) {
	s, err := d.Render(id, access)
	if err != nil {
		return nil, nil, err
	}
	text := jsontext.Value(s.Descriptor)
	if err := text.Indent(jsontext.WithIndent("  ")); err != nil {
		return nil, nil, err
	}
	native, err = skill.EncodeNativeFile(skill.Entry{ID: s.ID, Access: s.Access}, s.Native)
	return append(text, '\n'), native, err
}

// digestOf returns nothing for a missing file, and no real digest for one that we cannot have written.
func (o *output) digestOf(name string) string {
	info, err := o.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	if err == nil && info.Mode().IsRegular() && info.Size() <= skill.MaxFileSize {
		if content, err := o.root.ReadFile(name); err == nil {
			return convert.Digest(content)
		}
	}
	return "foreign"
}

// usersVersion returns the path of the named file if the user edited, wrote or renamed it, or of its native description if they edited that.
func (o *output) usersVersion(name string, wanted written) string {
	if name == "" {
		return ""
	}
	recorded := o.record.Files[name]
	switch o.digestOf(name) {
	case "":
		return o.userFiles()[name]
	case wanted.SHA256, recorded.SHA256:
		if slices.Contains([]string{"", wanted.Native, recorded.Native}, o.digestOf(skill.NativePath(name))) {
			return ""
		}
		return skill.NativePath(name)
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
			userFiles[fileName(o.read(name).ID)] = name
		}
		return nil
	})
	return userFiles
}

// read returns as much of a descriptor file as can be read, since an edit may have left it invalid.
func (o *output) read(name string) (d struct {
	ID          string       `json:"id"`
	Description string       `json:"description"`
	Access      skill.Access `json:"access"`
	Tags        []string     `json:"tags"`
	Endpoint    struct {
		URL string `json:"url"`
	} `json:"endpoint"`
}) {
	content, _ := skill.ReadFile(filepath.Join(o.root.Name(), filepath.FromSlash(name)))
	text, _ := skill.Text(content)
	_ = json.Unmarshal(text, &d)
	return d
}

// remove removes an unedited skill's files, and adds it to a list of the report.
func (o *output) remove(name string, list *[]string) error {
	if o.digestOf(name) != "" {
		*list = append(*list, name)
	}
	for _, file := range []string{name, skill.NativePath(name)} {
		if err := o.root.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	delete(o.record.Files, name)
	return nil
}

// findStale lists the files that the batch's sources gave before and did not
// give now. They stay unless pruned, since a source may have been only a part of the whole.
func (o *output) findStale(batch *convert.Batch, listed listings, prune bool) error {
	complete := map[string]bool{}
	for _, src := range batch.Sources {
		complete[src.Location] = src.Complete
	}
	for _, name := range slices.Sorted(maps.Keys(o.record.Files)) {
		file := o.record.Files[name]
		expected := batch.Origins[file.Origin] || complete[file.Source] || o.superseded[file.Origin] || listed.dropped(file)
		switch {
		case o.current[name] || !expected || o.digestOf(name) == "":
		case prune && o.usersVersion(name, written{}) == "":
			if err := o.remove(name, &o.report.Pruned); err != nil {
				return err
			}
		default:
			o.report.Stale = append(o.report.Stale, name)
		}
	}
	return nil
}
