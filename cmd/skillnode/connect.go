package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/cli/localnode"
	"github.com/skillnode/skillnode/store"
)

// tokenVariable has no flag, since every user of a host can read a command line.
const tokenVariable = "SKILLNODE_TOKEN"

// nodeFlags adds the flags that say which running node a command talks to.
func nodeFlags(cmd *cobra.Command) {
	dataFlag(cmd)
	cmd.Flags().String("bridge", "", "use the node at this `URL` instead, with "+tokenVariable+" if set")
}

// usesBridge reports whether --bridge names the node. A typed --data wins over SKILLNODE_BRIDGE.
func (s settings) usesBridge() bool {
	return s.typed("bridge") || s.given("bridge") && !s.typed("data")
}

// connect returns a client of the node at --bridge, or else of the one on --data, as its owner.
func (s settings) connect(ctx context.Context) (*client.Client, error) {
	if s.usesBridge() {
		return s.connectToBridge()
	}
	dir, running, err := s.findLocal(ctx)
	if err != nil {
		return nil, err
	}
	token, err := store.OwnerToken(dir, false)
	if err != nil {
		return nil, s.blame("data", err)
	}
	return client.New(running.URL(), token, client.WithTransport(running.Transport()))
}

// connectAsGuest is connect without the owner's rights: it may call, and sees private skills only with SKILLNODE_TOKEN.
func (s settings) connectAsGuest(ctx context.Context) (*client.Client, error) {
	if s.usesBridge() {
		return s.connectToBridge()
	}
	_, running, err := s.findLocal(ctx)
	if err != nil {
		return nil, err
	}
	return client.New(running.URL(), os.Getenv(tokenVariable), client.WithTransport(running.GuestTransport()))
}

func (s settings) connectToBridge() (*client.Client, error) {
	c, err := client.New(s.flags.Lookup("bridge").Value.String(), os.Getenv(tokenVariable))
	if err != nil {
		return nil, s.refuse("bridge", "%w", err)
	}
	return c, nil
}

func (s settings) findLocal(ctx context.Context) (dir string, running *localnode.Node, err error) {
	if dir, err = s.dataDir(); err != nil {
		return "", nil, err
	}
	running, err = localnode.Find(ctx, dir)
	if errors.Is(err, localnode.ErrNotRunning) {
		advice := "start one with `skillnode serve`, or name another with --data DIR or --bridge URL"
		if s.flags.Lookup("peer") != nil {
			advice += ", or ask the network directly with --peer MULTIADDR or --join TICKET"
		}
		return "", nil, fmt.Errorf("%w\n%s", err, advice)
	} else if err != nil {
		return "", nil, s.blame("data", fmt.Errorf("%w; run this as the node's user, or use --bridge URL", err))
	}
	return dir, running, nil
}

// clientAction is action for a command that talks to a running node.
func clientAction(do func(context.Context, *invocation, *client.Client) error) func(*cobra.Command, []string) error {
	return action(func(ctx context.Context, in *invocation) error {
		c, err := in.connect(ctx)
		if err != nil {
			return err
		}
		return in.advise(do(ctx, in, c))
	})
}

// advise adds what to do about a node that refused or did not answer.
func (s settings) advise(err error) error {
	switch status := statusOf(err); {
	case !s.usesBridge():
		return err
	case errors.Is(err, client.ErrNoAnswer):
		return fmt.Errorf("%w\ncheck %s, and that `skillnode serve` is running there", err, s.label("bridge"))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%w\nwith --bridge the token comes from %s; `skillnode token add` on that node makes one, "+
			"and the owner's is the file named token in its data folder", err, tokenVariable)
	}
	return err
}

// statusOf returns the HTTP status with which a bridge refused, or zero.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status
	}
	return 0
}
