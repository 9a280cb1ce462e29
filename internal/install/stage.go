package install

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/skill"
)

// A stage is where a change to one skill is prepared. All that takes room on the disk is written here first,
// and the rest is renames: the folder, the record, the receipt. The change has happened once the folder is
// swapped in. From then on readers take the staged record for the real one, and any writer finishes the job.
type stage struct {
	dir        *Dir
	name, path string
}

func (d *Dir) stage(name string) stage {
	return stage{dir: d, name: name, path: filepath.Join(d.path, guard.StagingFolder, name)}
}

func (s stage) folder() string   { return s.dir.Folder(s.name) }
func (s stage) built() string    { return filepath.Join(s.path, "new") }
func (s stage) setAside() string { return filepath.Join(s.path, "old") }
func (s stage) record() string   { return guard.StagedRecordPath(s.folder()) }
func (s stage) receipt() string  { return filepath.Join(s.path, "receipt") }

func (s stage) writeFiles(files []skill.File, contents [][]byte) error {
	made := "" // the last folder, which the next file is most often in
	for i, f := range files {
		path := filepath.Join(s.built(), filepath.FromSlash(f.Path))
		mode := fs.FileMode(0o666)
		if f.Executable {
			mode = 0o777
		}
		if folder := filepath.Dir(path); folder != made {
			if err := os.MkdirAll(folder, 0o777); err != nil {
				return err
			}
			made = folder
		}
		if err := os.WriteFile(path, contents[i], mode); err != nil {
			return err
		}
	}
	return nil
}

// writeRecords writes the receipt last, so a whole one shows that all is staged. A record that is
// right already is left as it is, down to its line ends.
func (s stage) writeRecords(r *Record, recorded bool) error {
	data, err := r.encode()
	if err == nil {
		err = os.MkdirAll(s.path, 0o777)
	}
	if err == nil && !recorded {
		err = os.WriteFile(s.record(), data, 0o666)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(s.receipt(), data, 0o666)
}

// swap puts the built folder in place: in one step, where the file system can.
func (s stage) swap() error {
	if exists(s.folder()) {
		if exchange(s.built(), s.folder()) == nil {
			return nil
		}
		if err := os.Rename(s.folder(), s.setAside()); err != nil {
			return err
		}
	}
	return os.Rename(s.built(), s.folder())
}

// takeAway moves the folder here, to be deleted out of sight.
func (s stage) takeAway() error {
	if err := os.MkdirAll(s.path, 0o777); err != nil {
		return err
	}
	return os.Rename(s.folder(), filepath.Join(s.path, "removed"))
}

// swappedIn returns the staged record if the folder has its files, and otherwise nil.
func (s stage) swappedIn() *Record {
	if r, _ := readRecord(s.receipt(), s.name); r != nil && s.dir.Holds(s.name, r.Files) {
		return r
	}
	return nil
}

func (s stage) commit() error {
	if exists(s.record()) {
		if err := os.Rename(s.record(), s.dir.recordPath(s.name)); err != nil {
			return err
		}
	}
	return os.Rename(s.receipt(), s.dir.receiptPath(s.name))
}

// recover finishes a change whose folder is in place, undoes any other, and deletes the stage.
func (s stage) recover() (err error) {
	switch {
	case s.swappedIn() != nil:
		err = s.commit()
	case exists(s.setAside()) && !exists(s.folder()):
		err = os.Rename(s.setAside(), s.folder())
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(s.path)
}

func (d *Dir) recoverAll() error {
	names, err := namesIn(filepath.Join(d.path, guard.StagingFolder))
	for _, name := range names {
		s := d.stage(name)
		if info, statErr := os.Lstat(s.path); statErr == nil && info.IsDir() {
			err = errors.Join(err, s.recover())
		} else { // a link, through which nothing may be moved
			err = errors.Join(err, os.Remove(s.path))
		}
	}
	return err
}
