package convert

import (
	"errors"
	"fmt"
	"strings"

	"github.com/skillnode/skillnode/internal/cli/terminal"
)

// Report says what an import did. Files are named relative to the output
// folder. Its text holds no credentials and no control characters.
type Report struct {
	Written   []string `json:"written"`   // new, or updated from a source that changed
	Unchanged []string `json:"unchanged"` // already as they would be written
	Kept      []string `json:"kept"`      // left alone, because the user edited or renamed them
	Replaced  []string `json:"replaced"`  // removed, unedited, because the skill has a new id
	Stale     []string `json:"stale"`     // left alone, though their source no longer has the skill
	Skipped   []Remark `json:"skipped"`   // what a source holds and could not be imported
	Failed    []Remark `json:"failed"`    // sources that could not be read
	Notes     []Remark `json:"notes"`     // what to check before publishing
	Counts    Counts   `json:"counts"`
}

// Counts are the lengths of a report's lists.
type Counts struct {
	Written   int `json:"written"`
	Unchanged int `json:"unchanged"`
	Kept      int `json:"kept"`
	Replaced  int `json:"replaced"`
	Stale     int `json:"stale"`
	Skipped   int `json:"skipped"`
	Failed    int `json:"failed"`
}

// Remark is about a source, or about one tool, server or skill in it.
type Remark struct {
	Source string `json:"source"`
	Item   string `json:"item,omitzero"`
	Reason string `json:"reason"`
}

// String returns the remark on one line.
func (r Remark) String() string {
	if r.Item == "" {
		return r.Source + ": " + r.Reason
	}
	return r.Source + ": " + r.Item + ": " + r.Reason
}

// String returns the counts on one line.
func (c Counts) String() string {
	line := fmt.Sprintf("%d written, %d unchanged, %d kept as edited, %d skipped", c.Written, c.Unchanged, c.Kept, c.Skipped)
	if c.Replaced+c.Stale > 0 {
		line += fmt.Sprintf(", %d replaced, %d stale", c.Replaced, c.Stale)
	}
	if c.Failed > 0 {
		line += fmt.Sprintf("; %d of the sources failed", c.Failed)
	}
	return line
}

func (r *Report) count() {
	r.Counts = Counts{len(r.Written), len(r.Unchanged), len(r.Kept), len(r.Replaced), len(r.Stale), len(r.Skipped), len(r.Failed)}
}

func (r *Report) failure() error {
	var errs []error
	for _, failed := range r.Failed {
		errs = append(errs, errors.New(failed.String()))
	}
	return errors.Join(errs...)
}

func (s *source) remark(item, reason string) Remark {
	safe := func(text string, limit int) string {
		return terminal.Line(clip(s.secrets.hide(embeddedURL.ReplaceAllStringFunc(text, displayURL)), limit))
	}
	return Remark{Source: terminal.Line(s.shown), Item: safe(item, 200), Reason: safe(reason, 2000)}
}

// clip shortens text to about limit bytes.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
