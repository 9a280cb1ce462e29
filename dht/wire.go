package dht

import (
	"errors"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/tree/codec"
)

// SyncProtocol carries everything but Kademlia's own messages. docs/protocol.md specifies it.
const SyncProtocol protocol.ID = "/skillnode/sync/1.0.0"

// lightProtocol carries nothing. A light node lists it in identify, to say what it is.
const lightProtocol protocol.ID = "/skillnode/light/1.0.0"

const (
	// maxMessageSize bounds every frame but a blob. A head or a page just fits.
	maxMessageSize = 64 << 10
	maxSharedSize  = tree.MaxBlobSize + maxMessageSize

	// Batches are as large as keeps a message within maxMessageSize.
	versionsPerMessage = 512
	headsPerRequest    = 128
	pagesPerRequest    = 128
)

var (
	// errMisbehaved marks what an honest peer never sends.
	errMisbehaved = errors.New("peer broke the protocol")
	errDeclined   = errors.New("the peer declined")
	errGoodbye    = errors.New("the peer said goodbye")
	errLeaving    = errors.New("this node is stopping")
)

type operation int

const (
	opLink operation = iota + 1
	opCompare
	opFetch
	opOffer
	opBlobs
	opShare
	opWitness
	opQuery
)

// evidence is what a witness says of a publisher.
type evidence int

const (
	noEvidence evidence = iota
	answered
	silent // it would have answered the witness if it were running
)

// request opens every stream. Each operation uses the members that its handler names.
type request struct {
	Op         operation  `cbor:"1,keyasint"`
	Root       []byte     `cbor:"2,keyasint,omitempty"`
	Mutual     bool       `cbor:"3,keyasint,omitempty"`
	Publishers []wireID   `cbor:"4,keyasint,omitempty"`
	Version    *version   `cbor:"5,keyasint,omitempty"`
	Keep       bool       `cbor:"6,keyasint,omitempty"`
	Publisher  wireID     `cbor:"7,keyasint,omitzero"`
	Hops       int        `cbor:"8,keyasint,omitempty"`
	Clock      int64      `cbor:"9,keyasint,omitempty"`
	Query      *wireQuery `cbor:"10,keyasint,omitempty"`
	Spare      bool       `cbor:"11,keyasint,omitempty"`
}

// compareReply answers a comparison.
type compareReply struct {
	Agrees  bool     `cbor:"1,keyasint,omitempty"` // the roots are equal
	Ready   bool     `cbor:"2,keyasint,omitempty"`
	Waiting []wireID `cbor:"3,keyasint,omitempty"`
	Clock   int64    `cbor:"4,keyasint"`           // Unix milliseconds
	Partial bool     `cbor:"5,keyasint,omitempty"` // it knows that it leaves something out
}

type pageRef struct {
	_    struct{} `cbor:",toarray"`
	Head int      // index into the request's publishers
	Hash tree.Hash
}

type blobRef struct {
	_    struct{} `cbor:",toarray"`
	ID   string
	Hash tree.Hash
}

type version struct {
	_         struct{} `cbor:",toarray"`
	Publisher wireID
	Sequence  uint64
	Hash      [8]byte
}

func toWire(v tree.Version) version {
	return version{Publisher: wireID(v.Publisher), Sequence: v.Sequence, Hash: v.Hash}
}

func (v version) local() tree.Version {
	return tree.Version{Publisher: peer.ID(v.Publisher), Sequence: v.Sequence, Hash: v.Hash}
}

// wireID is a peer id as a byte string, checked as it is decoded.
type wireID peer.ID

func wireIDs(ids []peer.ID) []wireID {
	return mapped(ids, func(id peer.ID) wireID { return wireID(id) })
}

func (id wireID) MarshalCBOR() ([]byte, error) { return codec.Marshal([]byte(id)), nil }

func (id *wireID) UnmarshalCBOR(data []byte) error {
	const maxIDSize = 44 // longer keys are hashed
	var raw []byte
	if err := codec.Unmarshal(data, &raw); err != nil {
		return err
	}
	if len(raw) > maxIDSize {
		return errors.New("peer id too long")
	}
	parsed, err := peer.IDFromBytes(raw)
	*id = wireID(parsed)
	return err
}

// shareMessage is a renewal, a skill, the native description of the next skill, or a removal.
type shareMessage struct {
	Name       string `cbor:"1,keyasint,omitempty"`
	URL        string `cbor:"2,keyasint,omitempty"`
	TTL        int64  `cbor:"3,keyasint,omitempty"` // milliseconds; set in a renewal
	Record     []byte `cbor:"4,keyasint,omitempty"`
	Descriptor []byte `cbor:"5,keyasint,omitempty"`
	Remove     string `cbor:"6,keyasint,omitempty"`
	Native     []byte `cbor:"7,keyasint,omitempty"`
}
