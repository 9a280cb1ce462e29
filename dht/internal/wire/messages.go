package wire

import (
	"errors"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/skill"
)

// Protocol carries everything but Kademlia's own messages. docs/reference/protocol.md specifies it.
const Protocol protocol.ID = "/skillnode/sync/1.0.0"

// lightProtocol carries nothing. A light node lists it in identify, to say what it is.
const lightProtocol protocol.ID = "/skillnode/light/1.0.0"

const (
	// MaxMessageSize bounds every frame but a blob. A head or a page just fits.
	MaxMessageSize = 64 << 10
	// MaxHops bounds how far a request is passed back along the way that a head came.
	MaxHops = 4
)

// Batches are as large as keeps a message within MaxMessageSize.
const (
	VersionsPerMessage = 512
	HeadsPerRequest    = 128
	PagesPerRequest    = 128
)

// operation is what a stream is for.
type operation int

// The operations, numbered as on the wire.
const (
	OpLink operation = iota + 1
	OpCompare
	OpFetch
	OpOffer
	OpBlobs
	OpShare
	OpWitness
	OpQuery
	OpPetition
	OpIntroduce
	OpReserve
)

// Request opens every stream. Each operation uses the members that its handler names.
type Request struct {
	Op         operation `cbor:"1,keyasint"`
	Root       []byte    `cbor:"2,keyasint,omitempty"`
	Mutual     bool      `cbor:"3,keyasint,omitempty"`
	Publishers []ID      `cbor:"4,keyasint,omitempty"`
	Version    *Version  `cbor:"5,keyasint,omitempty"`
	Keep       bool      `cbor:"6,keyasint,omitempty"`
	Publisher  ID        `cbor:"7,keyasint,omitzero"`
	Hops       int       `cbor:"8,keyasint,omitempty"`
	Clock      int64     `cbor:"9,keyasint,omitempty"`
	Query      *Query    `cbor:"10,keyasint,omitempty"`
	Spare      bool      `cbor:"11,keyasint,omitempty"`
}

// Query is the filters and the page that a light node asks for.
type Query struct {
	Type           skill.Type `cbor:"1,keyasint,omitempty"`
	ID             string     `cbor:"2,keyasint,omitempty"`
	Text           string     `cbor:"3,keyasint,omitempty"`
	Tag            string     `cbor:"4,keyasint,omitempty"`
	Publisher      ID         `cbor:"5,keyasint,omitzero"`
	Only           []ID       `cbor:"6,keyasint,omitempty"`
	Except         []ID       `cbor:"7,keyasint,omitempty"`
	Limit          int        `cbor:"8,keyasint"`
	Offset         int        `cbor:"9,keyasint,omitempty"`
	AfterID        string     `cbor:"10,keyasint,omitempty"`
	AfterPublisher ID         `cbor:"11,keyasint,omitzero"`
	Member         string     `cbor:"12,keyasint,omitempty"`
}

// PageRef asks for a page, in a fetch.
type PageRef struct {
	_    struct{} `cbor:",toarray"`
	Head int      // index into the request's publishers
	Hash tree.Hash
}

// Version is a tree.Version as it is sent.
type Version struct {
	_         struct{} `cbor:",toarray"`
	Publisher ID
	Sequence  uint64
	Hash      [8]byte
}

// VersionOf returns v as it is sent.
func VersionOf(v tree.Version) Version {
	return Version{Publisher: ID(v.Publisher), Sequence: v.Sequence, Hash: v.Hash}
}

// Local undoes VersionOf.
func (v Version) Local() tree.Version {
	return tree.Version{Publisher: peer.ID(v.Publisher), Sequence: v.Sequence, Hash: v.Hash}
}

// ID is a peer id as a byte string, checked as it is decoded.
type ID peer.ID

// IDs returns ids as they are sent.
func IDs(ids []peer.ID) []ID {
	return xslices.Map(ids, func(id peer.ID) ID { return ID(id) })
}

// MarshalCBOR implements cbor.Marshaler.
func (id ID) MarshalCBOR() ([]byte, error) { return codec.Marshal([]byte(id)), nil }

// UnmarshalCBOR implements cbor.Unmarshaler.
func (id *ID) UnmarshalCBOR(data []byte) error {
	const maxIDSize = 44 // longer keys are hashed
	var raw []byte
	if err := codec.Unmarshal(data, &raw); err != nil {
		return err
	}
	if len(raw) > maxIDSize {
		return errors.New("peer id too long")
	}
	parsed, err := peer.IDFromBytes(raw)
	*id = ID(parsed)
	return err
}
