// Package audit keeps a node's log of who did what: lines of JSON in rotated files, each
// handed to the system as it happens, so that killing the process loses none.
package audit

import (
	"bufio"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/DeRuina/timberjack"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxText bounds each piece of text in an event, in bytes.
const maxText = 4 << 10

// Kind is what happened.
type Kind string

// The kinds of event.
const (
	Invited      Kind = "invited"
	Joined       Kind = "joined"
	Regrouped    Kind = "groups_set"
	Removed      Kind = "removed"
	Left         Kind = "left"
	Refused      Kind = "refused"
	TokenAdded   Kind = "token_added"
	TokenRevoked Kind = "token_revoked"
	TokenExpired Kind = "token_expired"
	Published    Kind = "published"
	Changed      Kind = "changed"
	Withdrawn    Kind = "withdrawn"
	Read         Kind = "read"
	Called       Kind = "call"        // by one of this node's callers
	Served       Kind = "call_served" // for a peer
)

// The outcomes of a call.
const (
	CallDone       = "ok"
	CallToolFailed = "tool_error"
	CallNeedsInput = "input_required"
	CallRefused    = "refused" // it did not run
	CallFailed     = "failed"  // it ran, and gave no result
	CallMayHaveRun = "unknown"
)

// Event is one line of the log. It holds no secret. Its text may be a peer's or a file's, and is not safe to print raw.
type Event struct {
	Time    time.Time `json:"time"`
	Event   Kind      `json:"event"`
	Member  string    `json:"member,omitempty"` // the other party, by its name in a team
	Peer    string    `json:"peer,omitempty"`
	Token   string    `json:"token,omitempty"` // the name of the one that was used, or that the event is about
	Source  string    `json:"source,omitempty"`
	ID      string    `json:"id,omitempty"` // a skill's
	Access  string    `json:"access,omitempty"`
	Path    string    `json:"path,omitempty"` // of a file that was read, or that a skill came from
	Groups  []string  `json:"groups,omitempty"`
	Outcome string    `json:"outcome,omitempty"`
	Reason  string    `json:"reason,omitempty"` // of a call that failed
	Hash    string    `json:"hash,omitempty"`   // of all that a skill says
	// Milliseconds is how long a call took.
	Milliseconds   float64 `json:"duration_ms,omitzero"`
	OldDescription string  `json:"old_description,omitempty"`
	NewDescription string  `json:"new_description,omitempty"`
}

// Query selects events. The zero Query selects all.
type Query struct {
	Since  time.Time
	ID     string
	Member string
}

func (q Query) selects(e Event) bool {
	return !e.Time.Before(q.Since) && (q.ID == "" || e.ID == q.ID) && (q.Member == "" || strings.EqualFold(e.Member, q.Member))
}

// A series is a set of files with a budget of its own, so that a flood of one kind of event pushes out no other.
type series int

const (
	access series = iota
	skills
	uses
	refusals
)

// Each series has up to filesKept older files of fileMiB, and the present one.
const filesKept = 3

var allSeries = [...]struct {
	name    string
	fileMiB int
}{access: {"access", 2}, skills: {"skills", 8}, uses: {"uses", 16}, refusals: {"refusals", 1}}

func seriesOf(e Event) series {
	if e.Outcome == CallRefused {
		return refusals
	}
	switch e.Event {
	case Published, Changed, Withdrawn:
		return skills
	case Read, Called, Served:
		return uses
	case Refused:
		return refusals
	default:
		return access
	}
}

// Log is safe for concurrent use. A nil Log keeps nothing.
type Log struct {
	dir     string
	now     func() time.Time
	files   [len(allSeries)]*timberjack.Logger
	failure atomic.Pointer[error]
}

// Open returns the log in a folder, which it makes for the owner alone.
func Open(dir string, now func() time.Time) *Log {
	l := &Log{dir: dir, now: now}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		l.failure.Store(&err)
	}
	for i, s := range allSeries {
		l.files[i] = &timberjack.Logger{Filename: filepath.Join(dir, s.name+".jsonl"), MaxSize: s.fileMiB, MaxBackups: filesKept, FileMode: 0o600}
	}
	return l
}

// Add dates an event and writes it.
func (l *Log) Add(e Event) {
	if l == nil {
		return
	}
	e.Time = l.now().UTC()
	for _, text := range []*string{&e.ID, &e.Source, &e.Path, &e.Reason, &e.OldDescription, &e.NewDescription} {
		*text = (*text)[:min(len(*text), maxText)]
	}
	line, err := json.Marshal(&e, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = l.files[seriesOf(e)].Write(append(line, '\n'))
	}
	if err != nil {
		l.failure.Store(&err)
	}
}

// Failure returns the last reason why an event was lost, or nil.
func (l *Log) Failure() error {
	if l == nil || l.failure.Load() == nil {
		return nil
	}
	return *l.failure.Load()
}

// Close closes the files.
func (l *Log) Close() (err error) {
	if l != nil {
		for _, f := range l.files {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}

// Events yields the events that a query selects, oldest first.
func (l *Log) Events(q Query) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		if l == nil {
			return
		}
		type head struct {
			Event
			next func() (Event, bool)
		}
		var heads []*head
		for _, s := range allSeries {
			next, stop := iter.Pull(l.read(s.name, q))
			defer stop()
			if first, ok := next(); ok {
				heads = append(heads, &head{Event: first, next: next})
			}
		}
		for len(heads) > 0 {
			oldest := slices.MinFunc(heads, func(a, b *head) int { return a.Time.Compare(b.Time) })
			if !yield(oldest.Event) {
				return
			}
			var more bool
			if oldest.Event, more = oldest.next(); !more {
				heads = slices.DeleteFunc(heads, func(h *head) bool { return h == oldest })
			}
		}
	}
}

// Listed returns, by id, the last event of each skill that the log says is published.
func (l *Log) Listed() map[string]Event {
	listed := map[string]Event{}
	for e := range l.read(allSeries[skills].name, Query{}) {
		listed[e.ID] = e
		if e.Event == Withdrawn {
			delete(listed, e.ID)
		}
	}
	return listed
}

// read yields one series. An older file has its date after the name, and so sorts before the present one.
func (l *Log) read(name string, q Query) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		entries, _ := os.ReadDir(l.dir) // Failure says why there is no folder
		var files []*os.File
		for _, entry := range entries { // all at once, so that a rotation meanwhile hides none
			if !strings.HasPrefix(entry.Name(), name) {
				continue
			}
			if f, err := os.Open(filepath.Join(l.dir, entry.Name())); err == nil {
				defer f.Close()
				files = append(files, f)
			}
		}
		for _, f := range files {
			for e := range eventsIn(f) {
				if q.selects(e) && !yield(e) {
					return
				}
			}
		}
	}
}

// eventsIn passes over what a full disk or a power cut has left of a line, which the next event then follows at once.
func eventsIn(f *os.File) iter.Seq[Event] {
	const start = `{"time":` // no string in JSON has a bare quote
	return func(yield func(Event) bool) {
		lines := bufio.NewScanner(f)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			line := lines.Text()
			var e Event
			if json.Unmarshal([]byte(line[max(0, strings.LastIndex(line, start)):]), &e) == nil && !yield(e) {
				return
			}
		}
	}
}
