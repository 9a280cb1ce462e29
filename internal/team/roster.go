package team

import (
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	buckets    = 256
	bucketSize = 8
)

// Digest lets two nodes find where their rosters differ. Each bucket is the XOR of a part of its statements' ids.
type Digest [buckets * bucketSize]byte

func (d *Digest) bucket(id statementID) []byte { return d[int(id[0])*bucketSize:][:bucketSize] }

// Root is all that two nodes exchange when they agree.
func (d *Digest) Root() []byte {
	sum := sha256.Sum256(d[:])
	return sum[:16]
}

// roster is a set of statements. What it says does not depend on the order in which they came.
type roster struct {
	statements map[statementID]*statement
	digest     Digest
	sizes      [buckets]int // how many statements each bucket has
	entries    map[Key]*entry
	bound      map[peer.ID][]Key // every invitation that was ever bound to a host
	notable    map[Key]bool      // the members that may have an urgent statement even if they publish nothing
}

// entry has the statements that count for one member. Any may be nil.
type entry struct{ invitation, binding, grouping, removal *statement }

func (e *entry) counting() []*statement {
	return slices.DeleteFunc([]*statement{e.invitation, e.binding, e.grouping, e.removal}, func(s *statement) bool { return s == nil })
}

func newRoster() *roster {
	return &roster{statements: map[statementID]*statement{}, entries: map[Key]*entry{}, bound: map[peer.ID][]Key{}, notable: map[Key]bool{}}
}

func (r *roster) has(id statementID) bool { return r.statements[id] != nil }

// add takes the latest groups, and of any other kind the earliest. A founder that was restored
// from a backup may bind a ticket again, and that must not displace the host which has it.
func (r *roster) add(s *statement) {
	if r.has(s.id) {
		return
	}
	r.statements[s.id] = s
	subtle.XORBytes(r.digest.bucket(s.id), r.digest.bucket(s.id), s.id[len(s.id)-bucketSize:])
	r.sizes[s.id[0]]++
	if s.Kind == Removal || s.Kind == Grouping || s.Reusable || s.Founder {
		r.notable[s.Member] = true
	}
	e := r.entries[s.Member]
	if e == nil {
		e = &entry{}
		r.entries[s.Member] = e
	}
	switch s.Kind {
	case Invitation:
		e.invitation = earlier(e.invitation, s)
	case Binding:
		e.binding = earlier(e.binding, s)
		r.bound[peer.ID(s.Peer)] = append(r.bound[peer.ID(s.Peer)], s.Member)
	case Grouping:
		if e.grouping == nil || s.compare(e.grouping) > 0 {
			e.grouping = s
		}
	case Removal:
		e.removal = earlier(e.removal, s)
	}
}

func earlier(held, s *statement) *statement {
	if held != nil && held.compare(s) < 0 {
		return held
	}
	return s
}

// about returns the statements that count for a member.
func (r *roster) about(key Key) (statements [][]byte) {
	if e := r.entries[key]; e != nil {
		for _, s := range e.counting() {
			statements = append(statements, s.bytes)
		}
	}
	return statements
}

// member has no State if the roster lacks the invitation and a removal.
func (r *roster) member(key Key, now time.Time) Member {
	m := Member{Key: key}
	e := r.entries[key]
	if e == nil {
		return m
	}
	if e.invitation != nil {
		m = e.invited(now)
	}
	if e.removal != nil {
		m.State = Removed
		m.ExpiresAt = time.Time{}
	}
	return m
}

// invited describes a member that has an invitation, its removal aside.
func (e *entry) invited(now time.Time) Member {
	in := e.invitation
	m := Member{Key: in.Member, Name: in.Name, Groups: in.Groups, Reusable: in.Reusable, Founder: in.Founder, State: Invited}
	if e.grouping != nil {
		m.Groups = e.grouping.Groups
	}
	if e.binding != nil && !m.Reusable {
		m.Peer = peer.ID(e.binding.Peer)
		m.State = Active
		return m
	}
	if m.Reusable {
		m.State = Active
	}
	if in.Expires != 0 {
		m.ExpiresAt = time.UnixMilli(in.Expires).UTC()
		if !now.Before(m.ExpiresAt) {
			m.State = Expired
		}
	}
	return m
}

// judge says whether a host is the member whose key it has proved. Given the zero Key, it goes by the host's bindings.
func (r *roster) judge(host peer.ID, key Key, now time.Time) (Member, error) {
	if key == (Key{}) {
		key = r.keyBoundTo(host, now)
	}
	m := r.member(key, now)
	switch {
	case m.State == Removed:
		return m, ErrRemoved
	case m.State == Expired:
		return m, ErrExpired
	case m.State == Invited:
		return m, ErrUnbound
	case m.State != Active:
		return m, ErrStranger
	case !m.Reusable && m.Peer != host:
		return m, ErrUsed
	}
	return m, nil
}

// keyBoundTo returns the invitation that a host used last, of those that still count.
func (r *roster) keyBoundTo(host peer.ID, now time.Time) Key {
	counting := slices.DeleteFunc(slices.Clone(r.bound[host]), func(key Key) bool {
		m := r.member(key, now)
		return m.State != Active || m.Peer != host
	})
	if len(counting) == 0 {
		return Key{}
	}
	return slices.MaxFunc(counting, func(a, b Key) int { return r.entries[a].binding.compare(r.entries[b].binding) })
}

func (r *roster) members(now time.Time) (all []Member) {
	for key, e := range r.entries {
		if e.invitation != nil {
			all = append(all, r.member(key, now))
		}
	}
	return all
}

// differsAt reports whether theirs differs in the bucket of a statement.
func (r *roster) differsAt(id statementID, theirs *Digest) bool {
	return [bucketSize]byte(r.digest.bucket(id)) != [bucketSize]byte(theirs.bucket(id))
}

// differing returns the statements in every bucket where theirs differs.
func (r *roster) differing(theirs *Digest) (found [][]byte) {
	for id, s := range r.statements {
		if r.differsAt(id, theirs) {
			found = append(found, s.bytes)
		}
	}
	return found
}

// countDiffering counts those without reading them.
func (r *roster) countDiffering(theirs *Digest) (count int) {
	for bucket, size := range r.sizes {
		if r.differsAt(statementID{byte(bucket)}, theirs) {
			count += size
		}
	}
	return count
}

// urgent returns those of them that count and cannot wait. It does not read the other members, since each join needs it.
func (r *roster) urgent(theirs *Digest, publishers []peer.ID) (found [][]byte) {
	members, publishing := maps.Clone(r.notable), map[peer.ID]bool{}
	for _, id := range publishers {
		publishing[id] = true
		for _, key := range r.bound[id] {
			members[key] = true
		}
	}
	for key := range members {
		for _, s := range r.entries[key].counting() {
			if r.differsAt(s.id, theirs) && r.isUrgent(s, publishing) {
				found = append(found, s.bytes)
			}
		}
	}
	return found
}

// isUrgent reports whether a node needs a statement to judge heads, to find the founder, or to know who may do what.
func (r *roster) isUrgent(s *statement, publishing map[peer.ID]bool) bool {
	e := r.entries[s.Member]
	switch {
	case s.Kind == Removal, s.Kind == Grouping:
		return true
	case e.invitation == nil || e.removal != nil:
		return false
	}
	return e.invitation.Reusable || e.invitation.Founder || e.binding != nil && publishing[peer.ID(e.binding.Peer)]
}
