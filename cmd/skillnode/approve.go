package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/view"
)

func newApprove() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve [NAME...]",
		Short: "Show what waits for your approval, or let it go ahead",
		Long: `An entry of a followed file in a git work tree waits if it is new or has changed, so that
a pull starts nothing. A skill waits to get wider access than it has had.
With no name, show what waits, and why. With names, let those go ahead.`,
		Example:           "  skillnode approve\n  skillnode approve memory",
		ValidArgsFunction: completeFromNode(requestNames),
		RunE:              clientAction(runApprove),
	}
	jsonFlag(cmd)
	nodeFlags(cmd)
	return cmd
}

func runApprove(ctx context.Context, in *invocation, c *client.Client) error {
	if len(in.args) > 0 {
		if err := c.Approve(ctx, in.args); err != nil {
			return err
		}
		return in.result(map[string][]string{"approved": in.args}, "approved "+strings.Join(in.args, ", "))
	}
	waiting, err := c.Requests(ctx)
	if err != nil {
		return err
	}
	var lines []string
	for _, r := range waiting {
		lines = append(lines, fmt.Sprintf("%s %s (%s)", r.Name, r.Change, r.Source))
		for _, target := range r.Targets {
			lines = append(lines, "  "+target)
		}
	}
	if lines == nil && !in.json {
		in.note("nothing waits for approval")
	}
	return in.result(view.RequestList{Waiting: waiting}, lines...)
}

func requestNames(ctx context.Context, c *client.Client) (names []string, err error) {
	waiting, err := c.Requests(ctx)
	for _, r := range waiting {
		names = append(names, r.Name)
	}
	return names, err
}
