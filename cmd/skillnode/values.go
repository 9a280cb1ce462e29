package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// pathPlaceholder is what stands for a path in the help of a flag or a command.
var pathPlaceholder = regexp.MustCompile(`\b(FILE|DIR|PATH)\b`)

// singleValue is a flag that takes one value. Left to itself, pflag keeps the last of several.
type singleValue struct {
	pflag.Value
	flag   *pflag.Flag
	isPath bool
	given  string
}

// guardFlags makes a singleValue of every flag that is not repeatable, in cmd and below it.
func guardFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, repeatable := f.Value.(pflag.SliceValue); !repeatable {
			placeholder, _ := pflag.UnquoteUsage(f)
			f.Value = &singleValue{Value: f.Value, flag: f, isPath: pathPlaceholder.MatchString(placeholder)}
		}
	})
	for _, sub := range cmd.Commands() {
		guardFlags(sub)
	}
}

func (v *singleValue) Set(text string) (err error) {
	if v.flag.Changed && text != v.given {
		return fmt.Errorf("it takes one value, and %q came before; give it once", v.given)
	}
	v.given = text
	if v.isPath {
		if text, err = expandHome(text); err != nil {
			return err
		}
	}
	return v.Value.Set(text)
}

// expandHome does what a shell would have done to a leading ~, had it not been
// in quotes, after = or in a settings file. A path that exists stays as it is.
func expandHome(path string) (string, error) {
	rest, tilde := strings.CutPrefix(path, "~")
	if !tilde {
		return path, nil
	}
	if _, err := os.Lstat(path); err == nil {
		return path, nil
	}
	if rest != "" && !os.IsPathSeparator(rest[0]) {
		return "", errors.New("only a shell expands ~NAME; write the path out, or start it with ./ if the ~ is part of its name")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("~ has no meaning, since %w; write the path out", err)
	}
	return filepath.Join(home, rest), nil
}

// expandEach applies expandHome in place.
func expandEach(paths []string) error {
	for i, path := range paths {
		expanded, err := expandHome(path)
		if err != nil {
			return usagef("%s: %w", path, err)
		}
		paths[i] = expanded
	}
	return nil
}
