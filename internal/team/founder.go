package team

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree/codec"
)

// ErrNoMember means that no member has a name.
var ErrNoMember = errors.New("no member has that name")

// Terms are those of an invitation.
type Terms struct {
	Name      string
	Groups    []string
	Reusable  bool
	ExpiresAt time.Time // zero is never
}

// Found makes a team of this node alone, under a name that CheckName accepts.
func (m *Membership) Found(name string) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	switch {
	case m.left:
		return ErrLeft
	case m.standing != nil:
		return nil
	}
	teamKey, own, now := newKey(), newKey(), m.cfg.Now().UnixMilli()
	place := &standing{Format: standingFormat, Team: keyOf(teamKey), Proof: prove(own, m.cfg.Self), Since: now, TeamSeed: teamKey.Seed()}
	statements := []*statement{
		sign(teamKey, claim{Kind: Invitation, Member: keyOf(own), At: now, Name: name, Founder: true}),
		sign(teamKey, claim{Kind: Binding, Member: keyOf(own), At: now, Peer: []byte(m.cfg.Self)}),
	}
	values := valuesOf(statements)
	values[standingKey] = codec.Marshal(place)
	if err := m.store(values); err != nil {
		return err
	}
	m.mu.Lock()
	m.standing = place
	m.add(statements) // in the same step, or for a moment the node would be no member of its own team
	m.mu.Unlock()
	m.apply(statements)
	return nil
}

// Founder returns the member that has the team's key, or the zero Member.
func (m *Membership) Founder() Member {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for key, e := range m.roster.entries {
		if e.invitation != nil && e.invitation.Founder {
			return m.roster.member(key, m.cfg.Now())
		}
	}
	return Member{}
}

// decree signs, stores and applies the claims that decide returns, if the node is the founder.
func (m *Membership) decree(decide func() ([]claim, error)) ([]*statement, error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	place := m.place()
	switch {
	case m.left:
		return nil, fmt.Errorf("%w; it has left one, and must be started again first", ErrNoTeam)
	case place.Proof == nil:
		return nil, ErrNoTeam
	case place.TeamSeed == nil:
		return nil, fmt.Errorf("%w; run it on %q", ErrNotFounder, m.Founder().Name)
	}
	claims, err := decide()
	if err != nil || len(claims) == 0 {
		return nil, err
	}
	var statements []*statement
	for _, c := range claims {
		c.At = max(c.At, m.cfg.Now().UnixMilli())
		statements = append(statements, sign(place.teamKey(), c))
	}
	if err := m.store(valuesOf(statements)); err != nil {
		return nil, err
	}
	m.apply(statements)
	return statements, nil
}

// Invite returns a ticket that names those members to call. The node keeps nothing from which it could be made again.
func (m *Membership) Invite(t Terms, contacts []peer.AddrInfo) (*Ticket, error) {
	key := newKey()
	statements, err := m.decree(func() ([]claim, error) {
		c := claim{Kind: Invitation, Member: keyOf(key), Name: t.Name, Groups: asSet(t.Groups), Reusable: t.Reusable}
		if !t.ExpiresAt.IsZero() {
			c.Expires = t.ExpiresAt.UnixMilli()
		}
		return []claim{c}, t.CheckAmong(m.live())
	})
	if err != nil {
		return nil, err
	}
	return &Ticket{team: m.Team(), invitation: statements[0], key: key, contacts: addressListOf(contacts)}, nil
}

// CheckAmong says why a member cannot have those terms beside the others. Members and groups share one set of names.
func (t Terms) CheckAmong(others []Member) error {
	if len(t.Groups) > maxGroups {
		return fmt.Errorf("%w: a member has at most %d groups", ErrBadName, maxGroups)
	}
	for _, name := range append([]string{t.Name}, t.Groups...) {
		if err := CheckName(name); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(others, func(other Member) bool { return other.IsCalled(t.Name) }) {
		return fmt.Errorf("%w: a member or a group is called %q; choose another, or remove that member first", ErrBadName, t.Name)
	}
	for _, group := range t.Groups {
		isGroup := func(other Member) bool { return strings.EqualFold(other.Name, group) }
		if strings.EqualFold(t.Name, group) || slices.ContainsFunc(others, isGroup) {
			return fmt.Errorf("%w: %q is a member, so no group can be called that", ErrBadName, group)
		}
	}
	return nil
}

func asSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// live needs changing.
func (m *Membership) live() []Member {
	return slices.DeleteFunc(m.roster.members(m.cfg.Now()), func(other Member) bool { return !other.isLive() })
}

// named returns the members of that name that are not removed. There are several only if some have expired,
// or the founder gave the name twice, before and after it was restored from a backup. It needs changing.
func (m *Membership) named(name string) ([]Member, error) {
	found := slices.DeleteFunc(m.roster.members(m.cfg.Now()), func(other Member) bool {
		return other.State == Removed || !strings.EqualFold(other.Name, name)
	})
	if len(found) == 0 {
		return nil, fmt.Errorf("%w: %.80q; `skillnode members` lists them", ErrNoMember, name)
	}
	return found, nil
}

// Bind gives a ticket for one host to that host, if it is the first to ask in time.
func (m *Membership) Bind(key Key, host peer.ID) error {
	_, err := m.decree(func() ([]claim, error) {
		if m.roster.member(key, m.cfg.Now()).State != Invited {
			return nil, nil
		}
		return []claim{{Kind: Binding, Member: key, Peer: []byte(host)}}, nil
	})
	return err
}

// Remove shuts a member out for good.
func (m *Membership) Remove(name string) error {
	_, err := m.decree(func() (claims []claim, err error) {
		found, err := m.named(name)
		for _, member := range found {
			if member.Founder {
				return nil, fmt.Errorf("%w, and cannot remove itself", ErrFounder)
			}
			claims = append(claims, claim{Kind: Removal, Member: member.Key})
		}
		return claims, err
	})
	return err
}

// Release removes a member of one host that says it is leaving.
func (m *Membership) Release(member Member) error {
	_, err := m.decree(func() ([]claim, error) {
		if member.Reusable || member.Founder {
			return nil, nil
		}
		return []claim{{Kind: Removal, Member: member.Key}}, nil
	})
	return err
}

// SetGroups replaces a member's groups.
func (m *Membership) SetGroups(name string, groups []string) error {
	_, err := m.decree(func() (claims []claim, err error) {
		found, err := m.named(name)
		if err != nil {
			return nil, err
		}
		for _, member := range found {
			c := claim{Kind: Grouping, Member: member.Key, Groups: asSet(groups)}
			if last := m.roster.entries[member.Key].grouping; last != nil {
				c.At = last.At + 1 // even if the clock was set back
			}
			claims = append(claims, c)
		}
		others := slices.DeleteFunc(m.live(), func(other Member) bool { return strings.EqualFold(other.Name, name) })
		return claims, Terms{Name: name, Groups: groups}.CheckAmong(others)
	})
	return err
}
