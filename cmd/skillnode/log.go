package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/node"
)

func newLog() *cobra.Command {
	var q node.LogQuery
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print the node's audit log",
		Long: `Print, oldest first, who joined, was refused or was removed; which tokens began and
ended; what the node published; who read its private files; and who called what.`,
		Example: "  skillnode log --since 24h\n  skillnode log --member laptop --json",
		Args:    noArguments,
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			buffer, out := bufio.NewWriter(in.out), in.console
			out.out = buffer
			err := c.Log(ctx, q, func(e node.LogEntry) error {
				if out.json {
					return out.encode(e, false)
				}
				return out.println("%s", lineOf(e))
			})
			return errors.Join(err, buffer.Flush())
		}),
	}
	parsedFlag(cmd, &q.Since, parseSince, "since", "", "only events within the last `DURATION`, or since a time such as 2030-01-31")
	cmd.Flags().StringVar(&q.ID, "id", "", "only events of the skill with this `ID`")
	cmd.Flags().StringVar(&q.Member, "member", "", "only events of the member with this `NAME`")
	jsonFlag(cmd)
	nodeFlags(cmd)
	return cmd
}

func parseSince(text string) (time.Time, error) {
	if ago, err := parseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	since, err := parseTime(text)
	if err != nil {
		return since, fmt.Errorf("use a duration such as 90m or 7d, or %w", err)
	}
	return since, nil
}

// lineOf quotes each value that is not one plain word, so that no text can pass for another field.
func lineOf(e node.LogEntry) string {
	line := fmt.Sprintf("%s  %-13s", e.Time.Local().Format(time.DateTime), e.Event)
	add := func(name, value string) {
		switch {
		case plainWord.MatchString(value):
			line += " " + name + "=" + value
		case value != "":
			line += fmt.Sprintf(" %s=%q", name, value)
		}
	}
	add("id", e.ID)
	if e.Member != "" {
		add("member", e.Member)
	} else {
		add("peer", e.Peer)
	}
	add("groups", strings.Join(e.Groups, ","))
	add("token", e.Token)
	add("source", e.Source)
	add("path", e.Path)
	add("access", e.Access)
	add("outcome", e.Outcome)
	add("reason", e.Reason)
	if e.Milliseconds > 0 {
		add("took", fmt.Sprintf("%.1fms", e.Milliseconds))
	}
	if e.OldDescription != "" {
		add("was", e.OldDescription)
		add("now", e.NewDescription)
	}
	return strings.TrimSpace(line)
}
