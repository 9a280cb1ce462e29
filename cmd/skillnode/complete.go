package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/node"
)

const completionTimeout = 2 * time.Second

// inertWord is what no shell expands. Peers choose ids, and bash's completion evaluates its candidates.
var inertWord = regexp.MustCompile(`^[\w@][\w@./-]*$`)

// completeFromNode offers the words that a running node lists, and none if there is no node.
func completeFromNode(list func(context.Context, *client.Client) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var words []string
		if s, err := readEnvironment(cmd.Flags()); err == nil {
			if c, err := s.connect(ctx); err == nil {
				words, _ = list(ctx, c) // a completion has nowhere to report
			}
		}
		words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) || !inertWord.MatchString(word) })
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	}
}

func completeIDs(ownOnly bool) cobra.CompletionFunc {
	return completeFromNode(func(ctx context.Context, c *client.Client) (ids []string, err error) {
		var q node.Query
		if ownOnly {
			status, err := c.Status(ctx)
			if err != nil {
				return nil, err
			}
			q.Publisher = status.PeerID
		}
		found, err := c.Find(ctx, q)
		for s := range found.All() {
			ids = append(ids, s.ID)
		}
		return ids, err
	})
}

func tokenNames(ctx context.Context, c *client.Client) (names []string, err error) {
	tokens, err := c.Tokens(ctx)
	for _, token := range tokens {
		names = append(names, token.Name)
	}
	return names, err
}

func memberNames(ctx context.Context, c *client.Client) (names []string, err error) {
	members, err := c.Members(ctx)
	for _, member := range members {
		if member.State != node.MemberRemoved {
			names = append(names, member.Name)
		}
	}
	return names, err
}
