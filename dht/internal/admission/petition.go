package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/team"
)

const (
	// A member that is not connected to the founder dials it, and also asks the maxAsked
	// nearest to it, since a founder behind a NAT can be reached only by those that it has dialled.
	maxHops      = 2
	maxAsked     = 3
	petitionTime = 4 * time.Second
)

// A petition asks the founder to bind a ticket to a host, or to remove the member that sends it.
// The answer to the first is what the roster then says of the member.
type petition struct {
	Host    wire.ID     `cbor:"1,keyasint"`
	From    credentials `cbor:"2,keyasint"`
	Hops    int         `cbor:"3,keyasint,omitempty"`
	Leaving bool        `cbor:"4,keyasint,omitempty"`
}

// ServePetition answers a member.
func (g *Gate) ServePetition(s *wire.Stream) error {
	var p petition
	if err := s.ReceiveUpTo(maxHelloSize, &p); err != nil {
		return err
	}
	if p.Leaving {
		return g.release(s)
	}
	key, err := p.From.Proof.Check(peer.ID(p.Host))
	if err == nil {
		_, err = g.merge(p.From.Statements)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", wire.ErrMisbehaved, err)
	}
	p.Hops = min(p.Hops, maxHops)
	g.pursue(s.Context(), p)
	return s.Send(g.Membership.About(key))
}

// release answers first, since the removal closes the connection.
func (g *Gate) release(s *wire.Stream) error {
	member, _ := g.memberAt(s.Conn)
	if !g.Membership.IsFounder() {
		return team.ErrNotFounder
	}
	if err := s.Send([][]byte{}); err != nil {
		return err
	}
	linger(s)
	return g.Membership.Release(member)
}

// pursue returns once the roster says what became of a petition for a binding, or nobody has answered.
func (g *Gate) pursue(ctx context.Context, p petition) {
	host, key := peer.ID(p.Host), p.From.Proof.Key()
	if g.Membership.IsFounder() {
		if err := g.Membership.Bind(key, host); err != nil {
			g.Log.Warn("cannot accept a new member", "error", err)
		}
		return
	}
	ctx, cancel := context.WithTimeout(ctx, petitionTime)
	defer cancel()
	asked := g.towardsFounder(p.Hops)
	p.Hops--
	xslices.MapParallel(asked, func(id peer.ID) error {
		var answer [][]byte
		err := g.put(ctx, id, p, &answer)
		if err == nil {
			_, err = g.merge(answer)
		}
		if _, state := g.Membership.Judge(host, key); !errors.Is(state, team.ErrUnbound) {
			cancel()
		}
		return err
	})
}

func (g *Gate) towardsFounder(hops int) []peer.ID {
	founder := g.Membership.Founder().Peer
	switch {
	case founder == "":
		return nil
	case g.Transport.Connected(founder):
		return []peer.ID{founder}
	case hops <= 0:
		return nil
	}
	full := slices.DeleteFunc(g.Transport.Peers(), func(id peer.ID) bool { return !g.Transport.IsFull(id) })
	return append(xslices.AtMost(maxAsked, kbucket.SortClosestPeers(full, kbucket.ConvertPeerID(founder))), founder)
}

func (g *Gate) put(ctx context.Context, to peer.ID, p petition, answer *[][]byte) error {
	if err := g.Connect(ctx, to); err != nil {
		return err
	}
	return g.Transport.Exchange(ctx, to, wire.Request{Op: wire.OpPetition}, func(s *wire.Stream) error {
		if err := s.Send(p); err != nil {
			return err
		}
		return s.Receive(answer)
	})
}

// Resign asks the founder to remove this node's member.
func (g *Gate) Resign(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, petitionTime)
	defer cancel()
	return g.put(ctx, g.Membership.Founder().Peer, petition{Host: wire.ID(g.Self), Leaving: true}, new([][]byte))
}
