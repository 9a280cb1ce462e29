package agentskills

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/skill"
)

// What the specification asks for. Clients may pass over a skill that departs from it.
const (
	maxName        = 64
	maxDescription = 1024
)

var validName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// ruleNames are the hidden names that bear on all the skills beside and below them.
var ruleNames = []string{gitignoreFile, ".git", guard.RecordsFolder, guard.PrivateMark, pluginFolder, projectLock, userLock}

// errCopy starts the note on a skill that a tool installed.
var errCopy = errors.New("it is not published, since")

// A scan is one look at a folder.
type scan struct {
	Folder
	tree
	buffer   bytes.Buffer
	readings map[place]*reading
	err      error
}

// A reading is what one place held.
type reading struct {
	files   []file // with the private keys among them
	leftOut []Remark
	front   frontMatter
	skill   *Skill
	err     error
	lineage string // of the skill, or of the one that it would be without err
}

// newScan takes from the previous scan, which may be nil, whatever none of the touched paths bears on.
func newScan(f Folder, previous *scan, touched map[string]bool) *scan {
	s := &scan{Folder: f, readings: map[place]*reading{}, tree: newTree(f.Root())}
	s.err = cmp.Or(convert.Check(f.Options), s.search(f.dir(), s.root, false))
	if s.err != nil {
		s.places = nil
	}
	if IsSkillFile(f.Path) {
		s.places = slices.DeleteFunc(s.places, func(p place) bool { return filepath.Dir(p.file) != f.dir() })
		s.unreadable, s.notes = nil, nil
		if s.err == nil && len(s.places) == 0 {
			s.err = fs.ErrNotExist
		}
	}
	affected := affectedBy(touched)
	for _, p := range s.places {
		before := &reading{}
		if previous != nil {
			before = cmp.Or(previous.readings[p], before)
		}
		if before.skill != nil && !affected(p.dir) && p.linksTo == "" {
			s.readings[p] = before
			continue
		}
		r := &reading{}
		r.err = s.readPlace(p, r, before, touched)
		r.lineage = s.lineageOf(p, r, before)
		s.readings[p] = r
	}
	if previous != nil { // the readings that were kept still depend on these
		maps.Copy(s.outside, previous.outside)
	}
	s.entries, s.rules, s.locks, s.buffer = nil, nil, nil, bytes.Buffer{} // only the scan needed them
	return s
}

func (s *scan) lineageOf(p place, r, before *reading) string {
	switch {
	case r.skill != nil:
		return skill.Lineage(r.skill.ID)
	case before.lineage != "":
		return before.lineage
	}
	named := convert.FrontMatter{Name: cmp.Or(r.front.Name, folderName(p)), Plugin: s.pluginOf(p.dir)}
	return convert.AgentSkillLineage(named, s.Options, s.PublicURL)
}

// affectedBy returns a test of a skill's folder: whether something in it was touched, or something that holds for all around it.
func affectedBy(touched map[string]bool) func(dir string) bool {
	within, around := map[string]bool{}, map[string]bool{}
	for path := range touched {
		around[path] = true
		for dir := path; !within[dir]; dir = filepath.Dir(dir) {
			within[dir] = true
			if filepath.Base(dir) == userLock { // it is for folders all over the user's home
				return func(string) bool { return true }
			}
			if slices.Contains(ruleNames, filepath.Base(dir)) {
				around[filepath.Dir(dir)] = true
			}
		}
	}
	return func(dir string) bool {
		above := dir
		for !around[above] && above != filepath.Dir(above) {
			above = filepath.Dir(above)
		}
		return within[dir] || around[above]
	}
}

func (s *scan) readPlace(p place, r, before *reading, touched map[string]bool) error {
	if err := s.checkOriginal(p.dir); err != nil {
		return err
	}
	if p.linksTo != "" {
		if err := s.checkOriginal(filepath.Dir(p.linksTo)); err != nil {
			return err
		}
	}
	l := lister{tree: &s.tree, place: p}
	l.ignoredWhole = s.rulesIn(p.dir).ignores(l.skillFile(), false)
	if err := l.list("", p.dir, false); err != nil {
		return err
	}
	if err := s.examineChanged(l.files, before.files, touched); err != nil {
		return err
	}
	for _, f := range l.files {
		if f.isKey {
			l.leaveOut(f.Path, isKey)
		}
	}
	r.files, r.leftOut = l.files, l.notes
	plugin := s.pluginOf(p.dir)
	if before.skill != nil && before.front.Plugin == plugin &&
		slices.EqualFunc(r.files, before.files, func(a, b file) bool { return a.File == b.File }) {
		r.front, r.skill = before.front, before.skill
		return nil
	}
	return s.describe(p, r, plugin)
}

func (s *scan) examineChanged(files, before []file, touched map[string]bool) error {
	known := map[string]file{}
	for _, f := range before {
		known[f.onDisk] = f
	}
	for i := range files {
		f := &files[i]
		if was := known[f.onDisk]; was.stamp == f.stamp && !was.fresh && !touched[f.onDisk] {
			f.SHA256, f.isKey = was.SHA256, was.isKey
		} else if err := f.examine(&s.buffer); err != nil {
			return err
		}
	}
	return nil
}

