package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/keep"
)

func newUninstall() *cobra.Command {
	var o keepOptions
	cmd := &cobra.Command{
		Use:               "uninstall NAME...",
		Short:             "Remove installed Agent Skills, and their records",
		Long:              `Remove each skill's folder and its record. It leaves a folder that you have edited.`,
		Example:           `  skillnode uninstall release-notes`,
		Args:              atLeastOne("a skill's name"),
		ValidArgsFunction: o.completeInstalled,
		RunE: action(func(ctx context.Context, in *invocation) error {
			return o.withDir(ctx, true, func(_ context.Context, dir *install.Dir) error {
				entries, err := dir.List()
				if err == nil {
					entries, err = keep.Named(entries, in.args)
				}
				if err != nil {
					return err
				}
				reports := keep.Keeper{Dir: dir, Force: o.force}.Uninstall(entries)
				return printReports(in.console, nil, reports, func(r keep.Report) []string { return []string{"removed: " + r.Folder} })
			})
		}),
	}
	o.define(cmd, "remove a folder even if you edited it")
	nodeFlags(cmd) // unused, so that a script can give every command the same ones
	return cmd
}
