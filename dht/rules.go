package dht

import (
	"fmt"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/admission"
)

// maxStrangerStreams has room for identify and a greeting. All strangers together then
// leave a quarter of the streams that may be in negotiation to the members.
const maxStrangerStreams = 6

// HostRules lets a host follow the team of the network that is later built on it. The zero value is ready for both.
type HostRules struct {
	gate atomic.Pointer[admission.Gate]
}

func (r *HostRules) isGated() bool {
	return r != nil && r.gate.Load() != nil && r.gate.Load().IsGated()
}

// strangerLimits bounds the streams of a peer that has yet to prove that it is a member.
type strangerLimits struct {
	network.ResourceManager
	rules *HostRules
}

func (l strangerLimits) OpenStream(id peer.ID, dir network.Direction) (network.StreamManagementScope, error) {
	if dir == network.DirInbound && l.rules.isGated() && l.rules.gate.Load().IsStranger(id) {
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
