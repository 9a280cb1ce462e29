package dht

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/node/problem"
)

// Peers returns the connected peers that are skillnode nodes; the host may have others.
func (n *Network) Peers() []peer.ID {
	links := n.neighbours.ids()
	peers := slices.DeleteFunc(n.host.Network().Peers(), func(id peer.ID) bool {
		speaks, _ := n.host.Peerstore().FirstSupportedProtocol(id, SyncProtocol)
		return speaks == "" && !slices.Contains(links, id)
	})
	slices.Sort(peers)
	return peers
}

// Neighbours returns the peers that the node exchanges notices with.
func (n *Network) Neighbours() []peer.ID { return n.neighbours.ids() }

// Offences counts the times that a peer was shunned for breaking the protocol.
func (n *Network) Offences() int { return int(n.remotes.offences.Load()) }

// Problems says why the node is alone, or lacks something that peers should have given it.
func (n *Network) Problems() []problem.Problem {
	peers := n.Peers()
	var problems []problem.Problem
	n.contacts.mu.Lock()
	for _, c := range n.contacts.byID {
		// That remembered peers leave is normal, unless they were all there were.
		if c.failure != nil && (c.seed != nil || len(peers) == 0) {
			problems = append(problems, *c.failure)
		}
	}
	n.contacts.mu.Unlock()

	if ready, waiting := n.standing(); !ready && len(waiting) > 0 && len(problems) == 0 {
		problems = append(problems, problem.New(problem.NotJoined, "",
			"the peers reached so far have not joined the network themselves; their status says why"))
	}

	var skews []time.Duration
	for _, id := range peers {
		offence, skew := n.remotes.conduct(id)
		if offence != "" {
			problems = append(problems, problem.New(problem.BadPeer, id.String(), "ignored for a minute: %s", offence))
		}
		if skew.Abs() > replica.MaxClockSkew/2 {
			skews = append(skews, skew)
		}
	}
	if len(skews) > 0 {
		problems = append(problems, clockProblem(skews, len(peers)))
	}
	return problems
}

func clockProblem(skews []time.Duration, peers int) problem.Problem {
	slices.Sort(skews)
	skew, way := skews[len(skews)/2], "behind"
	if skew > 0 {
		way = "ahead of"
	}
	return problem.New(problem.ClockSkew, "",
		"the clocks of %d of %d peers are about %v %s this one; skills look expired or are refused until the wrong clock is set",
		len(skews), peers, skew.Abs().Round(time.Minute), way)
}

// diagnose names the likely cause of a failed call, given that of the one before.
func diagnose(id peer.ID, err error, earlier *problem.Problem) problem.Problem {
	found := func(kind problem.Kind, format string, args ...any) problem.Problem {
		return problem.New(kind, id.String(), format, args...)
	}
	var mismatch sec.ErrPeerIDMismatch
	// libp2p and the platforms give the rest no type to test for.
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case errors.As(err, &mismatch):
		return found(problem.WrongPeerID, "wrong peer id: the node at that address is %s; correct the /p2p/ part of the address", mismatch.Actual)
	case says("peer id mismatch"):
		return found(problem.WrongPeerID, "wrong peer id: another node is at that address; correct the /p2p/ part of the address")
	case says("failed to negotiate security protocol") && !says("dial to self"):
		return found(problem.WrongNetworkKey, "the handshake failed, most likely because of a wrong network key: give both nodes the same --network-key, or neither")
	case says("refused"):
		return found(problem.Refused, "connection refused: no node listens at that address; check that it runs, and the port")
	case errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err) || says("timeout"):
		if earlier != nil && earlier.Kind == problem.WrongNetworkKey {
			return *earlier // garbled handshakes sometimes hang instead of failing
		}
		return found(problem.TimedOut, "timed out: check the address and any firewall, and that both nodes have the same network key or none")
	default:
		return found(problem.Unreachable, "%s", strings.Join(strings.Fields(err.Error()), " "))
	}
}
