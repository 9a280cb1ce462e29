// Package wire is how the parts of the network reach peers: dialling, streams of frames and the
// request that opens each. It meters what every peer costs, and shuns those that break the protocol.
package wire

import (
	"errors"
	"log/slog"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
)

// Env is what every part of the network runs with.
type Env struct {
	Self  peer.ID
	Light bool
	Now   func() time.Time // the wall clock; timers use the real one
	Log   *slog.Logger
	Tasks *loop.Group
	// PeersChanged has the mesh look its peers over.
	PeersChanged loop.Signal
}

var (
	// ErrMisbehaved marks what an honest peer never sends. A stream that ends with it has its peer shunned.
	ErrMisbehaved = errors.New("peer broke the protocol")
	// ErrDeclined means that the peer answered no to a link, a share or an offer.
	ErrDeclined = errors.New("the peer declined")
	// ErrUnreachable means that no peer that could have answered was reached.
	ErrUnreachable = errors.New("no peer could be reached")
)

const (
	dialTimeout  = 8 * time.Second
	frameTimeout = 20 * time.Second
	// exchangeTimeout ends any stream that is not a link or a share, however slowly it keeps sending.
	exchangeTimeout = 10 * time.Minute
	// idleTime is how long a light node keeps a connection that it has no lasting use for.
	// Every light node calls the same few holders, which have room for some hundreds at once.
	idleTime = 15 * time.Second
	shunTime = time.Minute

	// NoTimeout is a wait that does not end.
	NoTimeout = 100 * 365 * 24 * time.Hour
)

// TransferTime is what a slow link needs for so many bytes, beyond the fixed timeouts.
func TransferTime(size int) time.Duration {
	const slowRate = 256 << 10 // bytes a second
	return time.Duration(size/slowRate) * time.Second
}
