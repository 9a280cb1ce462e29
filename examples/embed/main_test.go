package main

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func Example() {
	publisher, err := node.Start(node.Config{Listen: []string{testnet.Loopback}})
	if err != nil {
		log.Fatal(err)
	}
	defer publisher.Close()
	if err := publisher.Publish(testnet.Descriptor("com.example.translate-v1", skill.API, skill.Public)); err != nil {
		fmt.Println(err)
	}
	for _, cfg := range []node.Config{{}, {Light: true}, {Client: true}} {
		cfg.Peers = publisher.Addrs()
		if err := run(cfg); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// "com.example.translate-v1" from "Test provider"
	// "com.example.translate-v1" from "Test provider"
	// "com.example.translate-v1" from "Test provider"
}

func TestTheManualShowsThisProgram(t *testing.T) {
	_, body, _ := strings.Cut(testkit.ReadDoc(t, "examples/embed/main.go"), "func run(")
	if !strings.Contains(testkit.ReadDoc(t, "docs/embed.md"), body) {
		t.Error("docs/embed.md does not have the function run as it is here")
	}
}
