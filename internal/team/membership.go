package team

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree/codec"
)

// Why a node's place in a team cannot change as asked.
var (
	ErrNoTeam     = errors.New("this node is in no team")
	ErrOtherTeam  = errors.New("the ticket is of another team than this node's; to change teams, run `skillnode members leave` first")
	ErrNotFounder = errors.New("only the node that founded the team can do that")
	ErrFounder    = errors.New("this node founded the team")
	ErrLeft       = errors.New("this node has left its team, and takes no peers until it restarts")
)

// standingKey is the key of the node's standing in a Storage. Each statement is under its id.
const standingKey = "self"

// Storage is where a membership outlasts a restart.
type Storage interface {
	TeamValues() (map[string][]byte, error)
	// SetTeamValues durably stores all of the values, or none. A nil value deletes its key.
	SetTeamValues(map[string][]byte) error
}

// standing is a node's own place in its team. It has no ticket, so a copy of it lets no other host in.
type standing struct {
	Format   int         `cbor:"1,keyasint"`
	Team     Key         `cbor:"2,keyasint"`
	Proof    Proof       `cbor:"3,keyasint"`
	Since    int64       `cbor:"4,keyasint"`
	Contacts addressList `cbor:"5,keyasint,omitempty"`
	TeamSeed []byte      `cbor:"6,keyasint,omitempty"` // on the founder alone
}

const standingFormat = 1

// News is a statement that was made since the node joined, and the member as it now stands.
type News struct {
	Kind Kind
	Member
}

// Config sets up a Membership.
type Config struct {
	Self    peer.ID
	Storage Storage // nil keeps nothing
	Now     func() time.Time
	// OnChange is called, one at a time, whenever Judge may answer differently. It may only read the membership.
	OnChange func([]News)
}

// Membership is a node's team, if it has one. It answers for every kind of network who
// is admitted, and as whom: outside a team that is every peer, with no name. It is safe for concurrent use.
type Membership struct {
	cfg Config

	changing sync.Mutex // held for the whole of a change, which readers need not wait for

	mu         sync.RWMutex // writers hold both
	standing   *standing    // nil outside a team
	joining    bool         // no member has accepted the standing yet, so nothing is stored
	left       bool
	roster     *roster
	nextExpiry time.Time // of an active member; zero if there is none
}

// Load returns the membership that is stored, or one of no team.
func Load(cfg Config) (*Membership, error) {
	m := &Membership{cfg: cfg, roster: newRoster()}
	if cfg.Storage == nil {
		return m, nil
	}
	values, err := cfg.Storage.TeamValues()
	if err != nil || len(values) == 0 {
		return m, err
	}
	if err := codec.Unmarshal(values[standingKey], &m.standing); err != nil || m.standing == nil || m.standing.Format != standingFormat {
		return nil, errors.New("its team was stored by a later release; upgrade skillnode")
	}
	delete(values, standingKey)
	var statements []*statement
	for _, data := range values {
		s, err := decode(data) // it was verified before it was stored
		if err != nil {
			return nil, err
		}
		statements = append(statements, s)
	}
	m.add(statements)
	return m, nil
}

// Gated reports whether peers must prove that they are members.
func (m *Membership) Gated() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.standing != nil || m.left
}

// Team returns the team's public key, which only members and holders of tickets know. Outside a team it is zero.
func (m *Membership) Team() Key { return m.place().Team }

// Proof returns what the node shows its peers.
func (m *Membership) Proof() Proof { return m.place().Proof }

// Contacts returns the members that the node's ticket named.
func (m *Membership) Contacts() []peer.AddrInfo { return m.place().Contacts.peers() }

// IsFounder reports whether the node has the team's key.
func (m *Membership) IsFounder() bool { return m.place().TeamSeed != nil }

func (m *Membership) place() standing {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.standing == nil {
		return standing{}
	}
	return *m.standing
}

// Self returns the node's own member, and why it is not one, if it is not. Outside a team both are zero.
func (m *Membership) Self() (Member, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	switch {
	case m.left:
		return Member{}, ErrLeft
	case m.standing == nil:
		return Member{}, nil
	}
	return m.roster.judge(m.cfg.Self, m.standing.Proof.Key(), m.cfg.Now())
}

// Out says why the node may have no peers at all, or is nil.
func (m *Membership) Out() error {
	if _, err := m.Self(); !errors.Is(err, ErrUnbound) {
		return err
	}
	return nil
}

// Judge says which member a host is, given the key of a proof that it has shown, or the zero Key.
// With an error, the member is the one that the host claimed to be.
func (m *Membership) Judge(host peer.ID, key Key) (Member, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	switch {
	case m.left:
		return Member{}, ErrStranger
	case m.standing == nil:
		return Member{}, nil
	}
	return m.roster.judge(host, key, m.cfg.Now())
}

// Members returns all that were ever invited, by name.
func (m *Membership) Members() []Member {
	m.mu.RLock()
	all := m.roster.members(m.cfg.Now())
	m.mu.RUnlock()
	slices.SortFunc(all, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.State, b.State)) })
	return all
}

