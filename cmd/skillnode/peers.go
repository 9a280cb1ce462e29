package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/node"
)

func newPeers() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "peers",
		Short: "List the nodes that the running node knows",
		Long: `List by name the nodes that the running node knows: those that list a skill, and
those that it is or lately was connected to. Only its owner sees addresses.`,
		Example:    "  skillnode peers\n  skillnode peers --json | jq -r '.nodes[] | select(.presence == \"unreachable\") | .name'",
		Args:       noArguments,
		SuggestFor: []string{"nodes", "publishers"},
		RunE:       clientAction(runPeers),
	}
	jsonFlag(cmd)
	nodeFlags(cmd)
	return cmd
}

func runPeers(ctx context.Context, in *invocation, c *client.Client) error {
	network, err := c.Network(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(network.Nodes, func(a, b node.Summary) int {
		return cmp.Or(strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), strings.Compare(a.PeerID, b.PeerID))
	})
	defer warnIfIncomplete(in.console, network.Status.Complete)
	if in.json {
		return in.printJSON(map[string]any{"self": network.Status.PeerID, "nodes": network.Nodes})
	}
	return printTable(in.out, nodesTable(network.Nodes, network.Status.PeerID))
}

func nodesTable(nodes []node.Summary, self string) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "NAME", Min: 16}, terminal.Column{Title: "PRESENCE"}, terminal.Column{Title: "SKILLS"},
		terminal.Column{Title: "LAST HEARD"}, terminal.Column{Title: "ADDRESSES", Min: 24},
		terminal.Column{Title: "PEER", Min: len(self)}, // dropped where it does not fit, and never cut
	)
	for _, s := range nodes {
		presence, skills := string(s.Presence), strconv.Itoa(s.Total())
		if s.Light && s.Presence == node.Unknown && s.Total() == 0 {
			presence = "left"
		}
		if s.PeerID == self {
			presence = "this node"
		}
		if s.Light {
			presence += " (light)"
		}
		if s.Blocked {
			skills = "blocked"
		}
		addrs := strings.ReplaceAll(strings.Join(byReach(s.Addrs), " "), "/p2p/"+s.PeerID, "")
		table.Add(s.Name, presence, skills, lastHeard(s), addrs, s.PeerID)
	}
	return table
}

// lastHeard is empty for a node that does not answer over a connection that has yet to end.
func lastHeard(s node.Summary) string {
	switch {
	case !s.LastHeard.IsZero():
		return humanize.Time(s.LastHeard)
	case s.Presence == node.Connected:
		return "now"
	}
	return ""
}

// parsePublisher leaves a name for findPublisher, which needs a node.
func parsePublisher(text string) (string, error) {
	id, err := peer.Decode(text)
	switch {
	case err == nil:
		return id.String(), nil
	case text == "" || strings.HasPrefix(text, "12D3"):
		return "", errors.New("use a node's name or its whole peer id; `skillnode peers` shows them")
	}
	return text, nil
}

// findPublisher returns the peer id or the member that --publisher means.
// Outside a team anyone can take any name, so it never picks among several.
func findPublisher(ctx context.Context, out console, r finder, given string) (string, error) {
	if _, err := peer.Decode(given); err == nil || given == "" {
		return given, nil
	}
	if readers, err := r.Readers(ctx); err != nil || readers == node.TeamMembers {
		return given, err
	}
	c, running := r.(*client.Client)
	if !running {
		return "", usagef("--publisher: only a running node knows every name, so with --peer give a peer id")
	}
	network, err := c.Network(ctx)
	if err != nil {
		return "", fmt.Errorf("--publisher: cannot look up the name %q, so give a peer id: %w", given, err)
	}
	named := slices.DeleteFunc(network.Nodes, func(s node.Summary) bool { return s.Total() == 0 || !strings.EqualFold(s.Name, given) })
	switch len(named) {
	case 0:
		return "", fmt.Errorf("--publisher: no node named %q lists a skill; `skillnode peers` shows the names", given)
	case 1:
		return named[0].PeerID, nil
	}
	for _, s := range named {
		out.note("%s  %s, %s", s.PeerID, s.Presence, count(s.Total(), "skill"))
	}
	return "", fmt.Errorf("--publisher: %d publishers are named %q; give the peer id of one", len(named), given)
}
