package node

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/store"
)

// loadContacts also returns the rows of the peers that the node may not call, which it keeps for a later run.
func (n *Node) loadContacts() (contacts []dht.Contact, dormant []store.Peer, err error) {
	var rows []store.Peer
	if n.disk != nil && !n.team.Joining() { // those from before a team are no members
		rows, err = n.disk.Peers()
	}
	for _, row := range rows {
		contact := dht.Contact{SeenAt: row.SeenAt, LostAt: row.LostAt, Left: row.Left}
		for _, text := range row.Addrs {
			if addr, err := ma.NewMultiaddr(text); err == nil {
				contact.Addrs = append(contact.Addrs, addr)
			}
		}
		if n.Audience() == ThisHost && !slices.ContainsFunc(contact.Addrs, manet.IsIPLoopback) {
			dormant = append(dormant, row)
		} else if id, err := peer.Decode(row.ID); err == nil {
			contact.ID = id
			contacts = append(contacts, contact)
		}
	}
	for _, info := range n.team.Contacts() { // however long the node was off, it has those of its ticket
		i := slices.IndexFunc(contacts, func(c dht.Contact) bool { return c.ID == info.ID })
		if i < 0 {
			i = len(contacts)
			contacts = append(contacts, dht.Contact{AddrInfo: info})
		}
		contacts[i].SeenAt = n.cfg.Now()
	}
	return contacts, dormant, err
}

// saveContacts writes the first change at once, and later ones ever less often.
func (n *Node) saveContacts(ctx context.Context, changed loop.Signal, dormant []store.Peer) {
	rest := loop.Backoff{First: 100 * time.Millisecond, Max: 30 * time.Second}
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			if len(changed) == 0 {
				return
			}
			<-changed
		}
		rows := slices.Clone(dormant)
		for _, contact := range n.network.Contacts() {
			row := store.Peer{ID: contact.ID.String(), SeenAt: contact.SeenAt, LostAt: contact.LostAt, Left: contact.Left}
			for _, addr := range contact.Addrs {
				row.Addrs = append(row.Addrs, addr.String())
			}
			rows = append(rows, row)
		}
		if err := n.disk.SetPeers(rows); err != nil {
			n.cfg.Logger.Warn("cannot remember peers", "error", err)
		}
		rest.Sleep(ctx)
	}
}
