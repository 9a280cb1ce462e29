package history

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/skill"
)

const (
	format    = 1
	indexName = "index.json"
	// blockSize is the least that a file counts for, as on a disk.
	blockSize = 4 << 10
)

// A folder has one skill's index, and each of its files once, named by hash. Nothing in it is flushed:
// every file is checked when it is read, so a power cut can lose a version but not change one.
type folder string

type index struct {
	Format   int          `json:"version"`
	ID       string       `json:"id"`
	Access   skill.Access `json:"access"`
	Versions []version    `json:"versions"` // oldest first; never empty
}

type version struct {
	At    time.Time    `json:"at"`
	Files []skill.File `json:"files"`
}

func (h *History) folderOf(id string) folder {
	return folder(filepath.Join(h.dir, skill.Digest(sha256.Sum256([]byte(id))).String()))
}

func (d folder) pathOf(hash skill.Digest) string { return filepath.Join(string(d), hash.String()) }

func (d folder) readIndex() (x index, err error) {
	data, err := os.ReadFile(filepath.Join(string(d), indexName))
	if err != nil {
		return x, err
	}
	if err := json.Unmarshal(data, &x); err != nil {
		return x, err
	}
	if x.Format != format || len(x.Versions) == 0 {
		return x, errors.New("not an index of versions")
	}
	return x, nil
}

// copyIn writes those of a skill's files that are not held, and reports whether the folder now has them all.
func (d folder) copyIn(s Skill, held map[skill.Digest]skill.File) (whole bool, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return false, err
	}
	for _, f := range s.Files {
		if _, isHeld := held[f.SHA256]; isHeld {
			continue
		}
		data := s.Read(f)
		if data == nil {
			return false, nil
		}
		if err := os.WriteFile(d.pathOf(f.SHA256), data, 0o600); err != nil {
			return false, err
		}
	}
	return true, nil
}

// writeIndex replaces the index in one step, and then deletes all that it does not list.
func (d folder) writeIndex(x index) error {
	data, err := json.Marshal(x)
	if err != nil {
		return err
	}
	path := filepath.Join(string(d), indexName)
	if err = os.WriteFile(path+".new", data, 0o600); err == nil {
		err = os.Rename(path+".new", path)
	}
	return errors.Join(err, d.sweep(filesOf(x.Versions)))
}

func (d folder) sweep(listed map[skill.Digest]skill.File) error {
	wanted := map[string]bool{indexName: true}
	for hash := range listed {
		wanted[hash.String()] = true
	}
	entries, err := os.ReadDir(string(d))
	errs := []error{err}
	for _, entry := range entries {
		if !wanted[entry.Name()] {
			errs = append(errs, os.Remove(filepath.Join(string(d), entry.Name())))
		}
	}
	return errors.Join(errs...)
}

func filesOf(versions []version) map[skill.Digest]skill.File {
	files := map[skill.Digest]skill.File{}
	for _, v := range versions {
		for _, f := range v.Files {
			files[f.SHA256] = f
		}
	}
	return files
}

func (x index) summary() summary {
	s := summary{oldest: x.Versions[0].At}
	present := filesOf(x.Versions[len(x.Versions)-1:])
	for hash, f := range filesOf(x.Versions) {
		if _, isPresent := present[hash]; !isPresent {
			s.earlierBytes += max(f.Size, blockSize)
		}
	}
	return s
}
