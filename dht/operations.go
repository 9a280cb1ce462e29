package dht

import (
	"errors"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/mesh"
	"github.com/skillnode/skillnode/dht/internal/wire"
)

// answer hands a stream that a peer opened to the part that serves its operation.
func (n *Network) answer(s *wire.Stream, req *wire.Request) error {
	n.presence.MarkAlive(s.Peer)
	switch req.Op {
	case wire.OpLink:
		return n.mesh.ServeLink(s, req.Spare)
	case wire.OpCompare:
		return n.mesh.ServeCompare(s, req)
	case wire.OpFetch:
		return n.mesh.ServeFetch(s, req.Publishers)
	case wire.OpOffer:
		return n.placer.ServeOffer(s, req.Version, req.Keep)
	case wire.OpBlobs:
		return n.blobs.Serve(s, peer.ID(req.Publisher), req.Hops)
	case wire.OpShare:
		return n.shares.Serve(s)
	case wire.OpWitness:
		return n.checker.ServeWitness(s, peer.ID(req.Publisher), req.Hops)
	case wire.OpQuery:
		return n.answerer.Serve(s, req.Query)
	case wire.OpPetition:
		return n.gate.ServePetition(s)
	case wire.OpIntroduce:
		return n.relay.ServeIntroduce(s, peer.ID(req.Publisher))
	case wire.OpReserve:
		return n.relay.ServeReserve(s)
	default: // perhaps from a later release, so no offence
		return fmt.Errorf("unknown operation %d", req.Op)
	}
}

// answerAsLight serves the node's own skills, and nothing else. What it holds of others would tell what it has asked for.
func (n *Network) answerAsLight(s *wire.Stream, req *wire.Request) error {
	n.presence.MarkAlive(s.Peer)
	self := wire.ID(n.env.Self)
	switch {
	case req.Op == wire.OpFetch && !slices.ContainsFunc(req.Publishers, func(id wire.ID) bool { return id != self }):
		return n.mesh.ServeFetch(s, req.Publishers)
	case req.Op == wire.OpBlobs && req.Publisher == self:
		return n.blobs.Serve(s, n.env.Self, 0)
	case req.Op == wire.OpPetition:
		return n.gate.ServePetition(s)
	case req.Op == wire.OpReserve:
		return n.relay.ServeReserve(s)
	case req.Op == wire.OpShare:
		return n.shares.Serve(s)
	case req.Op == wire.OpOffer && req.Version != nil && req.Version.Publisher == self: // another process may have its identity
		return errors.Join(n.mesh.Fetch(s.Context(), s.Peer, n.env.Self), s.Send(false))
	case req.Op == wire.OpOffer, req.Op == wire.OpLink:
		return s.Send(false)
	default:
		return mesh.ErrLight
	}
}
