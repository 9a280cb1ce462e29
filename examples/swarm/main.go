// Swarm starts three nodes on loopback in a chain, and shows the last finding the skills of the others.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"text/tabwriter"
	"time"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	alpha, err := start(ctx, "alpha", nil,
		describe("com.example.translate-v1", "Translator", skill.API, skill.Public),
		describe("com.example.payroll-v1", "Payroll", skill.API, skill.Private))
	if err != nil {
		return err
	}
	defer alpha.Close()
	beta, err := start(ctx, "beta", alpha.Addrs(),
		describe("org.example.atlas-v1", "World atlas", skill.Knowledge, skill.Public),
		describe("org.example.review-v1", "Code review", skill.Task, skill.Restricted))
	if err != nil {
		return err
	}
	defer beta.Close()
	gamma, err := start(ctx, "gamma", beta.Addrs())
	if err != nil {
		return err
	}
	defer gamma.Close()

	fmt.Println("gamma joined beta, which joined alpha. It finds:")
	if err := show(gamma); err != nil {
		return err
	}
	d, err := gamma.Descriptor(ctx, node.Ref{ID: "com.example.translate-v1"})
	if err != nil {
		return err
	}
	fmt.Printf("To translate, it would call %s %s\nalpha's private skill never left alpha.\n", d.Endpoint.Method, d.Endpoint.URL)
	return nil
}

func start(ctx context.Context, name string, peers []string, skills ...skill.Document) (*node.Node, error) {
	n, err := node.Start(node.Config{Name: name, Listen: []string{"/ip4/127.0.0.1/tcp/0"}, Peers: peers})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(n.Publish(skills...), n.WaitReady(ctx)); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func show(n *node.Node) error {
	found, err := n.Find(node.Query{})
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for s := range found.All() {
		fmt.Fprintf(table, "  %s\t%s\t%s\tfrom %s\n", s.ID, s.CapabilityType, s.Access, s.Publisher.Name)
	}
	return table.Flush()
}

func describe(id, name string, capability skill.Type, access skill.Access) *skill.Descriptor {
	return &skill.Descriptor{
		Protocol: skill.Protocol{Version: "1.0.0"},
		ID:       id, Name: name, Description: "An example.", Version: "1.0.0", CapabilityType: capability, Access: access,
		Provider: skill.Provider{Name: "Example"},
		Endpoint: skill.Endpoint{URL: "https://example.com/" + id, Method: "POST"},
		Output:   skill.Output{ContentType: "application/json"},
		Auth:     skill.Auth{Type: "api_key", Header: "X-API-Key"},
	}
}
