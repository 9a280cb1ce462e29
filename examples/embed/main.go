// Embed joins a network through the peer given as its argument, and lists the API skills there.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: embed /ip4/HOST/tcp/PORT/p2p/PEER-ID...")
	}
	if err := run(node.Config{Peers: os.Args[1:]}); err != nil {
		log.Fatal(err)
	}
}

func run(cfg node.Config) error {
	n, err := node.Start(cfg)
	if err != nil {
		return err
	}
	defer n.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := n.WaitReady(ctx); err != nil {
		return fmt.Errorf("join the network: %w: %q", err, n.Problems())
	}
	query := node.Query{Type: skill.API, Limit: 500}
	for {
		found, err := n.FindContext(ctx, query)
		if err != nil {
			return err
		}
		for s := range found.All() {
			fmt.Printf("%q from %q\n", s.ID, s.Publisher.Name) // quoted, since peers wrote them
		}
		if !found.Complete {
			return fmt.Errorf("some skills may be missing: %q", n.Status(false).Incomplete)
		}
		if found.NextCursor == "" {
			return nil
		}
		query.Cursor = found.NextCursor
	}
}
