package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/localnode"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/store"
)

func newID() *cobra.Command {
	var identity string
	cmd := &cobra.Command{
		Use:   "id",
		Short: "Print the peer id, creating the identity if need be",
		Long: `Print the node's peer id, creating its identity if need be. No node has to be
running, so a first node's address can be known before it starts.`,
		Example: `  skillnode id
  skillnode id --identity seed.key`,
		Args: noArguments,
		RunE: action(func(ctx context.Context, in *invocation) error {
			id, err := peerID(ctx, in, identity)
			if err != nil {
				return err
			}
			return in.result(map[string]string{"peer_id": id}, id)
		}),
	}
	cmd.Flags().StringVar(&identity, "identity", "", "the key `FILE` (default identity.key in the data folder)")
	dataFlag(cmd)
	jsonFlag(cmd)
	return cmd
}

func peerID(ctx context.Context, in *invocation, keyFile string) (string, error) {
	flag := "identity"
	if keyFile == "" {
		dir, err := in.dataDir()
		if err != nil {
			return "", err
		}
		if running, err := localnode.Find(ctx, dir); err == nil { // it may have been given its key with --identity
			return running.PeerID, nil
		}
		flag, keyFile = "data", store.IdentityPath(dir)
	}
	key, err := store.Identity(keyFile, true)
	if err != nil {
		return "", in.blame(flag, err)
	}
	id, err := peer.IDFromPrivateKey(key)
	return id.String(), err
}

func newKeygen() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Print a new key for a closed network",
		Long:  "Print a new key for --network-key. Whoever has the key can join the network.",
		Example: `  (umask 077; skillnode keygen > network.key)
  skillnode serve --network-key network.key`,
		Args: noArguments,
		RunE: action(func(_ context.Context, in *invocation) error {
			key := string(node.NewNetworkKey())
			return in.result(map[string]string{"key": key}, strings.Fields(key)...)
		}),
	}
	jsonFlag(cmd)
	return cmd
}

// maxNetworkKeySize leaves ample room for a key of 96 characters, however it was saved.
const maxNetworkKeySize = 4 << 10

// readNetworkKey returns nil without --network-key. The file may be a pipe.
func readNetworkKey(s settings, path string) ([]byte, error) {
	if !s.given("network-key") {
		return nil, nil
	}
	if path == "" { // or an unset shell variable would open the network
		return nil, s.refuse("network-key", "the name of the file is empty")
	}
	if strings.HasPrefix(path, "/key/swarm/") {
		return nil, s.refuse("network-key", "name the file that holds the key, not the key itself")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, s.blame("network-key", fmt.Errorf("%w; copy the network's key there, or make one with `skillnode keygen`", err))
	}
	defer f.Close()
	key, err := io.ReadAll(io.LimitReader(f, maxNetworkKeySize))
	if err != nil {
		return nil, s.blame("network-key", err)
	}
	return key, nil
}
