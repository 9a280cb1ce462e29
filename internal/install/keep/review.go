package keep

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/mod/semver"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/skill"
)

// scriptPath matches what an agent would hand to an interpreter, which needs no executable bit.
var scriptPath = regexp.MustCompile(
	`(?i)(^|/)(scripts|bin|hooks)/|(^|/)Makefile$|\.((ba|z|fi)?sh|py|[cm]?[jt]s|rb|pl|php|lua|r|go|psm?1|bat|cmd|vbs|applescript)$`)

// A Review says how a skill's new record differs from its last. It is zero where there was none.
type Review struct {
	PreviousVersion string   `json:"previous_version,omitzero"` // set if it differs
	Downgrade       bool     `json:"downgrade,omitzero"`
	Changes         []Change `json:"changes,omitempty"`
	Diff            string   `json:"diff,omitzero"` // unified; only of a dry run
}

// ChangeKind is what happened to a file.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "added"
	Changed ChangeKind = "changed"
	Deleted ChangeKind = "deleted"
)

// A Change is one file that differs.
type Change struct {
	Path   string     `json:"path"`
	Kind   ChangeKind `json:"change"`
	Script bool       `json:"script,omitzero"`
	// Executable is the file's new bit, if that has changed. An added file had none.
	Executable *bool `json:"executable,omitzero"`

	before, after skill.File // zero if there is none
}

func reviewOf(was, next *install.Record) (r Review) {
	if was == nil {
		return r
	}
	if was.Version != next.Version {
		r.PreviousVersion = was.Version
	}
	from, to := "v"+was.Version, "v"+next.Version
	if was.Version == "" {
		from, to = majorOf(was.ID), majorOf(next.ID)
	}
	r.Downgrade = semver.Compare(to, from) < 0

	left := map[string]skill.File{}
	for _, f := range was.Files {
		left[f.Path] = f
	}
	for _, f := range next.Files {
		if before := left[f.Path]; before != f {
			r.Changes = append(r.Changes, changeOf(before, f))
		}
		delete(left, f.Path)
	}
	for _, f := range left {
		r.Changes = append(r.Changes, changeOf(f, skill.File{}))
	}
	slices.SortFunc(r.Changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return r
}

// majorOf returns "v2" for "skills.notes-v2".
func majorOf(id string) string { return strings.TrimPrefix(id, skill.Lineage(id)+"-") }

func changeOf(before, after skill.File) Change {
	c := Change{Path: cmp.Or(after.Path, before.Path), Kind: Changed, before: before, after: after}
	c.Script = before.Executable || after.Executable || scriptPath.MatchString(c.Path)
	if before.Path == "" {
		c.Kind = Added
	}
	if after.Path == "" {
		c.Kind = Deleted
	} else if after.Executable != before.Executable {
		c.Executable = &after.Executable
	}
	return c
}

// diff returns the changes from an entry's record to a release. Its paths start with the skill's name.
func (k Keeper) diff(ctx context.Context, e install.Entry, next release, changes []Change) (string, error) {
	var text strings.Builder
	for _, c := range changes {
		if c.before.SHA256 == c.after.SHA256 {
			continue
		}
		file := path.Join(e.Name, c.Path)
		from, to := "/dev/null", "/dev/null"
		var before, after []byte
		var err error
		if c.Kind != Deleted {
			to = "b/" + file
			if after, err = next.fetch.Checked(ctx, c.after); err != nil {
				return "", err
			}
		}
		if c.Kind != Added {
			from = "a/" + file
			if before, err = k.contentsBefore(ctx, e, c.before); err != nil {
				fmt.Fprintf(&text, "The recorded %s is not to be had, so it is shown as if it were empty\n", file)
			}
		}
		if view.IsText(before) && view.IsText(after) {
			text.WriteString(udiff.Unified(from, to, string(before), string(after)))
		} else {
			fmt.Fprintf(&text, "Binary files %s and %s differ\n", from, to)
		}
	}
	return text.String(), nil
}

func (k Keeper) contentsBefore(ctx context.Context, e install.Entry, f skill.File) ([]byte, error) {
	if data := k.Dir.Read(e.Name, f); data != nil {
		return data, nil
	}
	r, err := k.Network.recorded(ctx, e.Record)
	if err != nil {
		return nil, err
	}
	return r.fetch.Checked(ctx, f)
}
