package team

import (
	"maps"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Size counts the statements held. It only grows, so it tells whether the roster has changed.
func (m *Membership) Size() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.roster.statements)
}

// Digest summarises the roster, and returns its Size at that moment.
func (m *Membership) Digest() (digest Digest, size int) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.roster.digest, len(m.roster.statements)
}

// About returns the statements that count for a member.
func (m *Membership) About(key Key) [][]byte {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.roster.about(key)
}

// Differing returns the statements that a roster with that digest may lack. If they are more than
// limit it returns only those that cannot wait, which include those of the publishers, and sets cut.
func (m *Membership) Differing(theirs *Digest, limit int, publishers []peer.ID) (statements [][]byte, cut bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := m.roster.countDiffering(theirs)
	if all <= limit {
		return m.roster.differing(theirs), false
	}
	statements = m.roster.urgent(theirs, publishers)
	return statements, len(statements) < all
}

// A Delivery gathers statements from a peer, so that they change the roster in one step.
type Delivery struct {
	to    *Membership
	team  Key
	fresh map[statementID]*statement
}

// NewDelivery returns an empty delivery.
func (m *Membership) NewDelivery() *Delivery {
	return &Delivery{to: m, team: m.Team(), fresh: map[statementID]*statement{}}
}

// Add checks the statements that are new. Its error is ErrForged.
func (d *Delivery) Add(statements [][]byte) error {
	for _, data := range statements {
		if id := idOf(data); d.fresh[id] != nil || d.to.has(id) {
			continue
		}
		s, err := verify(d.team, data)
		if err != nil {
			return err
		}
		d.fresh[s.id] = s
	}
	return nil
}

func (m *Membership) has(id statementID) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.roster.has(id)
}

// Merge puts the statements in the roster, and returns by how many it grew.
// They count even if they cannot be stored, since one may be a removal.
func (d *Delivery) Merge() (added int, storeErr error) {
	if len(d.fresh) == 0 {
		return 0, nil
	}
	m := d.to
	m.changing.Lock()
	defer m.changing.Unlock()
	fresh := slices.DeleteFunc(slices.Collect(maps.Values(d.fresh)), func(s *statement) bool { return m.roster.has(s.id) })
	if len(fresh) == 0 || m.standing == nil {
		return 0, nil
	}
	storeErr = m.store(valuesOf(fresh))
	m.apply(fresh)
	return len(fresh), storeErr
}
