package dht

import (
	"fmt"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/dht/internal/admission"
	"github.com/skillnode/skillnode/dht/internal/relay"
)

// maxStrangerStreams has room for identify and a greeting. All strangers together then
// leave a quarter of the streams that may be in negotiation to the members.
const maxStrangerStreams = 6

// HostRules lets a host follow the team of the network that is later built on it. The zero value is ready for both.
type HostRules struct {
	gate  atomic.Pointer[admission.Gate]
	relay atomic.Pointer[relay.Service]
}

func (r *HostRules) isGated() bool {
	return r != nil && r.gate.Load() != nil && r.gate.Load().IsGated()
}

// isStranger is false for a member whose further connection has yet to be admitted,
// or the streams on its first would leave no room for the greeting.
func (r *HostRules) isStranger(id peer.ID) bool {
	return r.isGated() && r.gate.Load().IsStranger(id) && !r.gate.Load().Transport.Reaches(id)
}

func (r *HostRules) allowsCircuit(addr ma.Multiaddr) bool {
	return r != nil && r.relay.Load() != nil && r.relay.Load().Allows(addr)
}

// strangerLimits bounds the streams of a peer that has yet to prove that it is a member.
type strangerLimits struct {
	network.ResourceManager
	rules *HostRules
}

func (l strangerLimits) OpenStream(id peer.ID, dir network.Direction) (network.StreamManagementScope, error) {
	if dir == network.DirInbound && l.rules.isStranger(id) {
		err := l.ViewPeer(id, func(scope network.PeerScope) error {
			if scope.Stat().NumStreamsInbound >= maxStrangerStreams {
				return fmt.Errorf("a stranger has %d streams: %w", maxStrangerStreams, network.ErrResourceLimitExceeded)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return l.ResourceManager.OpenStream(id, dir)
}
