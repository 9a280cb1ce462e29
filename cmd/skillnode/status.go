package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the running node's peers, skills, sources and problems",
		Long:    "Show the running node's addresses, peers and skills, how each source is doing,\nwhat it could not publish, and why it is alone or incomplete.",
		Example: "  skillnode status\n  skillnode status --json | jq -r '.addrs[0]'",
		Args:    noArguments,
		RunE:    clientAction(runStatus),
	}
	jsonFlag(cmd)
	nodeFlags(cmd)
	return cmd
}

func runStatus(ctx context.Context, in *invocation, c *client.Client) error {
	if in.json {
		var body bytes.Buffer
		if err := c.StatusJSON(ctx, &body); err != nil {
			return err
		}
		return in.printJSON(jsontext.Value(body.Bytes()))
	}
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	return in.result(nil, statusLines(c.BaseURL(), status)...)
}

func statusLines(bridge string, s view.Status) (lines []string) {
	field := func(label string, values ...string) {
		for _, value := range values {
			lines = append(lines, fmt.Sprintf("%-11s%s", label, value))
			label = ""
		}
	}
	field("Name:", s.Name)
	field("Peer id:", s.PeerID)
	field("Bridge:", bridge)
	field("Addresses:", byReach(s.Addrs)...)
	asPeer, overHTTP := whoReads(s.Readers)
	field("Readers:", asPeer, overHTTP)
	field("Peers:", fmt.Sprintf("%d connected", s.Peers))
	if s.Light {
		field("Role:", lightRole)
		field("Skills:", fmt.Sprintf("%d of its own", s.Skills.Own))
	} else {
		field("Skills:", fmt.Sprintf("%d of its own, %d in the network", s.Skills.Own, s.Skills.Network))
	}
	field("Blocked:", s.Blocked...)
	if len(s.Allowed) > 0 {
		field("Blocked:", "every publisher but these")
		field("", s.Allowed...)
	}
	if e := s.Embeddings; e.Model != "" {
		field("Model:", fmt.Sprintf("%s, %d of %s embedded", e.Model, e.Embedded, count(e.Total, "text")))
		if !e.Working {
			field("", "its API is not working, so search goes by words alone")
		}
	}
	if s.Complete {
		field("Complete:", "yes")
	} else {
		field("Complete:", "no, answers may lack skills")
	}
	for _, reason := range s.Incomplete {
		field("", reason.Message)
	}
	for _, note := range s.Notes {
		field("Note:", note.Message)
	}
	lines = append(lines, sourceLines(s.Sources)...)
	s.Problems = slices.DeleteFunc(s.Problems, func(p problem.Problem) bool { return p.Kind == problem.Source && p.Subject != "" }) // shown with their sources
	if len(s.Problems) > 0 {
		lines = append(lines, "", "Problems:")
	}
	for _, p := range s.Problems {
		if p.Subject == "" {
			lines = append(lines, "  "+p.Message)
		} else {
			lines = append(lines, "  "+problem.Who(p.Subject, p.Name)+": "+p.Message)
		}
	}
	return lines
}

func sourceLines(sources []source.Status) (lines []string) {
	if len(sources) > 0 {
		lines = []string{"", "Sources:"}
	}
	for _, s := range sources {
		line := "  " + s.Name + ": " + count(s.Skills, "skill")
		if s.Pending {
			line += ", waiting for its answer"
		}
		lines = append(lines, line)
		if s.Error != "" {
			lines = append(lines, "    error: "+s.Error)
		}
		for _, note := range s.Notes {
			lines = append(lines, "    note: "+note)
		}
	}
	return lines
}
