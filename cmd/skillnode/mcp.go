package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/view/mcpserver"
)

func newMCP() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let an agent search the network over MCP",
		Long: `Serve the tools find_skills and get_skill over MCP on standard input and output,
from the node running on --data or at --bridge. It does not act as the node's
owner: private skills reach the model only if SKILLNODE_TOKEN holds a token.`,
		Example: `  In an MCP client's configuration:
  {"mcpServers": {"skillnode": {"command": "skillnode", "args": ["mcp"]}}}`,
		Args: noArguments,
		RunE: action(runMCP),
	}
	nodeFlags(cmd)
	return cmd
}

func runMCP(ctx context.Context, in *invocation) error {
	c, err := in.connectAsGuest(ctx)
	if err != nil {
		return err
	}
	// A wrong URL or token is for the user to fix, so it should not first reach the model.
	if _, err := c.Status(ctx); err != nil {
		if !in.usesBridge() && statusOf(err) != 0 {
			return fmt.Errorf("%w\nunset %s, or set it to what `skillnode token add NAME` prints", err, tokenVariable)
		}
		return in.advise(err)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	return mcpserver.ServeStdio(ctx, buildVersion(), c)
}
