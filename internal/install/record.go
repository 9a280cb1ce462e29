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
	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/skill"
)

const privateMarkText = "This skill is not public. skillnode publishes no folder that holds this file.\n"

const recordVersion = 1

// A record says what was installed in one folder.
type record struct {
	Version   int          `json:"version"`
	ID        string       `json:"id"`
	Publisher string       `json:"publisher"`
	Files     []skill.File `json:"files"`
}

// readRecord returns nil if there is none.
func readRecord(folder string) (*record, error) {
	path := guard.RecordPath(folder)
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
	path := guard.RecordPath(folder)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return json.MarshalWrite(w, r, jsontext.WithIndent("  ")) })
}
