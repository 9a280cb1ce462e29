package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/keep"
)

func newInstalled() *cobra.Command {
	var o keepOptions
	cmd := &cobra.Command{
		Use:   "installed",
		Short: "List the installed Agent Skills, and whether each is current",
		Long: `List the Agent Skills that have a record in DIR. Each is current, outdated, edited,
missing or withdrawn, or unknown if its publisher cannot be asked about.`,
		Example: `  skillnode installed
  skillnode installed --json | jq -r '.skills[] | select(.state == "outdated") | .name'`,
		Args: noArguments,
		RunE: action(func(ctx context.Context, in *invocation) error {
			dir := install.Open(o.path())
			entries, err := o.recorded(in, dir)
			if err != nil {
				return err
			}
			return o.askIfPossible(ctx, in, dir, func(k keep.Keeper, _ finder) error { return printStatuses(in.console, k.Survey(ctx, entries)) })
		}),
	}
	o.define(cmd, "")
	o.lookup.define(cmd)
	return cmd
}

func printStatuses(out console, statuses []keep.Status) error {
	table := terminal.NewTable(
		terminal.Column{Title: "NAME", Min: 12}, terminal.Column{Title: "STATE"}, terminal.Column{Title: "VERSION", Min: 7},
		terminal.Column{Title: "ID", Min: 16}, terminal.Column{Title: "PUBLISHER", Min: 12},
	)
	var unknown []failure
	for _, s := range statuses {
		table.Add(s.Name, string(s.State), s.Version, s.ID, cmp.Or(s.Publisher.Member, s.Publisher.PeerID))
		if s.Err != nil {
			unknown = append(unknown, failure{Name: s.Name, Error: s.Err.Error()})
		}
	}
	noteFailures(out, "warning: ", unknown)
	switch {
	case out.json:
		return out.printJSON(map[string][]keep.Status{"skills": statuses})
	case len(statuses) == 0:
		return nil
	}
	return printTable(out.out, table)
}
