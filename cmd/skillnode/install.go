package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/keep"
	"github.com/skillnode/skillnode/node"
)

func installCommands() []*cobra.Command {
	return []*cobra.Command{newInstall(), newInstalled(), newUpdate(), newSync(), newUninstall()}
}

type installOptions struct {
	keepOptions
	publisher string
	all       bool
}

func newInstall() *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install NAME_OR_ID...",
		Short: "Write Agent Skills to a folder, and record their versions",
		Long: `Write each Agent Skill's files to DIR/NAME, all or none, and say whose they are. It
runs nothing. Run again, it updates the folder, unless you have edited it. Anyone
can publish any id, so where several have, install takes the recorded one, or the
one whose verified domain owns the id, or else lists them and fails.`,
		Example: `  skillnode install release-notes triage
  skillnode install com.example.release-notes-v1 --to ~/.claude/skills
  skillnode install --all --publisher docs`,
		ValidArgsFunction: completeIDs(false),
		RunE:              action(o.run),
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&o.all, "all", false, "install every Agent Skill of --publisher, or of a closed network")
	parsedFlag(cmd, &o.publisher, parsePublisher, "publisher", "", "take them from this `PEER`, by name or peer id")
	o.define(cmd, "replace a folder even if you edited it, or it holds something else")
	o.lookup.define(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if o.all && len(args) > 0 {
			return fmt.Errorf("install takes names or --all, not both; %q is one too many", args[0])
		}
		if len(args) == 0 { // SKILLNODE_ALL is yet to be read
			return nil
		}
		return atLeastOne("a skill's name or id")(cmd, args)
	}
	return cmd
}

func (o *installOptions) run(ctx context.Context, in *invocation) error {
	if len(in.args) == 0 && !o.all {
		return usagef("install needs a skill's name or id, or --all; `skillnode sync` installs what the records name")
	}
	return o.withDir(ctx, true, func(ctx context.Context, dir *install.Dir) error {
		return o.lookup.ask(ctx, in, func(r finder) error {
			keeper := keep.Keeper{Dir: dir, Network: keep.NewNetwork(r), Force: o.force}
			selected, err := o.selectSkills(ctx, in, r, keeper)
			if err != nil {
				return err
			}
			warnIfIncomplete(in.console, selected.Complete)
			reports, err := keeper.Install(ctx, selected)
			if err != nil {
				return err
			}
			if len(in.args) != 1 {
				return printReports(in.console, r, reports, installLines)
			}
			if reports[0].Err != nil {
				return adviseOn(in.console, r, reports[0].Err)
			}
			return in.result(reports[0], installLines(reports[0])...)
		})
	})
}

func (o *installOptions) selectSkills(ctx context.Context, in *invocation, r finder, keeper keep.Keeper) (*keep.Selection, error) {
	publisher, err := findPublisher(ctx, in.console, r, o.publisher)
	if err != nil {
		return nil, err
	}
	if len(in.args) > 0 {
		return keeper.Select(ctx, in.args, publisher)
	}
	if publisher == "" {
		if err := requireClosed(ctx, r); err != nil {
			return nil, err
		}
	}
	return keeper.SelectAll(ctx, publisher)
}

// requireClosed fails where a stranger could publish a skill that --all would install.
func requireClosed(ctx context.Context, r finder) error {
	readers, err := r.Readers(ctx)
	if err == nil && (readers == node.Anyone || readers == "") { // a node that does not say is taken as open
		return errors.New("anyone can publish in this network, so --all needs --publisher PEER; `skillnode peers` lists them")
	}
	return err
}

func installLines(r keep.Report) []string {
	return append(reportLines(r), "publisher: "+whose(r.Publisher))
}

// whose puts the name last and in quotes, since a publisher may call itself anything.
func whose(p node.Publisher) string {
	if p.Member != "" {
		return p.PeerID + ", the member " + p.Member
	}
	text := p.PeerID + ", with no verified domain"
	if p.VerifiedOrigin != "" {
		text = p.PeerID + ", verified as " + p.VerifiedOrigin
	}
	if !strings.HasSuffix(p.PeerID, p.Name) { // as the default name is
		text += fmt.Sprintf("; it calls itself %q", p.Name)
	}
	return text
}
