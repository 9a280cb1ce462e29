package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/install/guard"
)

// maxNamed is how many edited files a refusal names.
const maxNamed = 5

// Condition is how a skill's folder stands to its record.
type Condition int

// The conditions.
const (
	Intact    Condition = iota // it has the recorded bytes
	Converted                  // it has them but for line ends
	Stale                      // it is as it was installed, and the record has changed since
	Missing
	Edited // or for another reason not known to be as it was installed
)

// An Entry is one name in a Dir.
type Entry struct {
	Name string
	// Record is nil if there is none, or if Err says what is wrong with it.
	Record *Record
	Err    error
	// Unrecorded says that the record has been deleted since the skill was installed here. Record is then the receipt.
	Unrecorded bool
	Condition  Condition
	// Difference ends a sentence about a folder that is Stale, Missing or Edited.
	Difference string
}

// Matches reports whether the folder has the record's files, whatever their line ends.
func (e Entry) Matches() bool { return e.Condition == Intact || e.Condition == Converted }

// Records returns the entries that have a record, or had one, without looking at their folders.
func (d *Dir) Records() ([]Entry, error) {
	var names []string
	for _, folder := range []string{guard.RecordsFolder, guard.LocalFolder, guard.StagingFolder} {
		found, err := namesIn(filepath.Join(d.path, folder))
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	var entries []Entry
	for _, name := range slices.Compact(names) {
		if e := d.readEntry(name); e.Record != nil || e.Err != nil {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// List is Records with each folder's condition.
func (d *Dir) List() ([]Entry, error) {
	entries, err := d.Records()
	var hashing errgroup.Group
	hashing.SetLimit(runtime.GOMAXPROCS(0))
	for i, e := range entries {
		hashing.Go(func() error {
			entries[i].Condition, entries[i].Difference = d.condition(e)
			return nil
		})
	}
	return entries, errors.Join(err, hashing.Wait())
}

func (d *Dir) readEntry(name string) Entry {
	e := Entry{Name: name, Record: d.stage(name).swappedIn()}
	if e.Record == nil {
		e.Record, e.Err = readRecord(d.recordPath(name), name)
	}
	if e.Record == nil && e.Err == nil && exists(d.Folder(name)) {
		e.Record = d.receipt(name)
		e.Unrecorded = e.Record != nil
	}
	return e
}

// receipt returns nil if there is none that can be read. That only makes a refusal likelier.
func (d *Dir) receipt(name string) *Record {
	r, _ := readRecord(d.receiptPath(name), name)
	return r
}

func (d *Dir) condition(e Entry) (c Condition, difference string) {
	info, err := os.Lstat(d.Folder(e.Name))
	switch {
	case e.Err != nil:
		return Edited, fmt.Sprintf("may have edits: %v", e.Err)
	case errors.Is(err, fs.ErrNotExist):
		return Missing, "is missing"
	case err != nil:
		return Edited, fmt.Sprintf("may have edits: %v", err)
	case !info.IsDir():
		return Edited, "is a link or a file"
	case e.Record == nil:
		return Edited, "was not installed by skillnode"
	}
	found := compare(d.Folder(e.Name), e.Record.Files)
	switch {
	case found.exact():
		return Intact, ""
	case len(found.edits) == 0:
		return Converted, ""
	}
	edits, verdict := found.edits, "differs from its record, and may have your edits: "
	if receipt := d.receipt(e.Name); receipt != nil {
		edits, verdict = compare(d.Folder(e.Name), receipt.Files).edits, "has your edits: "
	}
	if len(edits) == 0 {
		return Stale, "has another version than its record"
	}
	if len(edits) > maxNamed {
		edits = append(edits[:maxNamed], fmt.Sprintf("and %d more", len(edits)-maxNamed))
	}
	return Edited, verdict + strings.Join(edits, ", ")
}
