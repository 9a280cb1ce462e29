package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/keep"
	"github.com/skillnode/skillnode/internal/view"
)

type keepResult struct {
	Skills   []keep.Report `json:"skills"`
	Failures []failure     `json:"failures,omitempty"`
}

type failure struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// printReports prints what was done, and fails if any skill did. r is nil where no node was asked.
func printReports(out console, r finder, reports []keep.Report, linesOf func(keep.Report) []string) error {
	var result keepResult
	var text strings.Builder
	for _, report := range reports {
		if report.Err != nil {
			result.Failures = append(result.Failures, failure{Name: report.Name, Error: adviseOn(out, r, report.Err).Error()})
			continue
		}
		result.Skills = append(result.Skills, report)
		for _, line := range linesOf(report) {
			text.WriteString(terminal.Line(line) + "\n")
		}
		text.WriteString(inertDiff(report.Diff))
	}
	var err error
	if out.json {
		err = out.printJSON(result)
	} else {
		_, err = io.WriteString(out.out, text.String())
	}
	if err != nil || len(result.Failures) == 0 {
		return err
	}
	noteFailures(out, "skillnode: ", result.Failures)
	return errReported
}

// noteFailures gives each cause once, after the names of the skills that have it.
func noteFailures(out console, prefix string, failures []failure) {
	var causes []string
	names := map[string][]string{}
	for _, f := range failures {
		if names[f.Error] == nil {
			causes = append(causes, f.Error)
		}
		names[f.Error] = append(names[f.Error], f.Name)
	}
	for _, cause := range causes {
		out.note("%s%s: %s", prefix, strings.Join(names[cause], ", "), cause)
	}
}

// adviseOn adds the way forward to a skill's failure. For a dispute it also lists the publishers.
func adviseOn(out console, r finder, err error) error {
	if dispute, ok := errors.AsType[*keep.DisputeError](err); ok {
		return errors.Join(err, printTable(out.log, publishersTable(dispute.Listings)))
	}
	if _, direct := r.(peerFinder); direct && errors.Is(err, view.ErrNeedsToken) {
		return errors.New("the skill is restricted, so --peer cannot get its files; " +
			"install it through its publisher's node, or one that it is shared with")
	}
	if errors.Is(err, install.ErrInTheWay) {
		return fmt.Errorf("%w\nto give up what is there, add --force; to keep it, move it, or name another folder with --to", err)
	}
	return err
}

// inertDiff escapes all that a terminal would obey but line ends and tabs, which a diff needs as they are.
func inertDiff(diff string) string {
	var text strings.Builder
	for line := range strings.Lines(diff) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, cell := range cells {
			cells[i] = terminal.Line(cell)
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	return text.String()
}

// reportLines says what became of a skill, and which of its files changed.
func reportLines(r keep.Report) []string {
	facts := []string{r.ID, "version " + r.Version, count(len(r.Files), "file")}
	if r.Version == "" {
		facts = []string{r.ID, count(len(r.Files), "file")}
	}
	if r.PreviousVersion != "" {
		facts = append(facts, "was version "+r.PreviousVersion)
	}
	lines := []string{fmt.Sprintf("%s: %s (%s)", r.Outcome, r.Folder, strings.Join(facts, ", "))}
	if r.Unrecorded {
		lines = append(lines, "  it was there already, so it has no record and is not kept current; to record it, add --force")
	}
	if r.Discarded != "" {
		lines = append(lines, "  --force gives up a folder that "+r.Discarded)
	}
	if r.Downgrade {
		lines = append(lines, "  the version goes down")
	}
	for _, c := range r.Changes {
		lines = append(lines, fmt.Sprintf("  %s: %s%s", c.Kind, c.Path, cautionOf(c)))
	}
	return lines
}

func cautionOf(c keep.Change) string {
	switch {
	case c.Executable != nil && *c.Executable:
		return " (a script, now executable)"
	case c.Executable != nil:
		return " (a script, no longer executable)"
	case c.Script:
		return " (a script)"
	}
	return ""
}
