// Package team decides who is a member of a team. It does no I/O.
//
// The team's key signs statements, and a roster is any set of them. Rosters merge by union and a
// removal is for ever, so there are no conflicts, and nothing that is replayed or restored undoes one.
// docs/reference/protocol.md specifies the bytes.
package team

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/tree/codec"
)

// These keep a signature from meaning anything else.
const (
	statementPrefix = "skillnode/v1/statement\x00"
	proofPrefix     = "skillnode/v1/proof\x00"
)

// MaxStatementSize has room for an invitation with the longest name and the most groups.
const MaxStatementSize = 1536

// ErrForged marks bytes that the key which should have signed them did not.
var ErrForged = errors.New("forged or malformed")

// Key is the public key of a team, or of an invitation. The latter identifies a member.
type Key [ed25519.PublicKeySize]byte

func keyOf(private ed25519.PrivateKey) Key { return Key(private.Public().(ed25519.PublicKey)) }

func newKey() ed25519.PrivateKey {
	_, private, _ := ed25519.GenerateKey(nil) // the system's generator does not fail
	return private
}

// Kind is what a statement says of a member.
type Kind int

// The kinds, numbered as on the wire. Any other is of a later release, and is passed on unread.
const (
	Invitation Kind = iota + 1
	Binding
	Grouping
	Removal
)

// claim is what the team's key signs. Times are in Unix milliseconds.
type claim struct {
	Kind     Kind     `cbor:"1,keyasint"`
	Member   Key      `cbor:"2,keyasint"`
	At       int64    `cbor:"3,keyasint"`
	Name     string   `cbor:"4,keyasint,omitempty"`
	Groups   []string `cbor:"5,keyasint,omitempty"`
	Reusable bool     `cbor:"6,keyasint,omitempty"`
	Expires  int64    `cbor:"7,keyasint,omitempty"`
	Founder  bool     `cbor:"8,keyasint,omitempty"`
	Peer     []byte   `cbor:"9,keyasint,omitempty"`
}

type statementID [16]byte

func idOf(data []byte) statementID {
	sum := sha256.Sum256(data)
	return statementID(sum[:len(statementID{})])
}

// A statement is a claim and its bytes: the signature, and then the claim.
type statement struct {
	claim
	id    statementID
	bytes []byte
}

func sign(team ed25519.PrivateKey, c claim) *statement {
	payload := codec.Marshal(c)
	data := append(ed25519.Sign(team, append([]byte(statementPrefix), payload...)), payload...)
	return &statement{claim: c, id: idOf(data), bytes: data}
}

// verify reads a statement that a peer or a ticket gave.
func verify(team Key, data []byte) (*statement, error) {
	s, err := decode(data)
	if err != nil {
		return nil, err
	}
	signature, payload := data[:ed25519.SignatureSize], data[ed25519.SignatureSize:]
	if !ed25519.Verify(team[:], append([]byte(statementPrefix), payload...), signature) {
		return nil, fmt.Errorf("a statement is %w: the team's key did not sign it", ErrForged)
	}
	return s, nil
}

// decode reads a statement without checking its signature.
func decode(data []byte) (*statement, error) {
	if len(data) <= ed25519.SignatureSize || len(data) > MaxStatementSize {
		return nil, fmt.Errorf("a statement is %w: it has %d bytes", ErrForged, len(data))
	}
	s := &statement{id: idOf(data), bytes: data}
	if err := codec.Unmarshal(data[ed25519.SignatureSize:], &s.claim); err != nil {
		return nil, fmt.Errorf("a statement is %w: %w", ErrForged, err)
	}
	return s, nil
}

// compare orders statements by time, and alike on every node.
func (s *statement) compare(other *statement) int {
	return cmp.Or(cmp.Compare(s.At, other.At), bytes.Compare(s.id[:], other.id[:]))
}

// A Proof is an invitation's public key, and its signature of a peer id. It shows that the peer was given the ticket.
type Proof []byte

func prove(invitation ed25519.PrivateKey, holder peer.ID) Proof {
	key := keyOf(invitation)
	return slices.Concat(key[:], ed25519.Sign(invitation, []byte(proofPrefix+string(holder))))
}

// Check returns the key of the invitation that signed holder's id.
func (p Proof) Check(holder peer.ID) (Key, error) {
	const keySize = len(Key{})
	if len(p) != keySize+ed25519.SignatureSize ||
		!ed25519.Verify(ed25519.PublicKey(p[:keySize]), []byte(proofPrefix+string(holder)), p[keySize:]) {
		return Key{}, fmt.Errorf("a proof of membership is %w", ErrForged)
	}
	return p.Key(), nil
}

// Key returns the invitation's key in a proof that has been checked, and the zero Key for no proof.
func (p Proof) Key() (key Key) {
	copy(key[:], p)
	return key
}
