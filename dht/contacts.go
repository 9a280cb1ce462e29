package dht

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/node/problem"
)

const (
	// A node remembers maxContacts peers besides its seeds, for contactLife after
	// it last saw them. More would make a restart, and each lost peer, cost more dials.
	maxContacts     = 24
	maxContactAddrs = 8
	contactLife     = 30 * 24 * time.Hour
)

// Contact is a peer that a node can rejoin the network through.
type Contact struct {
	peer.AddrInfo
	SeenAt time.Time
}

type contact struct {
	Contact
	seed     []ma.Multiaddr     // as configured; nil for a remembered peer
	abandon  context.CancelFunc // set while the node is going after it
	tried    bool               // the pursuit has made at least one attempt
	failure  *problem.Problem   // why the last attempt failed
	joinedAt time.Time
}

type contacts struct {
	mu   sync.Mutex
	byID map[peer.ID]*contact
}

func (cs *contacts) init(self peer.ID, seeds []peer.AddrInfo, remembered []Contact, now time.Time) {
	cs.byID = map[peer.ID]*contact{}
	for _, c := range remembered {
		if now.Sub(c.SeenAt) < contactLife {
			cs.byID[c.ID] = &contact{Contact: c}
		}
	}
	for _, seed := range seeds {
		if cs.byID[seed.ID] == nil {
			cs.byID[seed.ID] = &contact{Contact: Contact{AddrInfo: peer.AddrInfo{ID: seed.ID}}}
		}
		cs.byID[seed.ID].seed = append(cs.byID[seed.ID].seed, seed.Addrs...)
	}
	delete(cs.byID, self)
}

func (cs *contacts) ids() []peer.ID {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Collect(maps.Keys(cs.byID))
}

func (cs *contacts) any(test func(*contact) bool) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(cs.byID)), test)
}

// firstAttemptsPending reports whether some peer to join may yet answer its first call.
func (cs *contacts) firstAttemptsPending() bool {
	return cs.any(func(c *contact) bool { return c.abandon != nil && !c.tried })
}

// update runs change on the contact, if there is one.
func (cs *contacts) update(id peer.ID, change func(*contact)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.byID[id]; c != nil {
		change(c)
	}
}

func (cs *contacts) pursued(id peer.ID) (pursued bool) {
	cs.update(id, func(c *contact) { pursued = c.abandon != nil })
	return pursued
}

// seen records a peer, in place of the one seen longest ago if need be, and
// reports whether the change is worth saving.
func (cs *contacts) seen(info peer.AddrInfo, now time.Time, displace bool) (changed bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byID[info.ID]
	if c == nil {
		if len(info.Addrs) == 0 || !cs.makeRoom(now, displace) {
			return false
		}
		c = &contact{Contact: Contact{AddrInfo: info}}
		cs.byID[info.ID] = c
	}
	changed = now.Truncate(time.Hour).After(c.SeenAt)
	if len(info.Addrs) > 0 && !slices.EqualFunc(c.Addrs, info.Addrs, ma.Multiaddr.Equal) {
		c.Addrs, changed = info.Addrs, true
	}
	c.SeenAt, c.failure = now, nil
	return changed
}

// makeRoom gives up the stalest contact, but one seen within the hour only if displace is
// set. Anyone can link to a node, and must not push out the peers that it has just lost.
func (cs *contacts) makeRoom(now time.Time, displace bool) bool {
	var stalest *contact
	remembered := 0
	for _, c := range cs.byID {
		if c.seed == nil {
			remembered++
			if stalest == nil || c.SeenAt.Before(stalest.SeenAt) {
				stalest = c
			}
		}
	}
	if remembered < maxContacts {
		return true
	}
	if !displace && now.Sub(stalest.SeenAt) < time.Hour {
		return false
	}
	if stalest.abandon != nil {
		stalest.abandon()
	}
	delete(cs.byID, stalest.ID)
	return true
}

// Contacts returns the peers worth remembering across a restart.
func (n *Network) Contacts() []Contact {
	n.contacts.mu.Lock()
	defer n.contacts.mu.Unlock()
	var all []Contact
	for _, c := range n.contacts.byID {
		if len(c.Addrs) > 0 {
			all = append(all, c.Contact)
		}
	}
	slices.SortFunc(all, func(a, b Contact) int { return b.SeenAt.Compare(a.SeenAt) })
	return all[:min(len(all), maxContacts)]
}

// noteSeen makes a contact of a peer, if there is room or displace is set.
func (n *Network) noteSeen(id peer.ID, displace bool) {
	addrs := n.host.Peerstore().Addrs(id)
	// Calling a dead peer costs a packet over TCP, and kilobytes over QUIC.
	if overTCP := ma.FilterAddrs(addrs, isTCP); len(overTCP) > 0 {
		addrs = overTCP
	}
	slices.SortFunc(addrs, ma.Multiaddr.Compare)
	info := peer.AddrInfo{ID: id, Addrs: addrs[:min(len(addrs), maxContactAddrs)]}
	if n.contacts.seen(info, n.cfg.Now(), displace) {
		n.cfg.OnContacts()
	}
}

func isTCP(addr ma.Multiaddr) bool {
	_, err := addr.ValueForProtocol(ma.P_TCP)
	return err == nil
}
