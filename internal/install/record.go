package install

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/base/atomicfile"
	"github.com/skillnode/skillnode/skill"
)

// RecordsFolder is beside the installed skills, so that each of those is identical to its source.
const RecordsFolder = ".skillnode"

// PrivateMark is a file in the folder of a skill that is not public. It travels with a copy, which the record does not.
const PrivateMark = ".skillnode-private"

const privateMarkText = "This skill is not public. skillnode publishes no folder that holds this file.\n"

const recordVersion = 1

// RecordPath returns the file that says what was installed in a folder.
func RecordPath(folder string) string {
	return filepath.Join(filepath.Dir(folder), RecordsFolder, filepath.Base(folder))
}

// Wrote reports whether the skill in a folder was installed.
func Wrote(folder string) bool {
	_, err := os.Lstat(RecordPath(folder))
	return err == nil
}

// A record says what was installed in one folder.
type record struct {
	Version   int          `json:"version"`
	ID        string       `json:"id"`
	Publisher string       `json:"publisher"`
	Files     []skill.File `json:"files"`
}

// readRecord returns nil if there is none.
func readRecord(folder string) (*record, error) {
	path := RecordPath(folder)
	data, err := skill.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil || r.Version != recordVersion {
		return nil, fmt.Errorf("its record, %s, is damaged or from a later release", path)
	}
	return &r, nil
}

func (r *record) write(folder string) error {
	path := RecordPath(folder)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return json.MarshalWrite(w, r, jsontext.WithIndent("  ")) })
}
