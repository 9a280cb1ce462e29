package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/localnode"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
)

// finder is the client of a running node, or a peerFinder.
type finder interface {
	view.Caller
	// FindJSON writes the body of GET /skills?expand=publisher.
	FindJSON(context.Context, node.Query, io.Writer) error
	// FindDetailsJSON adds expand=details.
	FindDetailsJSON(context.Context, node.Query, io.Writer) error
	// Readers says who can be a peer in the network.
	Readers(context.Context) (node.Audience, error)
}

// peerFinder reads the short-lived node that --peer or --join starts.
type peerFinder struct {
	*view.NodeReader
	provider *ssp.Provider
	settings settings
	node     *node.Node
}

func (f peerFinder) Readers(context.Context) (node.Audience, error) { return f.node.Audience(), nil }

func (f peerFinder) Find(ctx context.Context, q node.Query) (node.Result, error) {
	found, err := f.NodeReader.Find(ctx, q)
	return found, f.advise(err)
}

func (f peerFinder) FindJSON(ctx context.Context, q node.Query, w io.Writer) error {
	return f.advise(f.provider.WriteRegistry(ctx, w, f.NodeReader, q, ssp.Expansion{Publisher: true}))
}

func (f peerFinder) FindDetailsJSON(ctx context.Context, q node.Query, w io.Writer) error {
	return f.advise(f.provider.WriteRegistry(ctx, w, f.NodeReader, q, ssp.Expansion{Publisher: true, Details: true}))
}

func (f peerFinder) advise(err error) error {
	if errors.Is(err, node.ErrUnreachable) && f.settings.given("peer") {
		return f.settings.blame("peer", fmt.Errorf("%w\ncheck the address, that its node is running, and --network-key", err))
	}
	return err
}

// lookupOptions let a command ask the network with no node running.
type lookupOptions struct {
	peers      []string
	networkKey string
	ticket     string
	asGuest    bool // a running node is not asked as its owner
}

func (o *lookupOptions) define(cmd *cobra.Command) {
	nodeFlags(cmd)
	cmd.Flags().StringSliceVar(&o.peers, "peer", nil, "ask the network through this `MULTIADDR`, with no node running (repeatable)")
	cmd.Flags().StringVar(&o.networkKey, "network-key", "", "with --peer, the `FILE` that holds a closed network's key")
	cmd.Flags().StringVar(&o.ticket, "join", "", "ask a team with this reusable `TICKET`, or the file that holds it, with no node running")
}

// ask calls do with a finder.
//
// SKILLNODE_PEER and SKILLNODE_JOIN are most often set for serve, so unlike
// their flags they count only when there is no node to ask.
func (o lookupOptions) ask(ctx context.Context, in *invocation, do func(finder) error) error {
	switch {
	case in.typed("peer") && in.typed("bridge"):
		return in.refuse("peer", "it asks the network directly, so leave out either it or --bridge")
	case in.typed("join") && in.typed("bridge"):
		return in.refuse("join", "it asks the team directly, so leave out either it or --bridge")
	case in.typed("peer") && len(o.peers) == 0:
		return in.refuse("peer", "the address is empty")
	case in.typed("network-key") && len(o.peers) == 0:
		return in.refuse("network-key", "it goes with --peer; a running node has its own key")
	case in.typed("peer"), in.typed("join"):
		return o.askPeers(in, do)
	}
	connect := in.connect
	if o.asGuest {
		connect = in.connectAsGuest
	}
	c, err := connect(ctx)
	switch notRunning := errors.Is(err, localnode.ErrNotRunning); {
	case err == nil:
		return in.advise(do(c))
	case notRunning && o.ticket != "":
		return o.askPeers(in, do)
	case notRunning && len(o.peers) > 0:
		in.note("no node is running; asking the peers in %s", variableName("peer"))
		return o.askPeers(in, do)
	}
	return err
}

func (o lookupOptions) askPeers(in *invocation, do func(finder) error) error {
	key, err := readNetworkKey(in.settings, o.networkKey)
	if err != nil {
		return err
	}
	ticket, err := readTicket(in.settings, o.ticket)
	if err != nil {
		return err
	}
	n, err := node.Start(node.Config{Client: true, Peers: o.peers, NetworkKey: key, Join: ticket})
	if err != nil {
		return explainStart(in.settings, err)
	}
	defer n.Close()
	// Descriptor URLs name the default bridge, where they work once a node runs on this host.
	reader := view.NewNodeReader(n, node.Grant{}, "http://"+defaultHTTP, nil).AllowCalls()
	return do(peerFinder{NodeReader: reader, provider: ssp.NewProvider(n), settings: in.settings, node: n})
}
