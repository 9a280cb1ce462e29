package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/node"
)

type findOptions struct {
	query   node.Query
	watch   bool
	details bool
	lookup  lookupOptions
}

func newFind() *cobra.Command {
	var o findOptions
	cmd := &cobra.Command{
		Use:   "find [TEXT]",
		Short: "List skills across the network",
		Long: `List the network's skills: by id, or best match first if TEXT is given. It asks
the node running on --data, or with --peer the network itself.`,
		Example: `  skillnode find --type api
  skillnode find translate a document --limit 5
  skillnode find --type task --watch
  skillnode find --type api --peer /ip4/192.0.2.1/tcp/7471/p2p/12D3KooW...`,
		ValidArgsFunction: cobra.NoFileCompletions,
		SuggestFor:        []string{"search", "list", "ls"},
		RunE:              action(o.run),
	}
	f := cmd.Flags()
	f.SortFlags = false
	typeFlag(cmd, &o.query.Type, "only this `TYPE`")
	f.StringVar(&o.query.Tag, "tag", "", "only skills with this `TAG`")
	f.StringVar(&o.query.ID, "id", "", "only skills with exactly this `ID`")
	parsedFlag(cmd, &o.query.Publisher, parsePublisher, "publisher", "", "only skills from this `PEER`, by name or peer id")
	f.BoolVar(&o.query.Verified, "verified", false, "only publishers whose origin is verified")
	parsedFlag(cmd, &o.query.Limit, parseCount, "limit", "", "at most `N` skills (default all)")
	f.BoolVar(&o.watch, "watch", false, "keep running, and print skills as they appear, change and leave")
	f.BoolVar(&o.details, "details", false, "with --json, add whether each can be called, its pin, its tags and more")
	jsonFlag(cmd)
	o.lookup.define(cmd)
	return cmd
}

func (o *findOptions) run(ctx context.Context, in *invocation) error {
	o.query.Text = strings.Join(in.args, " ")
	switch {
	case o.query.Verified && in.typed("peer"):
		return in.refuse("verified", "only a running node checks origins; leave out --peer")
	case o.watch && in.typed("peer"):
		return in.refuse("watch", "only a running node hears of changes; leave out --peer")
	case o.watch && (o.query.Text != "" || in.typed("limit")):
		return in.refuse("watch", "changes have no rank and no end; leave out the search text and --limit")
	case o.watch || o.query.Verified:
		o.lookup.peers = nil // SKILLNODE_PEER cannot stand in for a node
	}
	return o.lookup.ask(ctx, in, func(r finder) (err error) {
		if o.query.Publisher, err = findPublisher(ctx, in.console, r, o.query.Publisher); err != nil {
			return err
		}
		c, running := r.(*client.Client)
		switch {
		case o.watch && running:
			return watchSkills(ctx, in.console, c, o.query)
		case in.json:
			return findAsJSON(ctx, in.console, r, o.query, o.details)
		}
		return findAsTable(ctx, in, r, o.query)
	})
}

func findAsJSON(ctx context.Context, out console, r finder, q node.Query, details bool) error {
	var body bytes.Buffer
	write := r.FindJSON
	if details {
		write = r.FindDetailsJSON
	}
	if err := write(ctx, q, &body); err != nil {
		return err
	}
	var answer struct {
		Complete bool `json:"complete"`
	}
	if err := json.Unmarshal(body.Bytes(), &answer); err != nil {
		return fmt.Errorf("cannot read the answer as a bridge's: %w", err)
	}
	defer warnIfIncomplete(out, answer.Complete)
	return out.printJSON(jsontext.Value(body.Bytes()))
}

func findAsTable(ctx context.Context, in *invocation, r finder, q node.Query) error {
	result, err := r.Find(ctx, q)
	if err != nil {
		return err
	}
	defer warnIfIncomplete(in.console, result.Complete)
	if result.Len() == 0 {
		in.note("no skills found")
		for _, filter := range []string{"type", "tag", "id", "publisher", "verified"} {
			if in.fromEnvironment[filter] { // easily forgotten, or set for another purpose
				in.note("%s is set, and acts as --%s", variableName(filter), filter)
			}
		}
		return nil
	}
	table := terminal.NewTable(
		terminal.Column{Title: "ID"}, terminal.Column{Title: "TYPE"}, terminal.Column{Title: "ACCESS"}, terminal.Column{Title: "USABLE"},
		terminal.Column{Title: "VERIFIED"}, terminal.Column{Title: "NAME", Min: 16}, terminal.Column{Title: "PUBLISHER", Min: 12},
		terminal.Column{Title: "VERSION", Min: 7}, terminal.Column{Title: "DESCRIPTION", Min: 20},
	)
	for s := range result.All() {
		// A verified origin has its own column, which no publisher's name can imitate.
		origin := strings.TrimPrefix(s.Publisher.VerifiedOrigin, "https://")
		table.Add(s.ID, string(s.CapabilityType), string(s.Access), whereUsable(s), origin, s.Name, s.Publisher.Name, s.Version, s.Description)
	}
	if err := printTable(in.out, table); err != nil {
		return err
	}
	if result.Len() < result.Total {
		advice := "raise --limit for more"
		if result.Len() != q.Limit {
			advice = "a light node gives no more at once, so narrow the query, or use --peer"
		}
		in.note("showing %d of %d; %s", result.Len(), result.Total, advice)
	}
	return nil
}

// whereUsable says "call" of a skill that the command call can run, and is empty for one that any host can use directly.
func whereUsable(s node.Skill) string {
	switch {
	case s.Callable && s.ReadOnly:
		return "call, read-only"
	case s.Callable && s.Destructive:
		return "call, destructive"
	case s.Callable:
		return "call"
	case s.Publisher.OutOfReach:
		return "its host only"
	case s.HostOnly:
		return "this node's host"
	}
	return ""
}

func warnIfIncomplete(out console, complete bool) {
	if !complete {
		out.warn("the answer is incomplete: some skills may be missing; ask again if the node has just started, or see `skillnode status`")
	}
}
