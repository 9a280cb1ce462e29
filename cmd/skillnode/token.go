package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/node"
)

func newToken() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Add, list and revoke tokens",
		Long:    "A token lets its holder see private skills; with --publish, change ids under a prefix; and with --call, call skills.",
		Example: "  skillnode token add dashboard\n  skillnode token list\n  skillnode token revoke dashboard",
	}
	for _, sub := range []*cobra.Command{newTokenAdd(), newTokenList(), newTokenRevoke()} {
		jsonFlag(sub)
		nodeFlags(sub)
		cmd.AddCommand(sub)
	}
	return cmd
}

func newTokenAdd() *cobra.Command {
	var terms node.TokenTerms
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Issue a token and print it, once",
		Example: `  skillnode token add dashboard
  skillnode token add worker --publish com.example.worker.
  skillnode token add agent --call --expires 30d`,
		Args:              exactlyOne("a name for the token"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			terms.Name = in.args[0]
			issued, err := c.IssueToken(ctx, terms)
			if err != nil {
				return err
			}
			return in.result(issued, issued.Token)
		}),
	}
	parsedFlag(cmd, &terms.PublishPrefix, parsePrefix, "publish", "", "let it publish and withdraw ids that start with `ID-PREFIX`")
	cmd.Flags().BoolVar(&terms.Call, "call", false, "let it call skills")
	parsedFlag(cmd, &terms.Expires, parseDuration, "expires", "", "end it after this `DURATION`")
	return cmd
}

func parsePrefix(text string) (string, error) {
	if text == "" {
		return "", errors.New("use the start of an id, such as com.example.worker")
	}
	return text, nil
}

func newTokenList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tokens by name",
		Example: "  skillnode token list",
		Args:    noArguments,
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			tokens, err := c.Tokens(ctx)
			switch {
			case err != nil:
				return err
			case in.json:
				return in.printJSON(map[string]any{"tokens": tokens})
			case len(tokens) == 0:
				in.note("no tokens; `skillnode token add NAME` issues one")
				return nil
			}
			return printTable(in.out, tokensTable(tokens))
		}),
	}
}

func tokensTable(tokens []node.Token) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "NAME"}, terminal.Column{Title: "CREATED"}, terminal.Column{Title: "MAY PUBLISH"},
		terminal.Column{Title: "MAY CALL"}, terminal.Column{Title: "EXPIRES"},
	)
	for _, token := range tokens {
		var mayCall string
		if token.Call {
			mayCall = "yes"
		}
		table.Add(token.Name, timeText(token.CreatedAt), token.PublishPrefix, mayCall, timeText(token.ExpiresAt))
	}
	return table
}

func newTokenRevoke() *cobra.Command {
	return &cobra.Command{
		Use:               "revoke NAME",
		Short:             "End a token at once",
		Example:           "  skillnode token revoke dashboard",
		Args:              exactlyOne("a token's name"),
		ValidArgsFunction: completeFromNode(tokenNames),
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			if err := c.RevokeToken(ctx, in.args[0]); err != nil {
				return err
			}
			return in.result(map[string]string{"revoked": in.args[0]}, "revoked "+in.args[0])
		}),
	}
}
