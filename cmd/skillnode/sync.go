package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/keep"
)

func newSync() *cobra.Command {
	var o keepOptions
	var check bool
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Make the folders of Agent Skills exactly what their records say",
		Long: `Give each skill that has a record in DIR/.skillnode exactly the recorded bytes, or
fail. It changes no record, leaves a folder that you have edited, and asks the
network only for folders that differ.`,
		Example: `  skillnode sync            # after a clone, a pull or a checkout
  skillnode sync --check    # in CI`,
		Args: noArguments,
		RunE: action(func(ctx context.Context, in *invocation) error {
			return o.withDir(ctx, !check, func(ctx context.Context, dir *install.Dir) error {
				entries, err := o.recorded(in, dir)
				switch {
				case err != nil:
					return err
				case check:
					return printCheck(in, keep.Keeper{Dir: dir}.Check(entries))
				case !slices.ContainsFunc(entries, keep.SyncNeedsNetwork):
					return printReports(in.console, nil, keep.Keeper{Dir: dir, Force: o.force}.Sync(ctx, entries), reportLines)
				}
				return o.askIfPossible(ctx, in, dir, func(k keep.Keeper, r finder) error {
					return printReports(in.console, r, k.Sync(ctx, entries), reportLines)
				})
			})
		}),
	}
	cmd.Flags().BoolVar(&check, "check", false, "write nothing and ask nobody; fail if a folder differs from its record")
	o.define(cmd, "replace a folder even if you edited it")
	o.lookup.define(cmd)
	return cmd
}

func printCheck(in *invocation, reports []keep.Report) error {
	err := printReports(in.console, nil, reports, reportLines)
	if err != nil {
		in.note("`skillnode sync` makes the folders what the records say")
	}
	return err
}
