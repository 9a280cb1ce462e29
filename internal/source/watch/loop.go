// Package watch has what the sources that follow files share: the loop that notices
// changes, stamps that show one without a read, and a grace for what vanishes in a move.
package watch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// maxQuiets bounds the wait for changes to pause, so that a file which is saved without end is still read.
	maxQuiets = 5
	// pollInterval paces the look at what no event tells of, and sweepInterval that at all folders, in case an event was lost.
	pollInterval  = 150 * time.Millisecond
	sweepInterval = 5 * time.Second
	// Where there is much to look at, each rests this many times as long as it works.
	pollRest  = 5
	sweepRest = 200
)

// A Loop tells a reader when its files may have changed. It goes by the system's events, and polls
// only the folders that the system has no watch for. It is for one goroutine.
type Loop struct {
	// Quiet is how long changes must pause before the reader hears of them, so that it sees a save whole.
	Quiet time.Duration
	// Matters, unless nil, picks the events to pass on.
	Matters func(fsnotify.Event) bool
	// PollOnly does without events, and NoSweep without the look for lost ones, so that a test can tell which found a change.
	PollOnly, NoSweep bool

	folders folders
	paths   paths

	touched     map[string]bool
	first, last time.Time // of the changes in touched
}

// Watch replaces what is watched: the entries of dirs, which hold that many between them, and some single
// paths, whose links are followed. Whatever is new counts as changed, as it may have since it was read.
func (l *Loop) Watch(dirs map[string]fs.FileInfo, entries int, single ...string) {
	l.folders.replace(dirs, !l.PollOnly && canWatch(entries), l.touch)
	l.paths.replace(single, l.touch)
}

// Run calls read with the paths that may have changed, until ctx ends. A folder among them stands for all its entries.
// It also calls read at the time that read last returned, unless that is zero. Read may call Watch.
func (l *Loop) Run(ctx context.Context, read func(touched map[string]bool) (again time.Time)) {
	defer l.folders.close()
	var again, nextPoll time.Time
	nextSweep := time.Now().Add(sweepInterval)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case event := <-l.folders.events:
			l.notice(event)
		case err := <-l.folders.errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				nextSweep = time.Time{}
			}
		case <-timer.C:
			nextPoll = whenDue(nextPoll, pollInterval, pollRest, l.poll)
			nextSweep = whenDue(nextSweep, sweepInterval, sweepRest, l.sweep)
			if due := l.due(again); !due.IsZero() && !time.Now().Before(due) {
				touched := l.touched
				l.touched = nil
				again = read(touched)
			}
		}
		wake := slices.MinFunc([]time.Time{nextPoll, nextSweep, cmp.Or(l.due(again), nextPoll)}, time.Time.Compare)
		timer.Reset(time.Until(wake))
	}
}

func (l *Loop) poll() {
	l.paths.poll(l.touch)
	l.folders.poll(false, l.touch)
}

func (l *Loop) sweep() { l.folders.poll(!l.NoSweep, l.touch) }

// whenDue does work if its time has come, and returns when it is next due.
func whenDue(due time.Time, interval time.Duration, rest int, work func()) time.Time {
	began := time.Now()
	if began.Before(due) {
		return due
	}
	work()
	return time.Now().Add(max(interval, time.Duration(rest)*time.Since(began)))
}

func (l *Loop) notice(event fsnotify.Event) {
	event.Name = filepath.Clean(event.Name)
	if l.folders.notice(event) || l.Matters == nil || l.Matters(event) {
		l.touch(event.Name)
	}
}

func (l *Loop) touch(path string) {
	l.last = time.Now()
	if l.touched == nil {
		l.touched, l.first = map[string]bool{}, l.last
	}
	l.touched[path] = true
}

// due returns when to read next, or zero.
func (l *Loop) due(again time.Time) time.Time {
	if l.touched == nil {
		return again
	}
	paused := l.last.Add(l.Quiet)
	return slices.MinFunc([]time.Time{paused, l.first.Add(maxQuiets * l.Quiet), cmp.Or(again, paused)}, time.Time.Compare)
}
