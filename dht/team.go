package dht

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/dht/internal/admission"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree"
)

// A ticket names up to maxTicketContacts members, each at up to maxTicketAddrs addresses.
const (
	maxTicketContacts = 4
	maxTicketAddrs    = 6
)

func (n *Network) newGate(cfg Config) *admission.Gate {
	membership := cfg.Membership
	if membership == nil {
		membership, _ = team.Load(team.Config{}) // with no storage it cannot fail
	}
	if !membership.Gated() {
		n.transport.SetName(cfg.Name)
	}
	publishers := func() []peer.ID {
		return xslices.Map(cfg.Replica.Heads(), func(h *tree.Head) peer.ID { return h.Version.Publisher })
	}
	gate := admission.New(n.env, admission.Config{
		Host: cfg.Host, Transport: n.transport, Membership: membership, Publishers: publishers, Connect: n.connect, OnKnock: cfg.OnKnock,
		OnAdmitted: cfg.OnAdmitted,
	})
	if cfg.Rules != nil {
		cfg.Rules.gate.Store(gate)
	}
	return gate
}

// ReviewMembers follows a change of the membership: it shuts out those who are no longer members, and tells the others.
func (n *Network) ReviewMembers() {
	if !n.gate.IsGated() {
		n.presence.ForgetDeparted(func(Sighting) bool { return true })
	}
	n.gate.Review()
}

// SyncSoon fetches, in the background, the skills of the publishers that the node did not want before.
func (n *Network) SyncSoon() { n.mesh.SyncSoon() }

// ForgetPeers drops every contact and sighting, for a node that has left its team.
func (n *Network) ForgetPeers() {
	n.presence.ForgetDeparted(func(Sighting) bool { return true })
	for _, id := range n.mesh.ContactIDs() {
		n.mesh.Forget(id)
	}
}

// MemberOf says which member a peer is, or why it is none. Outside a team both are zero.
func (n *Network) MemberOf(id peer.ID) (team.Member, error) { return n.gate.MemberOf(id) }

// Connected returns every peer that is admitted and connected, light ones too.
func (n *Network) Connected() []peer.ID { return n.transport.Peers() }

// IsNode reports whether a connected peer serves anything. A command that only asks does not.
func (n *Network) IsNode(id peer.ID) bool { return n.transport.Speaks(id, wire.Protocol) }

// AwaitNews returns once the node would know if a member had been removed.
func (n *Network) AwaitNews(ctx context.Context, of team.Member) error {
	return n.gate.AwaitNews(ctx, of)
}

// connectToCall waits for news too, or a node that was off would give a call's arguments to a member that has been removed.
func (n *Network) connectToCall(ctx context.Context, id peer.ID) error {
	if err := n.connect(ctx, id); err != nil {
		return err
	}
	member, err := n.MemberOf(id)
	if err != nil {
		return err
	}
	return n.AwaitNews(ctx, member)
}

// Resign asks the founder to remove this node's member.
func (n *Network) Resign(ctx context.Context) error { return n.gate.Resign(ctx) }

// refusals are the reasons that a member may give, the most telling first.
var refusals = []error{team.ErrRemoved, team.ErrUsed, team.ErrExpired, team.ErrUnbound}

// Knock calls some members at once, and returns as soon as one has admitted the node.
func (n *Network) Knock(ctx context.Context, members []peer.AddrInfo) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := xslices.MapParallel(members, func(info peer.AddrInfo) error {
		err := n.transport.Dial(ctx, info)
		if err == nil || n.gate.Membership.Out() != nil {
			cancel()
		}
		return err
	})
	if slices.Contains(errs, nil) {
		return nil
	}
	all := errors.Join(append(errs, n.gate.Membership.Out())...)
	if i := slices.IndexFunc(refusals, func(refusal error) bool { return errors.Is(all, refusal) }); i >= 0 {
		return refusals[i]
	}
	if errors.Is(all, team.ErrStranger) {
		return errors.New("the ticket is of another team than the node that answers at its address")
	}
	causes := []error{fmt.Errorf("%w at the ticket's addresses; start a member, or name one that runs with --peer", ErrUnreachable)}
	for i, err := range errs {
		causes = append(causes, fmt.Errorf("%v: %s", members[i].Addrs, wire.Diagnose(members[i].ID, err, nil).Message))
	}
	return errors.Join(causes...)
}

// TicketContacts returns the full members that a ticket should name: this one, and those most likely to last and to be reached.
func (n *Network) TicketContacts() []peer.AddrInfo {
	var found []peer.AddrInfo
	if !n.env.Light {
		found = append(found, peer.AddrInfo{ID: n.env.Self, Addrs: n.host.Addrs()})
	}
	lasts := func(id peer.ID) bool {
		member, err := n.MemberOf(id)
		return err == nil && !member.Reusable
	}
	others := xslices.Prefer(xslices.Shuffle(n.mesh.Peers()), n.transport.WasDialled)
	for _, id := range xslices.Prefer(n.router.PublicFirst(others), lasts) {
		found = append(found, peer.AddrInfo{ID: id, Addrs: n.transport.Addrs(id)})
	}
	for _, c := range n.mesh.Contacts() {
		if lasts(c.ID) && !slices.Contains(others, c.ID) {
			found = append(found, c.AddrInfo)
		}
	}
	for i := range found {
		found[i].Addrs = xslices.AtMost(maxTicketAddrs, forOtherHosts(found[i].Addrs))
	}
	return xslices.AtMost(maxTicketContacts, slices.DeleteFunc(found, func(info peer.AddrInfo) bool { return len(info.Addrs) == 0 }))
}

// forOtherHosts puts public addresses first, and leaves out loopback unless there is nothing else.
func forOtherHosts(addrs []ma.Multiaddr) []ma.Multiaddr {
	beyond := slices.DeleteFunc(slices.Clone(addrs), manet.IsIPLoopback)
	if len(beyond) == 0 {
		return addrs
	}
	return xslices.Prefer(beyond, manet.IsPublicAddr)
}
