package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/team"
)

// DefaultTicketLife is how long a ticket for one host can be used, unless its invitation says otherwise.
const DefaultTicketLife = 24 * time.Hour

// Invitation says who may join the node's team.
type Invitation struct {
	Name   string
	Groups []string
	// Reusable makes every holder of the ticket that one member. Otherwise the ticket is for the first host that uses it.
	Reusable bool
	// Expires is how long a ticket for one host can be used, or how long a reusable one's holders are members.
	// Zero is DefaultTicketLife for the first, and no end for the second.
	Expires time.Duration
}

// Ticket is what a host gives as Config.Join. The node that issued it keeps no copy.
type Ticket struct {
	Ticket    string    `json:"ticket"` // a secret
	Name      string    `json:"name"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Member is one that was invited.
type Member struct {
	Name      string      `json:"name"`
	Groups    []string    `json:"groups"`
	Reusable  bool        `json:"reusable"`
	State     MemberState `json:"state"`
	Founder   bool        `json:"founder,omitzero"`
	PeerID    string      `json:"peer_id,omitempty"` // of the host that used a ticket for one
	ExpiresAt time.Time   `json:"expires_at,omitzero"`
}

// MemberState is how a member stands.
type MemberState = team.State

// The states of a member.
const (
	MemberInvited = team.Invited
	MemberActive  = team.Active
	MemberExpired = team.Expired
	MemberRemoved = team.Removed
)

// Invite returns a ticket. The first one founds a team: the node drops its other peers and what it
// has from them, and moves to Config.TeamListen. Later, only that node can invite.
func (n *Node) Invite(in Invitation) (ticket Ticket, err error) {
	terms := team.Terms{Name: in.Name, Groups: in.Groups, Reusable: in.Reusable}
	if in.Expires < 0 {
		return ticket, fmt.Errorf("%w: a ticket cannot expire in the past", ErrCannotInvite)
	}
	if in.Expires > 0 || !in.Reusable {
		terms.ExpiresAt = n.cfg.Now().Add(cmp.Or(in.Expires, DefaultTicketLife)).UTC().Truncate(time.Millisecond)
	}
	err = n.change(func() error {
		if err := n.found(terms); err != nil {
			return err
		}
		contacts := n.network.TicketContacts()
		if len(contacts) == 0 && n.team.IsFounder() {
			return fmt.Errorf("%w: this node knows no full member that a ticket could name; start it without --light", ErrCannotInvite)
		}
		issued, err := n.team.Invite(terms, contacts)
		if err == nil {
			ticket = Ticket{Ticket: issued.Text(), Name: in.Name, ExpiresAt: terms.ExpiresAt}
		}
		return err
	})
	return ticket, err
}

// found makes the team, unless the node is in one, or its first invitation would be refused.
func (n *Node) found(first team.Terms) error {
	n.founding.Lock()
	defer n.founding.Unlock()
	if !n.team.Gated() {
		hostname, _ := os.Hostname() // without one the name is "founder"
		name := team.NameFrom(cmp.Or(n.cfg.Name, hostname))
		if err := cmp.Or(n.cfg.mayFound(), first.CheckAmong([]team.Member{{Name: name}})); err != nil {
			return err
		}
		if err := n.team.Found(name); err != nil {
			return err
		}
		n.noteCacheNetwork()
	}
	if n.team.IsFounder() && !n.listensForTeam && len(n.cfg.teamListen) > 0 {
		if err := dht.Relisten(n.host, n.cfg.teamListen); err != nil {
			return fmt.Errorf("%w: the team is founded, but its members could not reach this node: %w", ErrCannotInvite, err)
		}
		n.listensForTeam = true
	}
	return nil
}

// Members returns all that were ever invited, by name. It is ErrNoTeam outside a team.
func (n *Node) Members() ([]Member, error) {
	if n.team.Proof() == nil {
		return nil, fmt.Errorf("%w; `skillnode invite NAME` founds one", ErrNoTeam)
	}
	var members []Member
	for _, m := range n.team.Members() {
		members = append(members, Member{
			Name: m.Name, Groups: slices.Clone(m.Groups), Reusable: m.Reusable, State: m.State, Founder: m.Founder,
			PeerID: m.Peer.String(), ExpiresAt: m.ExpiresAt,
		})
	}
	return members, nil
}

// RemoveMember shuts a member out for good. It returns once that is durable, and holds on this node; the others follow at once.
func (n *Node) RemoveMember(name string) error {
	return n.change(func() error { return n.team.Remove(name) })
}

// SetGroups replaces a member's groups.
func (n *Node) SetGroups(name string, groups ...string) error {
	return n.change(func() error { return n.team.SetGroups(name, groups) })
}

// Leave withdraws the node's skills from its team, and forgets the team and all that came from it. The node then takes no
// peers until it is started again. Stays is set if the roster still has its member: its ticket is reusable, or the founder did not answer.
func (n *Node) Leave(ctx context.Context) (stays bool, err error) {
	err = n.change(func() error {
		if err := n.team.MayLeave(); err != nil {
			return err
		}
		self, out := n.team.Self()
		n.leaving.Store(true)
		n.reviewStanding()
		n.flush(ctx)
		stays = out == nil && !self.Founder && (self.Reusable || n.network.Resign(ctx) != nil)
		if err := n.team.Leave(); err != nil {
			n.leaving.Store(false)
			n.reviewStanding()
			return err
		}
		n.network.ForgetPeers()
		n.log.Add(audit.Event{Event: audit.Left, Member: self.Name})
		return nil
	})
	return stays, err
}

// loadTeam reads the node's place in a team, and takes up Config.Join.
func (n *Node) loadTeam(self peer.ID) (err error) {
	cfg := team.Config{Self: self, Now: n.cfg.Now, OnChange: n.teamChanged}
	if n.disk != nil {
		cfg.Storage = n.disk
	}
	if n.team, err = team.Load(cfg); err != nil {
		return &ConfigError{"DataDir", err}
	}
	if n.cfg.ticket != nil {
		if err := n.team.UseTicket(n.cfg.ticket); err != nil {
			return &ConfigError{"Join", explainRefusal(err)}
		}
	}
	if _, err := n.team.Proof().Check(self); err != nil && n.team.Gated() {
		return &ConfigError{"IdentityFile", errors.New("the data folder joined its team with another identity; use that one, or a new ticket")}
	}
	return n.cfg.checkFor(n.team.Gated())
}

// join has a member accept the node's ticket, if it is new.
func (n *Node) join() error {
	if !n.team.Joining() {
		return nil
	}
	if err := n.network.Knock(n.sources.Context(), slices.Concat(n.team.Contacts(), n.cfg.seeds)); err != nil {
		return &ConfigError{"Join", explainRefusal(err)}
	}
	if err := n.team.FinishJoining(); err != nil {
		return &ConfigError{"DataDir", err}
	}
	self, _ := n.team.Self()
	n.log.Add(audit.Event{Event: audit.Joined, Member: self.Name, Peer: n.idText})
	return nil
}

// explainRefusal adds what to do about a ticket that does not count.
func explainRefusal(err error) error {
	switch {
	case errors.Is(err, team.ErrRemoved), errors.Is(err, team.ErrExpired), errors.Is(err, team.ErrUsed):
		return fmt.Errorf("%w; get a new ticket from `skillnode invite` on the node that founded the team", err)
	case errors.Is(err, team.ErrUnbound):
		return fmt.Errorf("%w; start that node, and try again", err)
	}
	return err
}