// Joining reports whether a ticket is waiting for FinishJoining.
func (m *Membership) Joining() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.joining
}

// UseTicket makes the node the ticket's member, though nothing is stored before FinishJoining. It does not call OnChange.
// For the ticket that the node has joined with, it only says whether that still counts.
func (m *Membership) UseTicket(t *Ticket) error {
	was, proof := m.place(), prove(t.key, m.cfg.Self)
	switch {
	case slices.Equal(proof, was.Proof):
		return m.Out()
	case was.Proof != nil && was.Team != t.team:
		return ErrOtherTeam
	case was.TeamSeed != nil:
		return fmt.Errorf("%w, and needs no ticket", ErrFounder)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.standing = &standing{Format: standingFormat, Team: t.team, Proof: proof, Since: m.cfg.Now().UnixMilli(), Contacts: t.contacts}
	m.joining = true
	m.add([]*statement{t.invitation})
	return nil
}

// FinishJoining stores the node's place, once a member has accepted it.
func (m *Membership) FinishJoining() error {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.mu.Lock()
	if binding := m.roster.entries[m.standing.Proof.Key()].binding; binding != nil {
		m.standing.Since = binding.At // statements are dated by the founder's clock, which may be behind this node's
	}
	m.joining = false
	m.mu.Unlock()
	values := map[string][]byte{standingKey: codec.Marshal(m.standing)}
	for id, s := range m.roster.statements {
		values[string(id[:])] = s.bytes
	}
	return m.store(values)
}

// MayLeave says why the node cannot leave its team.
func (m *Membership) MayLeave() error {
	switch {
	case m.Proof() == nil:
		return ErrNoTeam
	case m.IsFounder() && slices.ContainsFunc(m.Members(), func(other Member) bool { return other.isLive() && !other.Founder }):
		return fmt.Errorf("%w, and without it nobody could be removed; remove the other members first", ErrFounder)
	}
	return nil
}

// Leave forgets the team. The node then admits nobody, so that leaving never opens it to strangers.
func (m *Membership) Leave() error {
	m.changing.Lock()
	defer m.changing.Unlock()
	if err := m.MayLeave(); err != nil {
		return err
	}
	values := map[string][]byte{standingKey: nil}
	for id := range m.roster.statements {
		values[string(id[:])] = nil
	}
	if err := m.store(values); err != nil {
		return err
	}
	m.mu.Lock()
	m.standing = nil
	m.left = true
	m.roster = newRoster()
	m.mu.Unlock()
	m.cfg.OnChange(nil)
	return nil
}

// Expire calls OnChange if a reusable ticket has expired since it last did.
func (m *Membership) Expire() {
	m.changing.Lock()
	defer m.changing.Unlock()
	if m.nextExpiry.IsZero() || m.cfg.Now().Before(m.nextExpiry) {
		return
	}
	m.mu.Lock()
	m.nextExpiry = time.Time{}
	for _, s := range m.roster.statements {
		m.noteExpiry(s)
	}
	m.mu.Unlock()
	m.cfg.OnChange(nil)
}

// add needs mu.
func (m *Membership) add(statements []*statement) {
	for _, s := range statements {
		m.roster.add(s)
		m.noteExpiry(s)
	}
}

func (m *Membership) noteExpiry(s *statement) {
	end := time.UnixMilli(s.Expires)
	if s.Reusable && end.After(m.cfg.Now()) && (m.nextExpiry.IsZero() || end.Before(m.nextExpiry)) {
		m.nextExpiry = end
	}
}

// apply adds statements to the roster, and reports them. It needs changing.
// One that comes before its invitation counts at once, but is reported with that, which has the member's name.
func (m *Membership) apply(statements []*statement) {
	var unreported []*statement
	for _, s := range statements {
		if e := m.roster.entries[s.Member]; s.Kind == Invitation && e != nil && e.invitation == nil {
			unreported = append(unreported, e.counting()...)
		}
	}
	m.mu.Lock()
	m.add(statements)
	m.mu.Unlock()
	statements = append(statements, unreported...)
	slices.SortFunc(statements, func(a, b *statement) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Kind, b.Kind)) })
	var news []News
	for _, s := range statements {
		if s.At >= m.standing.Since && !m.joining && m.roster.entries[s.Member].invitation != nil {
			news = append(news, News{Kind: s.Kind, Member: m.roster.member(s.Member, m.cfg.Now())})
		}
	}
	m.cfg.OnChange(news)
}

func (m *Membership) store(values map[string][]byte) error {
	if m.cfg.Storage == nil || m.joining {
		return nil
	}
	return m.cfg.Storage.SetTeamValues(values)
}

func valuesOf(statements []*statement) map[string][]byte {
	values := map[string][]byte{}
	for _, s := range statements {
		values[string(s.id[:])] = s.bytes
	}
	return values
}

func (s standing) teamKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(s.TeamSeed) }
