package node_test

import (
	"testing"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

func TestANewKeyUnlistsWhoeverLacksIt(t *testing.T) {
	for name, before := range map[string][]byte{"from an open network": nil, "from another key": node.NewNetworkKey()} {
		t.Run(name, func(t *testing.T) {
			shutOut := testnet.Start(t, node.Config{NetworkKey: before})
			cfg := node.Config{DataDir: t.TempDir(), NetworkKey: before, Peers: shutOut.Addrs()}
			n := testnet.Start(t, cfg)
			testnet.PublishIDs(t, shutOut, "shut out")
			testnet.PublishIDs(t, n, "own")
			testnet.AwaitAll(t, []*node.Node{n}, "own", "shut out")
			testnet.Close(t, n)

			n = testnet.Start(t, cfg)
			must(t, testnet.Lists(n, node.Query{}, "own", "shut out"))
			testnet.Close(t, n)

			cfg.NetworkKey = node.NewNetworkKey()
			must(t, testnet.Lists(testnet.Start(t, cfg), node.Query{}, "own"))
		})
	}
}
