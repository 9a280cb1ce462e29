package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/internal/view"
)

// console is a command's standard streams. Whatever goes through its methods is safe on a terminal.
type console struct {
	in       io.Reader
	out, log io.Writer
	json     bool
}

// println writes one line of a result.
func (c console) println(format string, args ...any) error {
	_, err := fmt.Fprintln(c.out, terminal.Line(fmt.Sprintf(format, args...)))
	return err
}

// note tells the user something that is not the result.
func (c console) note(format string, args ...any) {
	fmt.Fprintln(c.log, terminal.Message(fmt.Sprintf(format, args...)))
}

func (c console) warn(format string, args ...any) { c.note("warning: "+format, args...) }

// result writes value if JSON was asked for, and otherwise the lines.
func (c console) result(value any, lines ...string) error {
	if c.json {
		return c.printJSON(value)
	}
	var text bytes.Buffer // one write, so that a reader never sees half of it
	for _, line := range lines {
		text.WriteString(terminal.Line(line) + "\n")
	}
	_, err := text.WriteTo(c.out)
	return err
}

// printJSON writes a value on one line, or indented for a person at a terminal.
func (c console) printJSON(value any) error {
	return c.encode(value, terminalWidth(c.out) > 0)
}

func (c console) encode(value any, indent bool) error {
	options := []json.Options{view.AsGiven, json.Deterministic(true)} // a file name may be any bytes, and a result any JSON
	if indent {
		options = append(options, jsontext.WithIndent("  "))
	}
	text, err := json.Marshal(value, options...)
	if err != nil {
		return err
	}
	_, err = terminal.JSONWriter(c.out).Write(append(text, '\n'))
	return err
}

// printTable fits a table to COLUMNS, or else to the terminal. Into a pipe it cuts nothing.
func printTable(w io.Writer, table *terminal.Table) error {
	width, err := strconv.Atoi(os.Getenv("COLUMNS"))
	if err != nil || width <= 0 {
		width = terminalWidth(w)
	}
	return table.Print(w, width)
}

// terminalWidth is zero unless w is a terminal.
func terminalWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// count returns "1 skill" or "2 skills".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// timeText is "" for no time.
func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}
