package admission

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree/codec"
)

// Protocol is the only one of skillnode's that a stranger can speak to a member. docs/reference/protocol.md specifies it.
const Protocol protocol.ID = "/skillnode/admission/1.0.0"

const (
	// maxHelloSize has room for a proof, and a statement of each kind.
	maxHelloSize = 8 << 10
	// statementsPerBatch keeps a batch within a frame.
	statementsPerBatch = 40
)

// credentials say who a node is.
type credentials struct {
	Proof      team.Proof `cbor:"1,keyasint"`
	Statements [][]byte   `cbor:"2,keyasint"`
}

// hello opens an exchange. It is sealed, since it names a member and whoever answers may be none.
type hello struct {
	From    credentials `cbor:"1,keyasint"`
	Root    []byte      `cbor:"2,keyasint"`
	Scope   scope       `cbor:"3,keyasint,omitempty"`
	Joining bool        `cbor:"4,keyasint,omitempty"`
}

// scope is how much of a long difference between two rosters is asked for.
type scope bool

const (
	urgentOnly scope = false
	whole      scope = true
)

// welcome answers a hello. A refusal tells only what the roster says of the one refused.
type welcome struct {
	Refusal  int          `cbor:"1,keyasint,omitempty"`
	AboutYou [][]byte     `cbor:"2,keyasint,omitempty"`
	From     *credentials `cbor:"3,keyasint,omitempty"`
	Digest   *team.Digest `cbor:"4,keyasint,omitempty"` // if the roots differ
}

// refusals are numbered from 1, as on the wire.
var refusals = []error{team.ErrStranger, team.ErrRemoved, team.ErrExpired, team.ErrUsed, team.ErrUnbound}

func codeOf(refusal error) int {
	return 1 + max(0, slices.IndexFunc(refusals, func(known error) bool { return errors.Is(refusal, known) }))
}

func refusalOf(code int) error {
	if code < 1 || code > len(refusals) {
		return team.ErrStranger
	}
	return refusals[code-1]
}

// batch is a part of the statements that the other side may lack.
type batch struct {
	Statements [][]byte `cbor:"1,keyasint,omitempty"`
	More       bool     `cbor:"2,keyasint,omitempty"`
	Cut        bool     `cbor:"3,keyasint,omitempty"` // on the last: those that can wait were left out
}

// sealer hides a hello from all who never had a ticket, since only those know the team's public key.
func sealer(key team.Key) cipher.AEAD {
	secret := sha256.Sum256(append([]byte("skillnode/v1/hello\x00"), key[:]...))
	block, _ := aes.NewCipher(secret[:])           // the size is right
	aead, _ := cipher.NewGCMWithRandomNonce(block) // it is AES
	return aead
}

func (h hello) seal(key team.Key, from, to peer.ID) []byte {
	return sealer(key).Seal(nil, nil, codec.Marshal(h), []byte(from+to))
}

func openHello(sealed []byte, key team.Key, from, to peer.ID) (h hello, err error) {
	plain, err := sealer(key).Open(nil, nil, sealed, []byte(from+to))
	if err != nil || codec.Unmarshal(plain, &h) != nil {
		return h, team.ErrStranger
	}
	return h, nil
}
