// Command consumer stands for another module's program: it joins a peer and prints what a search finds.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/skillnode/skillnode/node"
)

func main() {
	if err := find(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func find(peer, text string) error {
	n, err := node.Start(node.Config{Peers: []string{peer}, VerifyOrigins: new(false)})
	if err != nil {
		return err
	}
	defer n.Close()
	if err := n.WaitReady(context.Background()); err != nil {
		return err
	}
	found, err := n.Find(node.Query{Text: text})
	for s := range found.All() {
		fmt.Println(s.ID)
	}
	return err
}
