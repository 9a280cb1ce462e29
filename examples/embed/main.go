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
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(peers []string) error {
	n, err := node.Start(node.Config{Peers: peers})
	if err != nil {
		return err
	}
	defer n.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := n.WaitReady(ctx); err != nil {
		return fmt.Errorf("join the network: %w: %q", err, n.Problems())
	}
	found, err := n.Find(node.Query{Type: skill.API})
	if err != nil {
		return err
	}
	for s := range found.All() {
		fmt.Printf("%q from %q\n", s.ID, s.Publisher.Name) // quoted, since peers wrote them
	}
	return nil
}
