package folder

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
)

const (
	// batchDelay gathers the events of one save. Later events never extend it,
	// so a busy file cannot hold up the others.
	batchDelay = 20 * time.Millisecond
	// probeInterval paces the checks that no event prompts: of the folder's own
	// identity, and of the targets of links.
	probeInterval = 150 * time.Millisecond
	// sweepInterval paces the look at every file, which catches lost events.
	// blindSweepInterval replaces it while events cannot be relied on.
	sweepInterval      = 5 * time.Second
	blindSweepInterval = 500 * time.Millisecond
	// In a large folder the polls rest this many times as long as they work,
	// but no more than maxStretch times their interval.
	restFactor = 50
	maxStretch = 6
)

// A Watcher follows a skills folder.
type Watcher struct {
	root     string
	notifier *watch.Notifier
	listing  *listing
	state    state
	grace    watch.Grace

	touched      map[string]bool // paths with an event since they were last read
	nextProbe    time.Time
	nextSweep    time.Time
	sweepEvery   time.Duration
	failingSince time.Time

	contents Contents // as last reported, and likewise err
	err      error
}

// NewWatcher returns the source of a folder's skills.
func NewWatcher(dir string) *Watcher {
	return &Watcher{root: dir, touched: map[string]bool{}, sweepEvery: sweepInterval}
}

// Name implements source.Source.
func (*Watcher) Name() string { return "the skills folder" }

// Load reads the folder as Read does, and starts noting changes for Follow to report.
func (w *Watcher) Load() (_ source.Snapshot, err error) {
	w.root, err = filepath.Abs(w.root)
	if err != nil {
		return source.Snapshot{}, err
	}
	w.notifier = watch.NewNotifier()
	w.relist()
	if w.listing.err != nil {
		return source.Snapshot{}, errors.Join(w.listing.err, w.notifier.Close())
	}
	w.state = state{files: readFiles(w.root, w.listing.paths(), nil, nil), doubted: map[string]time.Time{}}
	w.contents = merge(w.state.files, nil)
	return w.snapshot(), nil
}

// snapshot is current where the files can be read, and as they last were elsewhere.
func (w *Watcher) snapshot() source.Snapshot {
	s := source.Snapshot{Skills: slices.Collect(maps.Values(w.contents.Skills)), HeldBack: map[string]string{}}
	for id, doubt := range w.contents.HeldBack {
		s.Skills, s.HeldBack[id] = append(s.Skills, doubt.versions...), doubt.path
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
	defer w.notifier.Close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	due := time.Now()
	hurry := func() {
		if soon := time.Now().Add(batchDelay); soon.Before(due) {
			due = soon
			timer.Reset(batchDelay)
		}
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case event, open := <-w.notifier.Events:
			if !open {
				return
			}
			if at, ok := w.listing.locate(filepath.Clean(event.Name)); ok {
				w.touched[at] = true
				hurry()
			}
		case err := <-w.notifier.Errors:
			w.touched["."] = true
			if errors.Is(err, fsnotify.ErrEventOverflow) { // any file may have had one
				for at := range w.state.files {
					w.touched[at] = true
				}
			}
			hurry()
		case <-timer.C:
			if w.refresh() {
				report(w.snapshot())
			}
			due = w.nextLook()
			timer.Reset(time.Until(due))
		}
	}
}

func (w *Watcher) nextLook() time.Time {
	if len(w.state.doubted) > 0 {
		return time.Now().Add(batchDelay)
	}
	return slices.MinFunc([]time.Time{w.nextSweep, w.nextProbe, cmp.Or(w.grace.Due, w.nextProbe)}, time.Time.Compare)
}

// refresh reads whatever may have changed, and reports whether there is news.
func (w *Watcher) refresh() bool {
	start, skillMD := time.Now(), w.listing.skillMD
	// Without events, only a new listing shows that a file in doubt is back.
	blindDoubt := !w.notifier.Complete && len(w.state.doubted) > 0
	// Nothing is given up for lost without a look at every file, since events may be lagging.
	graceOver := !w.grace.Due.IsZero() && !start.Before(w.grace.Due)
	sweep := !start.Before(w.nextSweep) || blindDoubt || graceOver || w.layoutChanged()
	probe := !start.Before(w.nextProbe)
	newFolders := (sweep || w.touchedNewName()) && w.relist()

	paths := w.suspects(sweep, probe)
	// Only the listing says what exists: where case is ignored, a file renamed
	// from a.json to A.json still opens under both names.
	listed := slices.DeleteFunc(slices.Clone(paths), func(at string) bool { return !w.listing.files[at] })
	read := readFiles(w.root, listed, w.state.files, w.touched)
	changed := w.state.update(paths, read, start) || graceOver
	clear(w.touched)

	switch {
	case newFolders:
		w.nextSweep = start
	case sweep && w.notifier.Complete && w.listing.err == nil:
		w.nextSweep = afterRest(start, w.sweepEvery)
	case sweep:
		w.nextSweep = afterRest(start, blindSweepInterval)
	case probe:
		w.nextProbe = afterRest(start, probeInterval)
	}
	if sweep {
		w.nextProbe = time.Now().Add(probeInterval)
	}

	contents, err := w.contents, w.lastingError(start)
	if changed {
		contents = merge(w.state.files, w.contents.Skills)
		contents.keepLost(w.contents, &w.grace, start)
	}
	news := changed && !contents.equal(w.contents) || !sameError(err, w.err) || skillMD != w.listing.skillMD
	w.contents, w.err = contents, err
	return news
}

func afterRest(start time.Time, interval time.Duration) time.Time {
	rest := restFactor * time.Since(start)
	return time.Now().Add(min(max(rest, interval), maxStretch*interval))
}

// relist lists the folder again, and reports whether it has folders that were not watched.
func (w *Watcher) relist() bool {
	w.listing = list(w.root)
	maps.DeleteFunc(w.state.doubted, func(at string, _ time.Time) bool { return w.listing.hides(at) })
	return w.notifier.Follow(w.listing.dirs, w.listing.entries)
}

// layoutChanged reports whether a folder or a link may have changed, which can affect any file.
func (w *Watcher) layoutChanged() bool {
	root, err := os.Stat(w.root)
	if was := w.listing.root; (err == nil) != (was != nil) || err == nil && !os.SameFile(was, root) {
		return true
	}
	for at := range w.touched {
		if w.listing.folders[at] {
			return true
		}
		info, err := os.Lstat(filepath.Join(w.root, filepath.FromSlash(at)))
		if err == nil && (info.IsDir() || info.Mode()&fs.ModeSymlink != 0) {
			return true
		}
	}
	return false
}

func (w *Watcher) touchedNewName() bool {
	for at := range w.touched {
		if !w.listing.files[at] && isSkillFile(path.Base(at)) || isSkillMD(path.Base(at)) {
			return true
		}
	}
	return false
}

// suspects returns the paths to look at: those with an event or in doubt, the
// links too in a probe, and all in a sweep.
func (w *Watcher) suspects(sweep, probe bool) []string {
	paths := map[string]bool{}
	for at := range w.touched {
		if isSkillFile(path.Base(at)) {
			paths[at] = true
		}
	}
	for at := range w.state.doubted {
		paths[at] = true
	}
	if sweep || probe {
		for at, f := range w.state.files {
			if sweep || f.link {
				paths[at] = true
			}
		}
	}
	if sweep {
		maps.Copy(paths, w.listing.files)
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
