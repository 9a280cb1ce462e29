package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/base/escape"
	"github.com/skillnode/skillnode/internal/convert"
)

// Report says what an import did. Files are named relative to the output
// folder. Its text holds no credentials and no control characters.
type Report struct {
	Written   []string         `json:"written"`   // new, or updated from a source that changed
	Unchanged []string         `json:"unchanged"` // already as they would be written
	Kept      []string         `json:"kept"`      // left alone, because the user edited or renamed them
	Replaced  []string         `json:"replaced"`  // removed, unedited, because the skill has a new id
	Stale     []string         `json:"stale"`     // left alone, though their source no longer has the skill
	Pruned    []string         `json:"pruned"`    // stale, unedited and removed
	Skipped   []convert.Remark `json:"skipped"`   // what a source holds and could not be imported
	Failed    []convert.Remark `json:"failed"`    // sources that could not be read
	Notes     []convert.Remark `json:"notes"`     // what to check before publishing
	Counts    Counts           `json:"counts"`
}

// Counts are the lengths of a report's lists.
type Counts struct {
	Written   int `json:"written"`
	Unchanged int `json:"unchanged"`
	Kept      int `json:"kept"`
	Replaced  int `json:"replaced"`
	Stale     int `json:"stale"`
	Pruned    int `json:"pruned"`
	Skipped   int `json:"skipped"`
	Failed    int `json:"failed"`
}

// String returns the counts on one line.
func (c Counts) String() string {
	line := fmt.Sprintf("%d written, %d unchanged, %d kept as edited, %d skipped", c.Written, c.Unchanged, c.Kept, c.Skipped)
	if c.Replaced+c.Stale > 0 {
		line += fmt.Sprintf(", %d replaced, %d stale", c.Replaced, c.Stale)
	}
	if c.Pruned > 0 {
		line += fmt.Sprintf(", %d pruned", c.Pruned)
	}
	if c.Failed > 0 {
		line += fmt.Sprintf("; %d of the sources failed", c.Failed)
	}
	return line
}

// finish counts the lists, and names files as the user typed them.
func (r *Report) finish(typed map[string]string) {
	slices.Sort(r.Written)
	slices.Sort(r.Unchanged)
	for _, remarks := range [][]convert.Remark{r.Skipped, r.Failed, r.Notes} {
		for i, remark := range remarks {
			remarks[i].Source = escape.Line(cmp.Or(typed[remark.Source], remark.Source))
		}
	}
	r.Counts = Counts{len(r.Written), len(r.Unchanged), len(r.Kept), len(r.Replaced), len(r.Stale), len(r.Pruned), len(r.Skipped), len(r.Failed)}
}

func (r *Report) failure() error {
	var errs []error
	for _, failed := range r.Failed {
		errs = append(errs, errors.New(failed.String()))
	}
	return errors.Join(errs...)
}

// Summary returns a line for each remark, but only one for the many of a source that have the same reason.
func Summary(remarks []convert.Remark) []string {
	const named = 3
	var order []convert.Remark
	items := map[convert.Remark][]string{}
	for _, remark := range remarks {
		group := convert.Remark{Source: remark.Source, Reason: remark.Reason}
		if items[group] == nil {
			order = append(order, group)
		}
		items[group] = append(items[group], remark.Item)
	}
	var lines []string
	for _, group := range order {
		all := items[group]
		if len(all) > named {
			all = []string{fmt.Sprintf("%s and %d more", strings.Join(all[:named], ", "), len(all)-named)}
		}
		for _, item := range all {
			group.Item = item
			lines = append(lines, group.String())
		}
	}
	return lines
}
