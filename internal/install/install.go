package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// maxFetches is how many files of one skill are asked for at once.
const maxFetches = 8

const privateMarkText = "This skill is not public. skillnode publishes no folder that holds this file.\n"

// ErrInTheWay is wrapped by the refusals that force overrides.
var ErrInTheWay = errors.New("nothing was written")

// Fetch returns the contents of one of a skill's files. It is called from several goroutines.
type Fetch func(context.Context, skill.File) ([]byte, error)

// Checked is f, but fails where the contents are not the file's.
func (f Fetch) Checked(ctx context.Context, file skill.File) ([]byte, error) {
	if f == nil { // the caller had found every file in the folder
		return nil, fmt.Errorf("%s has just changed; try again", file.Path)
	}
	data, err := f(ctx, file)
	if err == nil && !file.Matches(data) {
		err = errors.New("it is not the file that the skill listed; if the skill has just changed, try again")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return data, nil
}

// Request says what a skill's folder is to hold.
type Request struct {
	// Name and Record come from NewRecord, or from an Entry.
	Name   string
	Record *Record
	// Access is empty if it is not known. The folder then keeps its mark, or its lack of one.
	Access skill.Access
	// Fetch is asked only for the files that the folder lacks.
	Fetch Fetch
	// Replaces, unless nil, is a version that the folder may hold though it has no receipt for it.
	Replaces []skill.File
	// Force replaces whatever has the name.
	Force bool
	// Exact also rewrites a folder that is only Converted.
	Exact bool
}

// Outcome is what became of a skill's folder.
type Outcome string

// The outcomes.
const (
	Installed Outcome = "installed"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Removed   Outcome = "removed"
)

// Result says what was done.
type Result struct {
	Outcome Outcome      `json:"outcome"`
	Folder  string       `json:"folder"`
	Files   []skill.File `json:"files"`
}

// Put installs or updates a skill. It writes nothing until it has every file, and has checked it.
func (d *Dir) Put(ctx context.Context, req Request) (Outcome, error) {
	was, outcome, err := d.plan(req)
	if err != nil {
		return "", err
	}
	if outcome == Unchanged && was.Record == nil && was.Err == nil && !req.Force {
		return Unchanged, nil // it is the user's own, and may be the very folder that is published
	}
	var contents [][]byte
	if outcome != Unchanged {
		if contents, err = d.gather(ctx, req); err != nil {
			return "", err
		}
	}
	if err := d.beginWriting(ctx); err != nil {
		return "", err
	}
	if outcome == Unchanged {
		return Unchanged, errors.Join(d.setMark(d.Folder(req.Name), req), d.setRecord(was, req.Record))
	}
	return d.replace(req, contents)
}

// Plan returns what Put would do, or why it would refuse.
func (d *Dir) Plan(req Request) (Outcome, error) {
	_, outcome, err := d.plan(req)
	return outcome, err
}

func (d *Dir) plan(req Request) (was Entry, outcome Outcome, err error) {
	was = d.readEntry(req.Name)
	was.Condition, was.Difference = d.condition(was)
	holds := was.Condition != Missing && d.Holds(req.Name, req.Record.Files)
	unedited := holds || req.Replaces != nil && d.Holds(req.Name, req.Replaces)
	if obstacle := obstacle(was, req.Record, unedited); obstacle != "" && !req.Force {
		return was, "", d.refusal(req.Name, obstacle)
	}
	switch {
	case was.Condition == Missing:
		return was, Installed, nil
	case was.Condition == Converted && !req.Exact && slices.Equal(was.Record.Files, req.Record.Files):
		return was, Unchanged, nil
	case holds && compare(d.Folder(req.Name), req.Record.Files).exact():
		return was, Unchanged, nil
	}
	return was, Updated, nil
}

// obstacle says what would be lost if an entry made way for next, or is empty. unedited says that its files are a publisher's.
func obstacle(was Entry, next *Record, unedited bool) string {
	switch r := was.Record; {
	case r != nil && !r.IsFrom(listing.Publisher{PeerID: next.Publisher, Member: next.Member}):
		return "is from another publisher, " + problem.Who(r.Publisher, r.Member)
	case r != nil && skill.Lineage(r.ID) != skill.Lineage(next.ID):
		return fmt.Sprintf("holds another skill, %q", r.ID)
	case was.Err != nil, was.Condition == Edited && !unedited:
		return was.Difference
	}
	return ""
}

func (d *Dir) refusal(name, obstacle string) error {
	return fmt.Errorf("%s %s; %w", d.Folder(name), obstacle, ErrInTheWay)
}

// gather returns the contents of each file, from the folder where that has them.
func (d *Dir) gather(ctx context.Context, req Request) ([][]byte, error) {
	contents := make([][]byte, len(req.Record.Files))
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(maxFetches)
	for i, f := range req.Record.Files {
		if contents[i] = d.Read(req.Name, f); contents[i] != nil {
			continue
		}
		fetches.Go(func() (err error) {
			contents[i], err = req.Fetch.Checked(ctx, f)
			return err
		})
	}
	return contents, fetches.Wait()
}

// replace builds the folder out of sight, and then swaps it in.
func (d *Dir) replace(req Request, contents [][]byte) (outcome Outcome, err error) {
	s := d.stage(req.Name)
	defer func() { err = errors.Join(err, s.recover()) }()
	if err := s.writeFiles(req.Record.Files, contents); err != nil {
		return "", err
	}
	if err := d.setMark(s.built(), req); err != nil {
		return "", err
	}
	was, outcome, err := d.plan(req) // it may have been edited or installed meanwhile
	if err != nil {
		return "", err
	}
	if err := s.writeRecords(req.Record, was.isRecordedAs(req.Record)); err != nil {
		return "", err
	}
	if err := s.swap(); err != nil {
		return "", err
	}
	return outcome, s.commit()
}

func (e Entry) isRecordedAs(r *Record) bool { return !e.Unrecorded && reflect.DeepEqual(e.Record, r) }

// Confirm notes that an entry's folder, which is Intact, has its record's files.
func (d *Dir) Confirm(e Entry) error { return d.setRecord(e, e.Record) }

// setRecord brings up to date the record and the receipt of a folder that has r's files.
func (d *Dir) setRecord(was Entry, r *Record) (err error) {
	receipt, _ := skill.ReadFile(d.receiptPath(was.Name)) // one that cannot be read is replaced
	if wanted, err := r.encode(); err != nil || was.isRecordedAs(r) && slices.Equal(receipt, wanted) {
		return err
	}
	s := d.stage(was.Name)
	defer func() { err = errors.Join(err, s.recover()) }()
	if err := s.writeRecords(r, was.isRecordedAs(r)); err != nil {
		return err
	}
	return s.commit()
}

// setMark gives a folder the mark of a skill that is not public, or takes it away.
func (d *Dir) setMark(folder string, req Request) error {
	mark := filepath.Join(folder, guard.PrivateMark)
	wasMarked := exists(filepath.Join(d.Folder(req.Name), guard.PrivateMark))
	switch {
	case req.Access == skill.Public, req.Access == "" && !wasMarked:
		return os.RemoveAll(mark)
	case exists(mark):
		return nil
	}
	return os.WriteFile(mark, []byte(privateMarkText), 0o666)
}

// Remove deletes an entry's folder, and then its record, so that a follower never finds the one without the other.
func (d *Dir) Remove(e Entry, force bool) (err error) {
	if e.Condition == Edited && !force {
		return d.refusal(e.Name, e.Difference)
	}
	s := d.stage(e.Name)
	defer func() { err = errors.Join(err, s.recover()) }()
	if err := s.takeAway(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.RemoveAll(d.recordPath(e.Name)), os.RemoveAll(d.receiptPath(e.Name)))
}