// describe makes the skill of a reading's files.
func (s *scan) describe(p place, r *reading, plugin string) (err error) {
	name := filepath.Base(p.file)
	i := slices.IndexFunc(r.files, func(f file) bool { return f.Path == name })
	if i < 0 {
		return errors.New("it is not a file of its own folder; put a copy in its place, or link the whole folder")
	}
	if r.files[i].isKey {
		return errors.New("it holds a private key; take that out")
	}
	r.front, err = r.files[i].frontMatter()
	r.front.Plugin = plugin
	if err != nil {
		return err
	}
	if name != "SKILL.md" && name != "skill.md" {
		return errors.New("clients do not know that spelling; rename it to SKILL.md")
	}
	if p.linksTo != "" && !IsSkillFile(p.linksTo) && r.front.Name != folderName(p) { // it could be any page that has front matter
		return errors.New("it is a link to a file that does not have this skill's name; put a copy in its place, or link the whole folder")
	}
	named := r.front.FrontMatter
	named.Name = cmp.Or(named.Name, folderName(p))
	described, folder, err := convert.AgentSkill(named, s.Options, s.PublicURL)
	if err != nil {
		return err
	}
	made := &Skill{Skill: described, Dir: cmp.Or(p.linksTo, p.dir), file: p.file}
	manifest := skill.Native{Protocol: skill.AgentSkills, Name: folder}
	for _, f := range r.files {
		if f.isKey {
			continue
		}
		if err := skill.CheckFilePath(f.Path); err != nil { // before JSON fails on it with less to say
			return err
		}
		manifest.Files = append(manifest.Files, f.File)
		made.filled += min(f.Size, 1)
	}
	made.Files = dirFS(p.dir)
	made.Native, err = json.Marshal(manifest)
	if err == nil {
		_, _, err = skill.ParseNative(made.Native)
	}
	if err == nil {
		r.skill = made
	}
	return err
}

func folderName(p place) string {
	dir, _ := filepath.Abs(filepath.Dir(p.file)) // it may be "."
	return filepath.Base(dir)
}

func (s *scan) contents() Contents {
	c := Contents{Problems: slices.Clone(s.unreadable), Notes: slices.Clone(s.notes), Err: s.err, places: s.places}
	unmatched := slices.Clone(s.Only)
	for _, p := range s.places {
		r := s.readings[p]
		names := []string{r.front.Name, folderName(p)}
		unmatched = slices.DeleteFunc(unmatched, func(name string) bool { return slices.Contains(names, name) })
		switch {
		case s.Only != nil && !slices.ContainsFunc(s.Only, func(name string) bool { return slices.Contains(names, name) }):
		case r.err == nil:
			c.Skills = append(c.Skills, r.skill)
			c.Notes = append(append(c.Notes, r.leftOut...), oddities(p, r.front)...)
		case errors.Is(r.err, errCopy):
			c.Notes = append(c.Notes, Remark{p.file, r.err.Error()})
		case p.nested && filepath.Base(p.file) != "SKILL.md" && errors.Is(r.err, errNoFrontMatter): // a page of the skill around it
		default:
			c.Problems = append(c.Problems, Remark{p.file, reason(r.err)})
			c.Broken = append(c.Broken, r.lineage)
		}
	}
	if len(unmatched) > 0 && s.err == nil {
		c.Problems = append(c.Problems, Remark{s.Path, fmt.Sprintf(`"only" names %q, but no skill there has such a name`, unmatched)})
	}
	c.Unmatched = len(unmatched) > 0
	c.settle()
	return c
}

// reason leaves out the JSON Pointers, since the user wrote no JSON.
func reason(err error) string {
	invalid, ok := errors.AsType[*skill.ValidationError](err)
	if !ok {
		return err.Error()
	}
	var messages []string
	for _, fault := range invalid.Faults {
		messages = append(messages, fault.Message)
	}
	return strings.Join(messages, "; ")
}

func oddities(p place, front frontMatter) (notes []Remark) {
	note := func(format string, args ...any) { notes = append(notes, Remark{p.file, fmt.Sprintf(format, args...)}) }
	switch {
	case front.Name == "":
		note("it has no name, so it takes its folder's; some clients need a name: line")
	case !validName.MatchString(front.Name) || len(front.Name) > maxName:
		note("some clients refuse the name %.80q; use at most %d lower-case letters, digits and single hyphens", front.Name, maxName)
	case front.Name != folderName(p):
		note("its name is not its folder's, so it is installed as %s", front.Name)
	}
	if utf8.RuneCountInString(front.Description) > maxDescription {
		note("some clients refuse a description of over %d characters; shorten it", maxDescription)
	}
	for _, warning := range front.warnings {
		note("%s", warning)
	}
	return notes
}
