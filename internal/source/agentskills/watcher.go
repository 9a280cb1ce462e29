package agentskills

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/source/watch"
)

const (
	// A scan waits until events have paused for quietTime, so that it sees a save whole. A busy file delays it by maxDelay at most.
	quietTime = 100 * time.Millisecond
	maxDelay  = 500 * time.Millisecond
	// probeInterval paces the check that the folder is the same one, of which no event tells.
	probeInterval = 500 * time.Millisecond
	// sweepInterval paces the scans that catch lost events. blindSweepInterval replaces it while events cannot be relied on.
	sweepInterval      = time.Minute
	blindSweepInterval = 500 * time.Millisecond
	// In a large folder those scans rest this many times as long as they work.
	restFactor = 20
)

// A Watcher follows a folder.
type Watcher struct {
	notifier *watch.Notifier
	scan     *scan
	contents Contents // as last reported
	grace    watch.Grace

	touched    map[string]bool // paths with an event since the last scan
	lostEvents bool
	// The first and last event since the last scan, or zero.
	firstEvent, lastEvent time.Time
	nextSweep             time.Time
}

// NewWatcher reads a folder, as Read does.
func NewWatcher(f Folder) (*Watcher, Contents) {
	w := &Watcher{scan: newScan(f, nil, nil), touched: map[string]bool{}}
	w.contents = w.scan.contents()
	return w, w.contents
}

// Follow calls report with each change, until ctx ends.
func (w *Watcher) Follow(ctx context.Context, report func(Contents)) {
	if w.notifier == nil {
		w.notifier = watch.NewNotifier()
	}
	defer w.notifier.Close()
	w.notifier.Follow(w.scan.dirs, w.scan.count)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.notifier.Events:
			if !w.matters(event) {
				continue
			}
			w.touched[filepath.Clean(event.Name)] = true
			w.noteEvent()
		case err := <-w.notifier.Errors:
			w.lostEvents = w.lostEvents || errors.Is(err, fsnotify.ErrEventOverflow)
			w.noteEvent()
		case <-timer.C:
			if !time.Now().Before(w.due()) || w.scan.rootChanged() {
				w.refresh(report)
			}
		}
		timer.Reset(min(time.Until(w.due()), probeInterval))
	}
}

// matters is false of hidden files, and of writes to those that are in no skill, such as a log.
func (w *Watcher) matters(event fsnotify.Event) bool {
	name := filepath.Base(event.Name)
	if _, watched := w.scan.dirs[event.Name]; watched || name == kubernetesData || name == install.RecordsFolder || slices.Contains(clientFolders, name) {
		return true
	}
	return !isPassedOver(name) &&
		(event.Op != fsnotify.Write || w.scan.places.hold(event.Name))
}

func (w *Watcher) noteEvent() {
	w.lastEvent = time.Now()
	w.firstEvent = cmp.Or(w.firstEvent, w.lastEvent)
}

// due returns when to scan next.
func (w *Watcher) due() time.Time {
	times := []time.Time{w.nextSweep, cmp.Or(w.grace.Due, w.nextSweep)}
	if !w.firstEvent.IsZero() {
		times = append(times, w.lastEvent.Add(quietTime), w.firstEvent.Add(maxDelay))
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func (w *Watcher) refresh(report func(Contents)) {
	start := time.Now()
	w.scan = newScan(w.scan.Folder, w.scan, func(path string) bool { return w.lostEvents || w.touched[path] })
	clear(w.touched)
	w.lostEvents, w.firstEvent = false, time.Time{}
	if w.notifier.Follow(w.scan.dirs, w.scan.count) {
		w.noteEvent()
	}
	interval := blindSweepInterval
	if w.notifier.Complete {
		interval = sweepInterval
	}
	w.nextSweep = time.Now().Add(max(interval, restFactor*time.Since(start)))
	next := w.scan.contents()
	next.keepLost(w.contents, &w.grace, start)
	if !next.equal(w.contents) {
		w.contents = next
		report(next)
	}
}

// keepLost puts back, until its grace is over, each skill of last that is gone, is broken, has given way to another
// of its id, or has a file less or an emptied one. That is how it looks in the middle of a save or a checkout.
func (c *Contents) keepLost(last Contents, grace *watch.Grace, now time.Time) {
	current := map[string]*Skill{}
	for _, s := range c.Skills {
		current[s.ID] = s
	}
	var lost []string
	for _, was := range last.Skills {
		if is := current[was.ID]; is == nil || is.filled < was.filled || is.file != was.file && !bytes.Equal(is.Native, was.Native) {
			lost = append(lost, was.ID)
		}
	}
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
