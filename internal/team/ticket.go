package team

import (
	"crypto/ed25519"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/internal/tree/codec"
)

const (
	// TicketPrefix starts every ticket.
	TicketPrefix  = "sknt1"
	maxTicketSize = 8 << 10
)

// A ticket is all letters and digits, so that a double click selects it and no shell alters it.
var ticketEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Why a ticket cannot be read. None quotes it.
var (
	ErrNoTicket = errors.New("it is not a ticket, which starts with " + TicketPrefix + "; `skillnode invite NAME` prints one")
	ErrCutShort = errors.New("the ticket is cut short or altered; copy all of it again")
)

// A Ticket is all that a host needs to join.
type Ticket struct {
	team       Key
	invitation *statement
	key        ed25519.PrivateKey
	contacts   addressList
}

type wireTicket struct {
	Team       Key         `cbor:"1,keyasint"`
	Invitation []byte      `cbor:"2,keyasint"`
	Seed       []byte      `cbor:"3,keyasint"`
	Contacts   addressList `cbor:"4,keyasint"`
}

// addressList has full members to call first.
type addressList []contact

type contact struct {
	_     struct{} `cbor:",toarray"`
	ID    []byte
	Addrs [][]byte
}

func addressListOf(peers []peer.AddrInfo) (list addressList) {
	for _, info := range peers {
		c := contact{ID: []byte(info.ID)}
		for _, addr := range info.Addrs {
			c.Addrs = append(c.Addrs, addr.Bytes())
		}
		list = append(list, c)
	}
	return list
}

// peers passes over what only a later release can read.
func (list addressList) peers() (peers []peer.AddrInfo) {
	for _, c := range list {
		id, err := peer.IDFromBytes(c.ID)
		if err != nil {
			continue
		}
		info := peer.AddrInfo{ID: id}
		for _, raw := range c.Addrs {
			if addr, err := ma.NewMultiaddrBytes(raw); err == nil {
				info.Addrs = append(info.Addrs, addr)
			}
		}
		peers = append(peers, info)
	}
	return peers
}

// Text returns the ticket as it is handed over. It is a secret.
func (t *Ticket) Text() string {
	data := codec.Marshal(wireTicket{Team: t.team, Invitation: t.invitation.bytes, Seed: t.key.Seed(), Contacts: t.contacts})
	return TicketPrefix + ticketEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// ParseTicket passes over white space, since mail and chat wrap long lines.
func ParseTicket(text string) (*Ticket, error) {
	encoded, isTicket := strings.CutPrefix(strings.Join(strings.Fields(text), ""), TicketPrefix)
	if !isTicket || len(encoded) > maxTicketSize {
		return nil, ErrNoTicket
	}
	data, err := ticketEncoding.DecodeString(encoded)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil, ErrCutShort
	}
	var w wireTicket
	if err := codec.Unmarshal(data[:end], &w); err != nil || len(w.Seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("the ticket is %w", ErrForged)
	}
	t := &Ticket{team: w.Team, key: ed25519.NewKeyFromSeed(w.Seed), contacts: w.Contacts}
	t.invitation, err = verify(w.Team, w.Invitation)
	if err != nil || t.invitation.Kind != Invitation || t.invitation.Member != keyOf(t.key) {
		return nil, fmt.Errorf("the ticket is %w", ErrForged)
	}
	return t, nil
}

// Reusable reports whether any number of hosts may use the ticket.
func (t *Ticket) Reusable() bool { return t.invitation.Reusable }
