package importer

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/skill"
)

const (
	// recordFile is hidden, so that a skills folder passes over it.
	recordFile   = ".skillnode-import"
	recordFormat = 1
)

// record says what earlier imports wrote to a folder.
type record struct {
	Format int                `json:"format"`
	Files  map[string]written `json:"files"` // by name
}

type written struct {
	ID      string           `json:"id"`
	SHA256  string           `json:"sha256"`
	Native  string           `json:"native,omitzero"` // the SHA-256 of the native description
	Source  string           `json:"source"`
	Via     string           `json:"via,omitzero"`    // the configuration or sources file that named the source
	Origin  string           `json:"origin"`          // see convert.Draft
	Slot    string           `json:"slot"`            // the same for every version of one skill
	Access  skill.Access     `json:"access,omitzero"` // if the user chose it
	Release *convert.Release `json:"release,omitzero"`
}

func readRecord(root *os.Root) (record, error) {
	rec := record{Format: recordFormat, Files: map[string]written{}}
	content, err := root.ReadFile(recordFile)
	if errors.Is(err, fs.ErrNotExist) {
		return rec, nil
	}
	if err == nil {
		rec, err = parseRecord(content)
	}
	if err != nil {
		return rec, fmt.Errorf("cannot read %s: %w; without it, every file that differs from its source is kept as edited, so it is safe to delete",
			filepath.Join(root.Name(), recordFile), err)
	}
	return rec, nil
}

func parseRecord(content []byte) (record, error) {
	var rec record
	if err := json.Unmarshal(content, &rec); err != nil {
		return rec, err
	}
	if rec.Format != recordFormat || rec.Files == nil {
		return rec, fmt.Errorf("it is not a record of format %d", recordFormat)
	}
	for name, file := range rec.Files {
		if name != fileName(file.ID) || !convert.CouldBeID(file.ID) {
			return rec, fmt.Errorf("import cannot have written %.80q", name)
		}
	}
	return rec, nil
}

// save leaves the file alone if it would not change.
func (rec record) save(root *os.Root) error {
	content, err := json.Marshal(rec, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	content = append(content, '\n')
	if old, _ := root.ReadFile(recordFile); len(rec.Files) == 0 && old == nil || convert.Digest(old) == convert.Digest(content) {
		return nil
	}
	return replaceFile(root, recordFile, content)
}

// replaceFile never shows a half-written file to a node that watches the folder.
func replaceFile(root *os.Root, name string, content []byte) error {
	scratch := recordFile + "-" + rand.Text()
	err := root.WriteFile(scratch, content, 0o644)
	if err == nil {
		err = root.Rename(scratch, name)
	}
	if err != nil {
		_ = root.Remove(scratch)
		return fmt.Errorf("cannot write %s: %w", filepath.Join(root.Name(), name), err)
	}
	return nil
}

var windowsDevice = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)\.`)

// fileName is the same file on every file system.
func fileName(id string) string {
	name := strings.ToLower(id) + ".json"
	if windowsDevice.MatchString(name) {
		return "_" + name
	}
	return name
}

// maskSources brings up to date the URLs that the first release recorded with their opaque segments.
func (rec record) maskSources(sources []*convert.Source) {
	locations := map[string]string{}
	for _, src := range sources {
		if _, fingerprint, ok := strings.Cut(src.Location, "#"); ok && src.Digest == "" {
			locations[fingerprint] = src.Location
		}
	}
	for name, file := range rec.Files {
		_, fingerprint, _ := strings.Cut(file.Source, "#")
		file.Source = cmp.Or(locations[fingerprint], file.Source)
		rec.Files[name] = file
	}
}
