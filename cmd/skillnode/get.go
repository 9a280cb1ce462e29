package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/problem"
)

type getOptions struct {
	publisher string
	anyone    bool
	native    bool
	lookup    lookupOptions
}

func newGet() *cobra.Command {
	var o getOptions
	cmd := &cobra.Command{
		Use:   "get ID",
		Short: "Print a skill's descriptor",
		Long: `Print a skill's descriptor. Anyone can publish any id, so where several have, get
takes the one whose verified domain owns the id, or else lists them and fails.`,
		Example: `  skillnode get com.example.translate-v1
  skillnode get com.example.translate-v1 --any --json | jq -r .endpoint.url
  skillnode get com.example.translate-v1 --native | jq -r .tool.name`,
		Args:              exactlyOne("a skill's id"),
		ValidArgsFunction: completeIDs(false),
		RunE: action(func(ctx context.Context, in *invocation) error {
			return o.lookup.ask(ctx, in, func(r finder) error { return o.print(ctx, in.console, r, in.args[0]) })
		}),
	}
	cmd.Flags().SortFlags = false
	parsedFlag(cmd, &o.publisher, parsePublisher, "publisher", "", "take it from this `PEER`, by name or peer id")
	cmd.Flags().BoolVar(&o.anyone, "any", false, "among several publishers, take one that is running, at random")
	cmd.Flags().BoolVar(&o.native, "native", false, "print its native description: the MCP tool and server, the A2A card, or an Agent Skill's list of files")
	jsonFlag(cmd)
	o.lookup.define(cmd)
	return cmd
}

func (o *getOptions) print(ctx context.Context, out console, r finder, id string) error {
	candidates, err := candidatesOf(ctx, out, r, node.Query{ID: id, Publisher: o.publisher}, o.anyone, ", or take one with --any")
	if err != nil {
		return err
	}
	read := r.Descriptor
	if o.native {
		read = r.Native
	}
	var taken node.Skill
	var document jsontext.Value
	err = choice.Try(ctx, r.Check, candidates, func(s node.Skill) (err error) {
		if s.Link { // a stranger chose the URL, so fetching it is the user's decision
			return fmt.Errorf("%q is a link: the network does not carry its descriptor, which is at %s", id, s.DescriptorURL)
		}
		taken = s
		document, err = read(ctx, s)
		return err
	})
	if err != nil {
		return err
	}
	if taken.Publisher.OutOfReach {
		out.warn("%q is host-only: it can be called only on the host of its publisher, %s", id, problem.Who(taken.Publisher.PeerID, taken.Publisher.Name))
	}
	return out.encode(document, !out.json)
}

// candidatesOf returns the listings that may be taken for q's id, or an error if there is none.
// moreAdvice ends the message that asks for a publisher.
func candidatesOf(ctx context.Context, out console, r finder, q node.Query, anyone bool, moreAdvice string) ([]node.Skill, error) {
	given := q.Publisher
	publisher, err := findPublisher(ctx, out, r, given)
	if err != nil {
		return nil, err
	}
	q.Publisher = publisher
	found, err := r.Find(ctx, q)
	if err != nil {
		return nil, err
	}
	listings := slices.Collect(found.All())
	warnIfIncomplete(out, found.Complete || q.Publisher != "" && len(listings) > 0)
	candidates := choice.Candidates(listings, anyone)
	switch {
	case len(candidates) > 0:
		return candidates, nil
	case len(listings) > 0:
		err = fmt.Errorf("%s; name one with --publisher PEER%s", choice.Dispute(q.ID, len(listings)), moreAdvice)
		return nil, errors.Join(err, printTable(out.log, publishersTable(choice.Order(listings))))
	case !found.Complete:
		return nil, fmt.Errorf("no skill has the id %q, as far as the node has heard", q.ID)
	case q.Publisher != "":
		return nil, fmt.Errorf("%s has no skill with the id %q; `skillnode find --publisher` lists what it has", problem.Who(publisher, given), q.ID)
	}
	return nil, fmt.Errorf("no skill has the id %q; `skillnode find` lists them", q.ID)
}

func publishersTable(skills []node.Skill) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "PUBLISHER"}, terminal.Column{Title: "USABLE"}, terminal.Column{Title: "VERIFIED"}, terminal.Column{Title: "NAME", Min: 12},
		terminal.Column{Title: "VERSION", Min: 7}, terminal.Column{Title: "PRESENCE"}, terminal.Column{Title: "RENEWED", Min: 10},
	)
	for _, s := range skills {
		p := s.Publisher
		table.Add(p.PeerID, whereUsable(s), p.VerifiedOrigin, p.Name, s.Version, string(p.Presence), time.Since(p.RenewedAt).Round(time.Second).String()+" ago")
	}
	return table
}
