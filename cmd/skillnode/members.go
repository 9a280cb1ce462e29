package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/node"
)

func newInvite() *cobra.Command {
	var invitation node.Invitation
	cmd := &cobra.Command{
		Use:   "invite NAME",
		Short: "Print a ticket with which a host joins the team",
		Long: `Print a ticket for a new member. The first one founds the team: the running node
drops its other peers, and listens for members. Only that node can invite and remove.`,
		Example: `  skillnode invite laptop --group eng
  skillnode invite ci --reusable --expires 30d`,
		Args:              exactlyOne("a name for the member"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			invitation.Name = in.args[0]
			ticket, err := c.Invite(ctx, invitation)
			if err != nil {
				return err
			}
			if err := in.result(ticket, ticket.Ticket); err != nil {
				return err
			}
			in.note("%s\nKeep it secret, and give it, or a file that holds it, to:\n  skillnode serve --join TICKET",
				termsOf(ticket, invitation.Reusable))
			warnIfOnLoopback(ctx, in.console, c)
			return nil
		}),
	}
	cmd.Flags().StringSliceVar(&invitation.Groups, "group", nil, "put the member in this `GROUP` (repeatable)")
	cmd.Flags().BoolVar(&invitation.Reusable, "reusable", false, "let any number of hosts use the ticket, all as this one member")
	parsedFlag(cmd, &invitation.Expires, parseDuration, "expires", "",
		"the ticket must be used within this `DURATION` (default 24h); with --reusable, its holders are members for so long")
	jsonFlag(cmd)
	nodeFlags(cmd)
	return cmd
}

// warnIfOnLoopback tells a founder that --listen keeps other hosts from reaching it.
func warnIfOnLoopback(ctx context.Context, out console, c *client.Client) {
	status, err := c.Status(ctx)
	if err == nil && len(status.Addrs) > 0 && reach(byReach(status.Addrs)[0]) == reachLoopback {
		out.warn("this node listens only on loopback, so no other host can reach it; see `skillnode serve --listen`")
	}
}

func termsOf(ticket node.Ticket, reusable bool) string {
	until := ticket.ExpiresAt.Local().Format(time.DateTime + " MST")
	switch {
	case !reusable:
		return "This ticket lets one host join as " + ticket.Name + ", until " + until + ", while this node runs."
	case ticket.ExpiresAt.IsZero():
		until = "it is removed"
	}
	return "Whoever has this ticket is the member " + ticket.Name + ", until " + until + "."
}

func newMembers() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "members",
		Short:   "List the team's members, remove one, set groups, or leave",
		Example: "  skillnode members\n  skillnode members remove laptop",
		Args:    noSubcommand,
		RunE:    clientAction(runMembers),
	}
	cmd.AddCommand(newMembersRemove(), newMembersGroups(), newMembersLeave())
	for _, each := range append([]*cobra.Command{cmd}, cmd.Commands()...) {
		jsonFlag(each)
		nodeFlags(each)
	}
	return cmd
}

func runMembers(ctx context.Context, in *invocation, c *client.Client) error {
	members, err := c.Members(ctx)
	if err != nil {
		return err
	}
	if in.json {
		return in.printJSON(map[string]any{"members": members})
	}
	table := terminal.NewTable(
		terminal.Column{Title: "NAME"}, terminal.Column{Title: "STATE"}, terminal.Column{Title: "KIND"},
		terminal.Column{Title: "GROUPS", Min: 12}, terminal.Column{Title: "EXPIRES"},
	)
	for _, m := range members {
		table.Add(m.Name, string(m.State), kindOf(m), strings.Join(m.Groups, " "), timeText(m.ExpiresAt))
	}
	return printTable(in.out, table)
}

func kindOf(m node.Member) string {
	switch {
	case m.Founder:
		return "founder"
	case m.Reusable:
		return "reusable"
	}
	return "one host"
}

func newMembersRemove() *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             "Shut a member out, on every node and for good",
		Example:           "  skillnode members remove laptop",
		Args:              exactlyOne("a member's name"),
		ValidArgsFunction: completeFromNode(memberNames),
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			if err := c.RemoveMember(ctx, in.args[0]); err != nil {
				return err
			}
			return in.result(map[string]string{"removed": in.args[0]}, "removed "+in.args[0])
		}),
	}
}

func newMembersGroups() *cobra.Command {
	return &cobra.Command{
		Use:               "groups NAME [GROUP...]",
		Short:             "Replace a member's groups",
		Example:           "  skillnode members groups laptop eng oncall\n  skillnode members groups laptop    # in none",
		Args:              atLeastOne("a member's name"),
		ValidArgsFunction: completeFromNode(memberNames),
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			name, groups := in.args[0], in.args[1:]
			if err := c.SetGroups(ctx, name, groups); err != nil {
				return err
			}
			line := name + " is in " + cmp.Or(strings.Join(groups, ", "), "no group")
			return in.result(map[string]any{"name": name, "groups": groups}, line)
		}),
	}
}

func newMembersLeave() *cobra.Command {
	return &cobra.Command{
		Use:     "leave",
		Short:   "Take this node out of its team",
		Example: "  skillnode members leave",
		Args:    noArguments,
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			left, err := c.Leave(ctx)
			if err != nil {
				return err
			}
			if left.StaysInRoster {
				in.note("the roster still has its member; `skillnode members remove NAME` on the founder ends that")
			}
			in.note("it takes no peers until it restarts; then --listen, --peer or --mdns would put it in an open network")
			return in.result(left, "left the team")
		}),
	}
}
