package terminal

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	gap = 2
	// maxPadding stops one long cell from widening every row of a table that has no width to fit.
	maxPadding = 64
)

// Column describes one column of a Table.
type Column struct {
	Title string
	// Min is the least width to which its cells may be cut. With zero they are never cut.
	Min int
}

// Table is rows of untrusted text under titles. Columns come in order of
// importance: those that do not fit are dropped from the right, down to the
// last one that may not be cut.
type Table struct {
	columns []Column
	rows    [][]string
}

// NewTable returns a table with no rows.
func NewTable(columns ...Column) *Table {
	t := &Table{columns: columns}
	titles := make([]string, len(columns))
	for i, c := range columns {
		titles[i] = c.Title
	}
	t.Add(titles...)
	return t
}

// Add appends a row, which has a cell for each column.
func (t *Table) Add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if t.columns[i].Min > 0 { // prose, where a line break is only a space
			cell = strings.Join(strings.Fields(cell), " ")
		}
		row[i] = Line(cell)
	}
	t.rows = append(t.rows, row)
}

// Print writes the table in lines of at most width cells, except where a cell
// that may not be cut is wider. With a width of zero it cuts nothing. A column
// that is empty in every row is left out.
func (t *Table) Print(w io.Writer, width int) error {
	slots := t.measure()
	if width > 0 {
		slots = fit(slots, width)
	}
	out := bufio.NewWriter(w)
	for _, row := range t.rows {
		if _, err := out.WriteString(layOut(row, slots, width) + "\n"); err != nil {
			return err
		}
	}
	return out.Flush()
}

// slot is the room given to a column.
type slot struct {
	column     int
	min, width int
}

func (t *Table) measure() []slot {
	var slots []slot
	for i, c := range t.columns {
		widest := 0
		for _, row := range t.rows[1:] {
			widest = max(widest, textWidth(row[i]))
		}
		if widest > 0 {
			widest = max(widest, textWidth(c.Title))
			slots = append(slots, slot{column: i, min: min(c.Min, widest), width: widest})
		}
	}
	return slots
}

// fit gives each column its least width, then shares out what is left.
func fit(wanted []slot, width int) []slot {
	slots := slices.Clone(wanted)
	spare := width + gap
	for i, s := range slots {
		slots[i].width = s.min
		if s.min == 0 {
			slots[i].width = min(s.width, maxPadding, width*2/3)
		}
		spare -= slots[i].width + gap
	}
	for spare < 0 && len(slots) > 1 && slots[len(slots)-1].min > 0 {
		spare += slots[len(slots)-1].width + gap
		slots = slots[:len(slots)-1]
	}
	if spare < 0 && len(slots) > 1 { // the first column's longer cells get a line of their own
		slots[0].width = max(0, slots[0].width+spare)
	}
	for grew := true; grew; {
		grew = false
		for i, s := range slots {
			if spare > 0 && s.width < wanted[i].width && (s.min > 0 || s.width < maxPadding) {
				slots[i].width++
				spare--
				grew = true
			}
		}
	}
	return slots
}

func layOut(row []string, slots []slot, width int) string {
	var line strings.Builder
	start, at := 0, 0 // where this column begins, and where the cursor is
	for _, s := range slots {
		cell := row[s.column]
		if width > 0 && s.min > 0 {
			cell = cut(cell, s.width)
		}
		if cell != "" {
			indent := start
			if width > 0 && at > 0 && at+gap > start { // after a cell too wide for its column
				line.WriteByte('\n')
				at = 0
			} else if at > 0 {
				indent = max(start, at+gap)
			}
			line.WriteString(strings.Repeat(" ", indent-at))
			line.WriteString(cell)
			at = indent + textWidth(cell)
		}
		if width > 0 {
			start += s.width + gap
		} else {
			start += min(s.width, maxPadding) + gap
		}
	}
	return line.String()
}

// textWidth returns how many cells an escaped string takes.
func textWidth(s string) int {
	if !strings.ContainsFunc(s, func(r rune) bool { return r > '~' }) {
		return len(s) // many times quicker than finding graphemes
	}
	return uniseg.StringWidth(s)
}

func cut(s string, width int) string {
	if textWidth(s) <= width {
		return s
	}
	end, used := 0, 0
	for g := uniseg.NewGraphemes(s); g.Next() && used+g.Width() < width; {
		used += g.Width()
		_, end = g.Positions()
	}
	return s[:end] + "…"
}
