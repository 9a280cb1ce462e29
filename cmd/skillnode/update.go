package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/keep"
)

func newUpdate() *cobra.Command {
	var o keepOptions
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Move installed Agent Skills to their publishers' present files",
		Long: `Move the named skills, or all, to the present files of their recorded publishers,
and list what changed. It says when that is a script or an executable bit, and
when the version goes down. It leaves a folder that you have edited.`,
		Example: `  skillnode update --dry-run    # review the changes
  skillnode update release-notes`,
		ValidArgsFunction: o.completeInstalled,
		RunE: action(func(ctx context.Context, in *invocation) error {
			return o.withDir(ctx, !dryRun, func(ctx context.Context, dir *install.Dir) error {
				entries, err := o.recorded(in, dir)
				if err != nil {
					return err
				}
				linesOf := reportLines
				if dryRun {
					linesOf = dryRunLines
				}
				return o.askIfPossible(ctx, in, dir, func(k keep.Keeper, r finder) error {
					return printReports(in.console, r, k.Update(ctx, entries, dryRun), linesOf)
				})
			})
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "write nothing, and print the changes as a unified diff")
	o.define(cmd, "replace a folder even if you edited it")
	o.lookup.define(cmd)
	return cmd
}

func dryRunLines(r keep.Report) []string {
	lines := reportLines(r)
	if r.Outcome != install.Unchanged {
		lines[0] = "would be " + lines[0]
	}
	return lines
}
