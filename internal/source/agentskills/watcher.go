package agentskills

import (
	"bytes"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/skill"
)

// quietTime lets a scan see a save whole.
const quietTime = 100 * time.Millisecond

// A Watcher follows a folder.
type Watcher struct {
	loop     watch.Loop
	scan     *scan
	contents Contents // as last reported
	grace    watch.Grace
}

// NewWatcher reads a folder, as Read does.
func NewWatcher(f Folder) (*Watcher, Contents) {
	w := &Watcher{scan: newScan(f, nil, nil)}
	w.loop = watch.Loop{Quiet: quietTime, Matters: w.matters}
	w.contents = w.scan.contents()
	return w, w.contents
}

// Follow calls report with each change, until ctx ends.
func (w *Watcher) Follow(ctx context.Context, report func(Contents)) {
	w.watch()
	w.loop.Run(ctx, func(touched map[string]bool) time.Time {
		start := time.Now()
		w.scan = newScan(w.scan.Folder, w.scan, touched)
		w.watch()
		next := w.scan.contents()
		next.keepLost(w.contents, &w.grace, start)
		if !next.equal(w.contents) {
			w.contents = next
			report(next)
		}
		return w.grace.Due
	})
}

// watch adds what no event tells of: the folder's own identity, and the rules above it.
func (w *Watcher) watch() {
	single := slices.AppendSeq([]string{w.scan.dir()}, maps.Keys(w.scan.outside))
	w.loop.Watch(w.scan.dirs, w.scan.count, single...)
}

// matters is false of most hidden files, and of writes to those that are in no skill, such as a log.
func (w *Watcher) matters(event fsnotify.Event) bool {
	name, parent := filepath.Base(event.Name), filepath.Base(filepath.Dir(event.Name))
	if name == kubernetesData || parent == pluginFolder || slices.Contains(ruleNames, name) || slices.Contains(clientFolders, name) {
		return true
	}
	return !isPassedOver(name) && (event.Op != fsnotify.Write || w.scan.places.hold(event.Name))
}

// keepLost puts back, until its grace is over, each skill of last that is gone, is broken, has given way to another
// of its id, or has a file less or an emptied one. That is how it looks in the middle of a save or a checkout.
// One that has made way for a new major version is not lost, so that the two change places in one step.
func (c *Contents) keepLost(last Contents, grace *watch.Grace, now time.Time) {
	current := map[string]*Skill{}
	for _, s := range c.Skills {
		current[s.ID] = s
	}
	var lost []string
	for _, was := range last.Skills {
		if is := current[was.ID]; is == nil || is.seemsCutShort(was) {
			lost = append(lost, was.ID)
		}
		delete(current, was.ID)
	}
	succeeded := map[string]bool{}
	for newID := range current {
		succeeded[skill.Lineage(newID)] = true
	}
	lost = slices.DeleteFunc(lost, func(id string) bool { return succeeded[skill.Lineage(id)] })
	kept := grace.Keep(lost, now)
	if len(kept) == 0 {
		return
	}
	c.Skills = slices.DeleteFunc(c.Skills, func(s *Skill) bool { return kept[s.ID] })
	for _, was := range last.Skills {
		if kept[was.ID] {
			c.Skills = append(c.Skills, was)
		}
	}
	c.settle()
	c.Problems, c.Err = last.Problems, last.Err
}

// seemsCutShort is false of a skill whose access has changed, which must not wait.
func (s *Skill) seemsCutShort(was *Skill) bool {
	return s.Access == was.Access && (s.filled < was.filled || s.file != was.file && !bytes.Equal(s.Native, was.Native))
}
