package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// settings knows where each of a command's flags got its value.
type settings struct {
	flags           *pflag.FlagSet
	fromEnvironment map[string]bool
}

func variableName(flag string) string {
	return "SKILLNODE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnvironment gives each flag that the command line left out the value of
// its variable. An empty variable counts as unset.
func readEnvironment(flags *pflag.FlagSet) (settings, error) {
	s := settings{flags: flags, fromEnvironment: map[string]bool{}}
	var faults []error
	flags.VisitAll(func(f *pflag.Flag) {
		text := os.Getenv(variableName(f.Name))
		if text == "" || f.Changed || f.Name == "help" {
			return
		}
		s.fromEnvironment[f.Name] = true
		if err := setFromText(f.Value, text); err != nil {
			faults = append(faults, fmt.Errorf("invalid value %q in %s: %w", text, variableName(f.Name), err))
		}
	})
	return s, errors.Join(faults...)
}

func setFromText(value pflag.Value, text string) error {
	list, repeatable := value.(pflag.SliceValue)
	if !repeatable {
		err := value.Set(text)
		if err != nil && value.Type() == "bool" {
			return errors.New("use true or false")
		}
		return err
	}
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return list.Replace(items)
}

// typed reports whether a flag is on the command line.
func (s settings) typed(flag string) bool { return s.flags.Changed(flag) }

// given reports whether a flag is on the command line or in the environment.
func (s settings) given(flag string) bool { return s.typed(flag) || s.fromEnvironment[flag] }

// label names a flag in a message, with its variable if that is what the user must change.
func (s settings) label(flag string) string {
	if s.fromEnvironment[flag] {
		return fmt.Sprintf("--%s (%s)", flag, variableName(flag))
	}
	return "--" + flag
}

// blame returns err as the fault of what a flag names, such as a file or a port.
func (s settings) blame(flag string, err error) error {
	return fmt.Errorf("%s: %w", s.label(flag), err)
}

// refuse returns wrong usage of a flag.
func (s settings) refuse(flag, format string, args ...any) error {
	return usageError{s.blame(flag, fmt.Errorf(format, args...))}
}
