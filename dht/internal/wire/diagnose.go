package wire

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"

	"github.com/skillnode/skillnode/node/problem"
)

// Diagnose names the likely cause of a failed call, given that of the one before.
func Diagnose(id peer.ID, err error, earlier *problem.Problem) problem.Problem {
	found := func(kind problem.Kind, format string, args ...any) problem.Problem {
		return problem.New(kind, id.String(), format, args...)
	}
	var mismatch sec.ErrPeerIDMismatch
	// libp2p and the platforms give the rest no type to test for.
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case errors.Is(err, ErrNotAdmitted):
		return found(problem.NotMember, "%v", err)
	case errors.As(err, &mismatch):
		return found(problem.WrongPeerID,
			"wrong peer id: the node at that address is %s; correct the /p2p/ part of the address", mismatch.Actual)
	case says("peer id mismatch"):
		return found(problem.WrongPeerID, "wrong peer id: another node is at that address; correct the /p2p/ part of the address")
	case says("failed to negotiate security protocol") && !says("dial to self"):
		return found(problem.WrongNetworkKey,
			"the handshake failed, most likely because of a wrong network key: give both nodes the same --network-key, or neither")
	case says("refused"):
		return found(problem.Refused, "connection refused: no node listens at that address; check that it runs, and the port")
	case errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err) || says("timeout"):
		if earlier != nil && earlier.Kind == problem.WrongNetworkKey {
			return *earlier // garbled handshakes sometimes hang instead of failing
		}
		return found(problem.TimedOut,
			"timed out: check the address and any firewall, and that both nodes have the same network key or none")
	default:
		return found(problem.Unreachable, "%s", strings.Join(strings.Fields(err.Error()), " "))
	}
}
