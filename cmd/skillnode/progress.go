package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// progress reports on work that turns out to be long: in place on a terminal, else line by line.
type progress struct {
	w       io.Writer
	verb    string
	inPlace bool
	next    time.Time
	shown   int // the length of the line that is on the terminal
}

func newProgress(w io.Writer, verb string) *progress {
	return &progress{w: w, verb: verb, inPlace: terminalWidth(w) > 0, next: time.Now().Add(time.Second)}
}

func (p *progress) update(done, total int) { p.show(fmt.Sprintf("%s: %d of %d", p.verb, done, total)) }

func (p *progress) show(line string) {
	now := time.Now()
	if now.Before(p.next) {
		return
	}
	if p.inPlace {
		fmt.Fprintf(p.w, "\r%-*s", p.shown, line)
		p.next, p.shown = now.Add(100*time.Millisecond), max(p.shown, len(line))
	} else {
		fmt.Fprintln(p.w, line)
		p.next = now.Add(2 * time.Second)
	}
}

func (p *progress) clear() {
	if p.shown > 0 {
		fmt.Fprintf(p.w, "\r%s\r", strings.Repeat(" ", p.shown))
	}
}
