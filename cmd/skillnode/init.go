package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed starter.json
var starter string

func newInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Write a starter descriptor",
		Long:  "Write a valid descriptor to DIR/hello.json, for you to edit. It never overwrites a file.",
		Example: `  skillnode init skills
  skillnode serve --skills skills`,
		Args:              exactlyOne("a folder"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: action(func(_ context.Context, in *invocation) error {
			path := filepath.Join(in.args[0], "hello.json")
			if err := writeStarter(path); err != nil {
				return err
			}
			if err := in.result(map[string]string{"file": path}, path); err != nil {
				return err
			}
			in.note("Edit it, then publish the folder: skillnode serve --skills %s", shellWord(in.args[0]))
			return nil
		}),
	}
	jsonFlag(cmd)
	return cmd
}

func writeStarter(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists and is left as it is; rename it to get another starter", path)
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(starter)
	if err = errors.Join(err, f.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
