package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/mcpserver"
)

type mcpOptions struct {
	server    string
	publisher string
	lookup    lookupOptions
}

func newMCP() *cobra.Command {
	o := mcpOptions{lookup: lookupOptions{asGuest: true}}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let an agent find and call skills over MCP",
		Long: `Serve the tools find_skills, get_skill, call_skill and call_read_only_skill over
MCP on standard input and output, or with --server the tools of one offered server.
It does not act as the node's owner: private skills reach the model only if
SKILLNODE_TOKEN holds a token.`,
		Example: `  In an MCP client's configuration:
  {"mcpServers": {"skillnode": {"command": "skillnode", "args": ["mcp"]}}}
  {"mcpServers": {"git": {"command": "skillnode", "args": ["mcp", "--server", "git"]}}}`,
		Args: noArguments,
		RunE: action(o.run),
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&o.server, "server", "", "serve only this offered `SERVER`, with its tools under their own names")
	parsedFlag(cmd, &o.publisher, parsePublisher, "publisher", "", "with --server, the `PEER` that offers it, by name or peer id")
	o.lookup.define(cmd)
	return cmd
}

func (o *mcpOptions) run(ctx context.Context, in *invocation) error {
	switch {
	case in.typed("server") && o.server == "":
		return in.refuse("server", "the name is empty")
	case in.typed("publisher") && o.server == "":
		return in.refuse("publisher", "it goes with --server")
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	return o.lookup.ask(ctx, in, func(r finder) error {
		tools, err := o.tools(ctx, in, r)
		if err != nil {
			return err
		}
		return mcpserver.New(buildVersion()).ServeStdio(ctx, tools, in.in, in.out)
	})
}

// tools fails for a wrong URL, token or name. Those are for the user to fix, so they should not first reach the model.
func (o *mcpOptions) tools(ctx context.Context, in *invocation, r finder) (mcpserver.Tools, error) {
	mayCall, err := r.MayCall(ctx)
	switch {
	case !in.usesBridge() && statusOf(err) != 0:
		return nil, fmt.Errorf("%w\nunset %s, or set it to what `skillnode token add NAME` prints", err, tokenVariable)
	case err != nil:
		return nil, err
	case o.server == "":
		return mcpserver.Network(r, nil), nil
	case !mayCall:
		return nil, fmt.Errorf("%s\nwith --bridge the token comes from %s", view.ErrMayNotCall.Message, tokenVariable)
	}
	publisher, err := findPublisher(ctx, in.console, r, o.publisher)
	if err != nil {
		return nil, err
	}
	upstream := mcpserver.NewUpstream(publisher, o.server)
	return mcpserver.Offered(r, upstream), upstream.Check(ctx, r)
}
