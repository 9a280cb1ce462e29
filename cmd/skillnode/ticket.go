package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/skill"
)

const (
	maxTicketFileSize = 32 << 10
	// A longer value of --join is more likely a part of a ticket than a file's name, and is not repeated.
	maxShownName = 100
)

// readTicket returns the ticket that --join gives, or that the file it names holds. It is "" without the flag.
func readTicket(s settings, given string) (string, error) {
	switch {
	case !s.given("join"), strings.HasPrefix(strings.TrimSpace(given), team.TicketPrefix):
		return given, nil
	case given == "": // or an unset shell variable would start a node of no team
		return "", s.refuse("join", "the ticket is empty")
	}
	text, err := readTicketFile(given)
	if cause, ok := errors.AsType[*fs.PathError](err); ok && len(given) > maxShownName {
		err = fmt.Errorf("the ticket is cut short at its start, or is the name of a file that cannot be read (%w)", cause.Err)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w, and %w", err, team.ErrNoTicket)
	}
	if err != nil {
		return "", s.blame("join", err)
	}
	return text, nil
}

func readTicketFile(name string) (string, error) {
	name, err := expandHome(name)
	if err != nil {
		return "", err
	}
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxTicketFileSize))
	if err != nil {
		return "", err
	}
	text, err := skill.Text(data)
	if err == nil && !strings.HasPrefix(strings.TrimSpace(string(text)), team.TicketPrefix) {
		err = fmt.Errorf("the file %s holds something else than a ticket alone", name)
	}
	return string(text), err
}
