package folder

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
)

// quietTime gathers the events of one save, and paces the looks at a file that is in doubt.
const quietTime = 15 * time.Millisecond

// A Watcher follows a skills folder.
type Watcher struct {
	root         string
	loop         watch.Loop
	listing      *listing
	state        state
	grace        watch.Grace
	failingSince time.Time

	contents Contents // as last reported, and likewise err
	err      error
}

// NewWatcher returns the source of a folder's skills.
func NewWatcher(dir string) *Watcher { return &Watcher{root: dir, loop: watch.Loop{Quiet: quietTime}} }

// Name implements source.Source.
func (*Watcher) Name() string { return "the skills folder" }

// Load reads the folder as Read does, and starts noting changes for Follow to report.
func (w *Watcher) Load() (_ source.Snapshot, err error) {
	w.root, err = filepath.Abs(w.root)
	if err != nil {
		return source.Snapshot{}, err
	}
	w.listing = list(w.root)
	if w.listing.err != nil {
		return source.Snapshot{}, w.listing.err
	}
	w.watch()
	w.state = state{files: readFiles(w.root, w.listing.paths(), nil, nil), doubted: map[string]time.Time{}}
	w.contents = merge(w.state.files, nil)
	return w.snapshot(), nil
}

// watch adds what no event tells of: the folder's own identity, and the targets of links.
func (w *Watcher) watch() {
	w.loop.Watch(w.listing.dirs, w.listing.entries, append(slices.Clip(w.listing.links), w.root)...)
}

// snapshot is current where the files can be read, and as they last were elsewhere.
func (w *Watcher) snapshot() source.Snapshot {
	s := source.Snapshot{Skills: slices.Collect(maps.Values(w.contents.Skills)), HeldBack: map[string]string{}}
	for id, doubt := range w.contents.HeldBack {
		s.Skills = append(s.Skills, doubt.versions...)
		s.HeldBack[id] = doubt.path
	}
	if w.err != nil {
		s.Problems = append(s.Problems, problem.New(problem.File, "", "%v; its skills stay as they last were", w.err))
	}
	if w.listing.skillMD != "" {
		s.Problems = append(s.Problems, problem.New(problem.File, w.listing.skillMD, "--skills publishes no SKILL.md; to publish Agent Skills, give their folder to --follow"))
	}
	for _, bad := range w.contents.Problems {
		s.Problems = append(s.Problems, problem.New(problem.File, bad.Path, "%v", bad.Err))
	}
	return s
}

// Follow implements source.Source.
func (w *Watcher) Follow(ctx context.Context, report func(source.Snapshot)) {
	w.loop.Run(ctx, func(touched map[string]bool) time.Time {
		if w.refresh(touched) {
			report(w.snapshot())
		}
		if len(w.state.doubted) > 0 || w.listing.err != nil && w.err == nil {
			return time.Now().Add(quietTime)
		}
		return w.grace.Due
	})
}

// refresh reads whatever may have changed, given the paths on disk that were touched, and reports whether there is news.
func (w *Watcher) refresh(onDisk map[string]bool) bool {
	start, skillMD := time.Now(), w.listing.skillMD
	touched := map[string]bool{}
	for name := range onDisk {
		touched[w.listing.locate(name)] = true
	}
	// Nothing is given up for lost without a look at every file, since events may be lagging.
	graceOver := !w.grace.Due.IsZero() && !start.Before(w.grace.Due)
	all := graceOver || w.layoutChanged(touched)
	if all || w.hasNewName(touched) {
		w.listing = list(w.root)
		maps.DeleteFunc(w.state.doubted, func(at string, _ time.Time) bool { return w.listing.hides(at) })
		w.watch()
	}

	paths := w.suspects(touched, all)
	// Only the listing says what exists: where case is ignored, a file renamed
	// from a.json to A.json still opens under both names.
	listed := slices.DeleteFunc(slices.Clone(paths), func(at string) bool { return !w.listing.files[at] })
	changed := w.state.update(paths, readFiles(w.root, listed, w.state.files, touched), start) || graceOver

	contents, err := w.contents, w.lastingError(start)
	if changed {
		contents = merge(w.state.files, w.contents.Skills)
		contents.keepLost(w.contents, &w.grace, start)
	}
	news := changed && !contents.equal(w.contents) || !sameError(err, w.err) || skillMD != w.listing.skillMD
	w.contents, w.err = contents, err
	return news
}

// layoutChanged reports whether a folder or a link may have changed, which can affect any file.
func (w *Watcher) layoutChanged(touched map[string]bool) bool {
	for at := range touched {
		info, err := os.Lstat(filepath.Join(w.root, filepath.FromSlash(at)))
		if at == "." || w.listing.folders[at] || err == nil && (info.IsDir() || info.Mode()&fs.ModeSymlink != 0) {
			return true
		}
	}
	return false
}

func (w *Watcher) hasNewName(touched map[string]bool) bool {
	for at := range touched {
		if !w.listing.files[at] && isSkillFile(path.Base(at)) || isSkillMD(path.Base(at)) {
			return true
		}
	}
	return false
}

// suspects returns the paths to look at: all, or else those that were touched or are in doubt.
func (w *Watcher) suspects(touched map[string]bool, all bool) []string {
	paths := maps.Clone(touched)
	maps.DeleteFunc(paths, func(at string, _ bool) bool { return !isSkillFile(path.Base(at)) })
	for at := range w.state.doubted {
		paths[at] = true
	}
	if all {
		maps.Copy(paths, w.listing.files)
		for at := range w.state.files {
			paths[at] = true
		}
	}
	// What cannot be seen stays as it was: an unreadable folder is not an empty one.
	return slices.DeleteFunc(slices.Collect(maps.Keys(paths)), w.listing.hides)
}

// lastingError returns the listing's error, unless it is so recent that the
// folder may just be in the middle of being replaced.
func (w *Watcher) lastingError(now time.Time) error {
	if w.listing.err == nil {
		w.failingSince = time.Time{}
		return nil
	}
	if w.failingSince.IsZero() {
		w.failingSince = now
	}
	if now.Sub(w.failingSince) < missingGrace {
		return nil
	}
	return w.listing.err
}
