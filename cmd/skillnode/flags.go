package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/skill"
)

// parsed is a flag's value, read by a function whose errors say what would be valid.
type parsed[T any] struct {
	into  *T
	parse func(string) (T, error)
	text  string
}

func (p *parsed[T]) String() string { return p.text }
func (p *parsed[T]) Type() string   { return "value" }

func (p *parsed[T]) Set(text string) error {
	value, err := p.parse(text)
	if err == nil {
		*p.into, p.text = value, text
	}
	return err
}

// parsedFlag defines a flag. A default is spelled as a user would; an empty one leaves the zero value.
func parsedFlag[T any](cmd *cobra.Command, into *T, parse func(string) (T, error), name, byDefault, usage string) {
	value := &parsed[T]{into: into, parse: parse}
	if byDefault != "" {
		must(value.Set(byDefault))
	}
	cmd.Flags().Var(value, name, usage)
}

// choiceFlag defines a flag that takes one of a few words, which the shell completes.
func choiceFlag[T ~string](cmd *cobra.Command, into *T, choices []T, name, byDefault, usage string) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	list := strings.Join(words, ", ")
	parsedFlag(cmd, into, func(text string) (T, error) {
		if !slices.Contains(words, text) {
			return "", fmt.Errorf("use one of %s", list)
		}
		return T(text), nil
	}, name, byDefault, usage+": "+list)
	must(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

func folderFlag(cmd *cobra.Command, into *string, name, usage string) {
	cmd.Flags().StringVar(into, name, "", usage)
	must(cmd.MarkFlagDirname(name))
}

func jsonFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print the result as JSON") }

func typeFlag(cmd *cobra.Command, into *skill.Type, usage string) {
	choiceFlag(cmd, into, skill.Types(), "type", "", usage)
}

// must panics on a mistake in how a flag is defined.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// parseDuration also takes whole days, as in 30d.
func parseDuration(text string) (time.Duration, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		text = fmt.Sprint(24*days, "h")
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("use a time above zero with its unit, such as 30s, 10m or 24h")
	}
	return d, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 {
		return 0, errors.New("use a whole number above zero")
	}
	return n, nil
}

func parseSize(text string) (int, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt {
		return 0, errors.New("use a size above zero, such as 512MiB or 2GB")
	}
	return int(n), nil
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("use a time such as 2030-01-31T12:00:00Z, or a date such as 2030-01-31")
}
