package mirror

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/skillnode/skillnode/internal/base/atomicfile"
	"github.com/skillnode/skillnode/skill"
)

// savedCopy is a provider's last good index as a file, whose modification time is when the provider last confirmed it.
type savedCopy struct {
	dir, url string // with no dir, nothing is saved
	saved    *skill.Index
}

func (c *savedCopy) path() string {
	return filepath.Join(c.dir, fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(c.url))))
}

// load returns nil if there is no usable copy, which the next poll mends.
func (c *savedCopy) load() (index *skill.Index, confirmed time.Time) {
	if c.dir == "" {
		return nil, time.Time{}
	}
	info, err := os.Stat(c.path())
	if err != nil {
		return nil, time.Time{}
	}
	data, _ := skill.ReadFile(c.path()) // what cannot be read does not parse
	index, _ = parse(data)
	return index, info.ModTime()
}

func (c *savedCopy) save(index *skill.Index, confirmed time.Time) error {
	if c.dir == "" || index == c.saved && os.Chtimes(c.path(), confirmed, confirmed) == nil {
		return nil
	}
	if err := c.write(index, confirmed); err != nil {
		_ = os.Remove(c.path()) // or a restart would bring back what the provider has withdrawn
		return fmt.Errorf("cannot save a copy for the next start: %w", err)
	}
	c.saved = index
	return nil
}

func (c *savedCopy) write(index *skill.Index, confirmed time.Time) error {
	data, err := skill.Encode(index)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	err = atomicfile.Write(c.path(), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return os.Chtimes(c.path(), confirmed, confirmed)
}
